package main

import (
	"cmp"
	"fmt"
	"go/format"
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
	for _, name := range []string{"r", "next", "p", "adjust", "policy", "ctx", "in", "out", "err"} {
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

func (f *file) assemble() string {
	var code strings.Builder
	var embedded, embed string
	next := f.text(f.next)
	fmt.Fprintf(&code, "%s\n\n%spackage %s\n\n%s\n", header, buildLine(f.builds), f.home.Name(), f.importBlock())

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
	code.WriteString(f.expand(constructor, next, f.policyFunc(), embed, &f.setup))
	return code.String() + f.body.String()
}

const constructor = `func New$Name$Params($next %s, $p $retry.Policy, $adjust ...func(method string, p *$retry.Policy)) *$Name$Args {
	%sreturn &$Name$Args{
		%s$field: $next,

		%s}
}

`

// policyFunc returns the declaration of the function that gives each method its
// policy, if some method needs one.
func (f *file) policyFunc() string {
	if f.retried() == 0 {
		return ""
	}
	return f.expand(`if $p.Name == "" {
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
	`, f.label)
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
