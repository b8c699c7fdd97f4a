package main

import (
	"cmp"
	"fmt"
	"go/format"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"
)

const retryPath = "github.com/robustretry/retry"

// A file is the generated code, in the parts that each method adds to.
type file struct {
	*wrapper
	context, retry string // the names of those imports
	params, args   string // the type parameters, as declared and as used
	fieldNames     namespace
	local          map[string]string // what the file calls each of its own variables

	fields, setup, body strings.Builder
}

// render returns the generated file.
func (w *wrapper) render() ([]byte, error) {
	f := &file{wrapper: w, retry: w.use(retryPath, "retry"), fieldNames: namespace{}}
	f.declareNames()
	for _, m := range w.methods {
		if !m.promoted {
			f.addMethod(m)
		}
	}
	code, err := format.Source([]byte(f.assemble()))
	if err != nil {
		return nil, fmt.Errorf("the generated code does not parse, which is a fault of retrygen: %w", err)
	}
	return code, nil
}

// declareNames settles the imports before any variable is named, so that no
// variable hides one.
func (f *file) declareNames() {
	var params, args []string
	for _, param := range f.typeParams {
		params, args = append(params, f.text(param)+" "+f.text(param.Constraint())), append(args, f.text(param))
	}
	if len(params) > 0 {
		// The comma keeps [T *U] from being read as an array's length.
		f.params, f.args = "["+strings.Join(params, ", ")+",]", "["+strings.Join(args, ", ")+"]"
	}
	f.text(f.next)
	for _, m := range f.methods {
		if m.passes == "" && decoratorFor(m.sig) == "" {
			f.context = f.use("context", "context")
		}
		f.fieldNames[m.name] = true
		if !m.promoted {
			f.text(m.sig)
		}
	}
	f.local = map[string]string{"field": f.fieldNames.claim("next")}
	scope := f.scope()
	for _, name := range []string{"r", "next", "p", "adjust", "policy", "untimed", "ctx", "in", "out", "err"} {
		f.local[name] = scope.claim(name)
	}
}

// scope returns the names that a variable must not hide: all that may be in a type.
func (f *file) scope() namespace {
	scope := maps.Clone(f.global)
	maps.DeleteFunc(scope, func(name string, _ bool) bool {
		object := cmp.Or(f.home.Scope().Lookup(name), types.Universe.Lookup(name))
		_, isType := object.(*types.TypeName)
		return object != nil && !isType
	})
	return scope
}

// expand replaces each $name in format with the file's name for it, and then
// formats it as fmt.Sprintf does.
func (f *file) expand(format string, args ...any) string {
	pairs := []string{"$context", f.context, "$retry", f.retry, "$Name", f.name, "$Params", f.params, "$Args", f.args}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(f.local))) { // so that $policy comes before $p
		pairs = append(pairs, "$"+name, f.local[name])
	}
	for i := range pairs {
		pairs[i] = strings.ReplaceAll(pairs[i], "%", "%%")
	}
	return fmt.Sprintf(strings.NewReplacer(pairs...).Replace(format), args...)
}

func (f *file) addMethod(m *method) {
	scope := f.scope()
	for _, name := range []string{"r", "out", "err"} {
		scope[f.local[name]] = true
	}
	var names []string
	for i, param := range slices.Collect(m.sig.Params().Variables()) {
		name := strings.TrimLeft(param.Name(), "_")
		if name == "" && isNamed(param.Type(), "context", "Context") {
			name = "ctx"
		} else if name == "" || name != param.Name() {
			name = fmt.Sprint("arg", i)
		}
		names = append(names, scope.claim(name))
	}

	var body string
	switch {
	case m.passes == "":
		body = f.retriedBody(m, names)
	case m.sig.Results().Len() > 0:
		body = f.expand("return $r.$field.%s(%s)", m.name, arguments(m, names))
	default:
		body = f.expand("$r.$field.%s(%s)", m.name, arguments(m, names))
	}
	f.body.WriteString(comment(m.name+" "+m.fate()+".") + f.expand("func ($r *$Name$Args) %s%s {\n%s\n}\n\n", m.name, f.signature(m.sig, names), body))
}

