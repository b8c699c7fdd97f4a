package main

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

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
// signature as it is, or "". An argument that may hold a reader goes through
// WrapInput, which finds it in every release of package retry.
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