func arguments(m *method, names []string) string {
	if m.sig.Variadic() {
		return strings.Join(names, ", ") + "..."
	}
	return strings.Join(names, ", ")
}

// retriedBody adds the field that holds m with retries, and returns the code that calls it.
func (f *file) retriedBody(m *method, names []string) string {
	field := f.fieldNames.claim(lowerFirst(m.name))
	policy := f.expand("$policy(%q)", m.name)
	if m.live != nil {
		policy = f.expand("$untimed(%s)", policy)
	}
	if decorator := decoratorFor(m.sig); decorator != "" {
		f.fields.WriteString(f.expand("%s func%s\n", field, f.signature(m.sig, nil)))
		f.setup.WriteString(f.expand("%s: $retry.%s($next.%s, %s),\n", field, decorator, m.name, policy))
		return f.expand("return $r.%s(%s)", field, arguments(m, names))
	}

	// Any other shape has its arguments in one struct, and several results in another.
	in, inFields := f.addStruct(m, "Input", names[1:], f.list(m.sig.Params())[1:])
	call := f.expand("$next.%s(%s)", m.name, arguments(m, append([]string{f.local["ctx"]}, selectors(f.local["in"], inFields)...)))
	var values []string
	for i, field := range inFields {
		values = append(values, field+": "+names[1+i])
	}
	retried := f.expand("$r.%s(%s, %s{%s})", field, names[0], in, strings.Join(values, ", "))

	var out, attempt, body string
	switch results := f.list(m.sig.Results()); len(results) {
	case 1:
		out, attempt, body = "struct{}", "return struct{}{}, "+call, f.expand("_, $err := %s\nreturn $err", retried)
	case 2:
		out, attempt, body = results[0], "return "+call, "return "+retried
	default:
		var outFields []string
		out, outFields = f.addStruct(m, "Output", slices.Repeat([]string{"result"}, len(results)-1), results)
		each := strings.Join(selectors(f.local["out"], outFields), ", ")
		attempt = f.expand("var $out %s\nvar $err error\n%s, $err = %s\nreturn $out, $err", out, each, call)
		body = f.expand("$out, $err := %s\nreturn %s, $err", retried, each)
	}
	f.fields.WriteString(f.expand("%s func($context.Context, %s) (%s, error)\n", field, in, out))
	f.setup.WriteString(f.expand("%s: $retry.WrapInput(func($ctx $context.Context, $in %s) (%s, error) {\n%s\n}, %s),\n", field, in, out, attempt, policy))
	return body
}

// decoratorFor returns the function of package retry that takes a method with this
// signature as it is, or "". Only WrapInput finds the readers inside an argument, so
// the others serve only for arguments that can hold none.
func decoratorFor(sig *types.Signature) string {
	args, values := sig.Params().Len()-1, sig.Results().Len()-1
	plain := true
	for i := range args {
		_, basic := sig.Params().At(1 + i).Type().Underlying().(*types.Basic)
		plain = plain && basic
	}
	switch {
	case plain && args <= 2 && values <= 1:
		return []string{"WrapVoid", "Wrap"}[values] + []string{"", "1", "2"}[args]
	case args == 1 && values == 1 && !sig.Variadic():
		return "WrapInput"
	}
	return ""
}

// addStruct declares a struct with a field for each name, and returns its type and
// the fields. They are exported, because package retry looks for readers only in those.
func (f *file) addStruct(m *method, role string, names, fieldTypes []string) (typ string, fields []string) {
	name, taken := f.global.claim(lowerFirst(f.name)+upperFirst(m.name)+role), namespace{}
	var lines strings.Builder
	for i, name := range names {
		field := upperFirst(name)
		if !token.IsExported(field) {
			field = "Arg"
		}
		fields = append(fields, taken.claim(field))
		fmt.Fprintf(&lines, "%s %s\n", fields[i], fieldTypes[i])
	}
	f.body.WriteString(f.expand("type %s$Params struct {\n%s}\n\n", name, &lines))
	return name + f.args, fields
}

func selectors(variable string, fields []string) (texts []string) {
	for _, field := range fields {
		texts = append(texts, variable+"."+field)
	}
	return texts
}

func (f *file) assemble() string {
	var code strings.Builder
	var embedded, embed string
	next := f.text(f.next)
	fmt.Fprintf(&code, "%s\n\npackage %s\n\n%s\n", header, f.home.Name(), f.importBlock())

	if f.count(func(m *method) bool { return m.promoted }) > 0 {
		// An alias is embedded, because the type's own name may be a method's too.
		alias := f.global.claim(lowerFirst(f.name) + "Base")
		target, isPointer := strings.CutPrefix(next, "*")
		embedded, embed = alias+f.args+"\n", f.expand("%s: $next,\n", alias)
		if isPointer {
			embedded = "*" + embedded
		}
		f.body.WriteString(f.expand("type %s$Params = %s\n", alias, target))
	}
	code.WriteString(comment(f.name + " has every method of " + f.label + ", and retries some of them."))
	for _, m := range f.methods {
		if m.promoted {
			code.WriteString("//\n" + comment(m.name+" "+m.fate()+"."))
		}
	}
	code.WriteString(f.expand("type $Name$Params struct {\n%s$field %s\n\n%s}\n\n", embedded, next, &f.fields))

	code.WriteString(comment(f.expand("New$Name returns $next with retries under $p. All the methods share its budget. "+
		"Each is named like %q, or after $p.Name if that is set. The $adjust functions may change the policy of each method, given its name. "+
		"It panics if a policy is invalid.", f.label+".Method")))
	code.WriteString(f.expand(constructor, next, f.label, f.untimed(), embed, &f.setup))
	return code.String() + f.body.String()
}

const constructor = `func New$Name$Params($next %s, $p $retry.Policy, $adjust ...func(method string, p *$retry.Policy)) *$Name$Args {
	if $p.Name == "" {
		$p.Name = %q
	}
	$policy := func(method string) $retry.Policy {
		own := $p
		own.Name += "." + method
		for _, change := range $adjust {
			change(method, &own)
		}
		return own
	}
	%sreturn &$Name$Args{
		%s$field: $next,

		%s}
}

`

// untimed returns the declaration of that function, if some method needs it.
func (f *file) untimed() string {
	if f.count(func(m *method) bool { return m.passes == "" && m.live != nil }) == 0 {
		return ""
	}
	return f.expand("$untimed := func($p $retry.Policy) $retry.Policy {\n$p.AttemptTimeout = 0\nreturn $p\n}\n")
}

// importBlock puts the standard library first, as goimports does.
func (f *file) importBlock() string {
	var standard, others strings.Builder
	for _, importPath := range slices.Sorted(maps.Keys(f.imports)) {
		group := &standard
		if first, _, _ := strings.Cut(importPath, "/"); strings.Contains(first, ".") {
			group = &others
		}
		if imported := f.imports[importPath]; imported.as != imported.name || imported.as != path.Base(importPath) {
			group.WriteString(imported.as + " ")
		}
		fmt.Fprintf(group, "%q\n", importPath)
	}
	return "import (\n" + standard.String() + "\n" + others.String() + ")\n"
}

// comment returns text as a comment, in lines of about 80 columns.
func comment(text string) string {
	var lines strings.Builder
	line := "//"
	for word := range strings.FieldsSeq(text) {
		if len(line)+len(word) >= 80 && line != "//" {
			lines.WriteString(line + "\n")
			line = "//"
		}
		line += " " + word
	}
	return lines.String() + line + "\n"
}
