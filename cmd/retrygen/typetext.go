package main

import (
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A namespace hands out names that differ from all those in it.
type namespace map[string]bool

func (taken namespace) claim(wanted string) string {
	name := wanted
	for n := 2; taken[name] || token.IsKeyword(name); n++ {
		name = wanted + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}

func upperFirst(name string) string { return mapFirst(name, unicode.ToUpper) }
func lowerFirst(name string) string { return mapFirst(name, unicode.ToLower) }

func mapFirst(name string, change func(rune) rune) string {
	first, size := utf8.DecodeRuneInString(name)
	return string(change(first)) + name[size:]
}

// A printer writes types as the generated file must spell them, and notes the
// imports that they need. types.TypeString would not do: it cannot say that a type
// is out of reach, or look behind an alias that is.
type printer struct {
	home, origin *types.Package
	global       namespace           // what the package and the file declare
	imports      map[string]imported // by path
	typeParams   map[*types.TypeParam]string

	unreachable string // the first thing that could not be written, or ""
}

// An imported package has a name of its own, and the name that the file gives it.
type imported struct{ name, as string }

// fork returns a printer whose imports and failures do not count for p.
func (p *printer) fork() *printer {
	fork := *p
	fork.global, fork.imports, fork.unreachable = maps.Clone(p.global), maps.Clone(p.imports), ""
	return &fork
}

// use imports a package, and returns its name in the file.
func (p *printer) use(path, name string) string {
	if _, known := p.imports[path]; !known {
		// Packages named v1 are told apart as people do it: corev1, metav1.
		as, parts := name, strings.Split(path, "/")
		if len(parts) > 1 && (p.global[name] || name == "v1") && token.IsIdentifier(parts[len(parts)-2]) {
			as = parts[len(parts)-2] + name
		}
		p.imports[path] = imported{name, p.global.claim(as)}
	}
	return p.imports[path].as
}

// reaches reports whether the generated file may name object.
func (p *printer) reaches(object types.Object) bool {
	pkg := object.Pkg()
	if pkg == nil || pkg == p.home {
		return true
	}
	path := "/" + pkg.Path() + "/"
	if at := strings.LastIndex(path, "/internal/"); at >= 0 && (at == 0 || !strings.HasPrefix("/"+p.home.Path()+"/", path[:at+1])) {
		return false
	}
	return object.Exported() && pkg.Name() != "main"
}

func (p *printer) fail(what string) string {
	if p.unreachable == "" {
		p.unreachable = what
	}
	return what
}

func (p *printer) text(t types.Type) string {
	switch t := t.(type) {
	case *types.Basic:
		return p.basic(t)
	case *types.Alias:
		trial := p.fork()
		trial.named(t.Obj(), t.TypeArgs())
		if trial.unreachable != "" {
			return p.text(t.Rhs())
		}
		return p.named(t.Obj(), t.TypeArgs())
	case *types.Named:
		if alias := p.aliasFor(t); alias != nil {
			return p.named(alias, nil)
		}
		return p.named(t.Obj(), t.TypeArgs())
	case *types.TypeParam:
		return p.typeParams[t]
	case *types.Pointer:
		return "*" + p.text(t.Elem())
	case *types.Slice:
		return "[]" + p.text(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), p.text(t.Elem()))
	case *types.Map:
		return "map[" + p.text(t.Key()) + "]" + p.text(t.Elem())
	case *types.Chan:
		return p.channel(t)
	case *types.Signature:
		return "func" + p.signature(t, nil)
	case *types.Struct:
		return p.structure(t)
	case *types.Interface:
		return p.iface(t)
	case *types.Union:
		return p.union(t)
	}
	return p.fail(t.String())
}

func (p *printer) basic(t *types.Basic) string {
	switch t.Kind() {
	case types.UnsafePointer:
		return p.use("unsafe", "unsafe") + ".Pointer"
	case types.Invalid:
		return p.fail("a type that does not load")
	}
	return t.Name()
}

func (p *printer) named(object *types.TypeName, args *types.TypeList) string {
	if !p.reaches(object) {
		return p.fail(object.Pkg().Path() + "." + object.Name())
	}
	text := object.Name()
	if pkg := object.Pkg(); pkg != nil && pkg != p.home {
		text = p.use(pkg.Path(), pkg.Name()) + "." + text
	}
	if args.Len() == 0 {
		return text
	}
	var texts []string
	for arg := range args.Types() {
		texts = append(texts, p.text(arg))
	}
	return text + "[" + strings.Join(texts, ", ") + "]"
}

// aliasFor returns the alias under which the wrapped type's package offers a type
// that is out of reach, or nil.
func (p *printer) aliasFor(t *types.Named) *types.TypeName {
	if p.reaches(t.Obj()) {
		return nil
	}
	for _, name := range typeNames(p.origin) {
		object := p.origin.Scope().Lookup(name).(*types.TypeName)
		if p.reaches(object) && types.Identical(object.Type(), t) {
			return object
		}
	}
	return nil
}

func (p *printer) channel(t *types.Chan) string {
	elem := p.text(t.Elem())
	switch {
	case t.Dir() == types.SendOnly:
		return "chan<- " + elem
	case t.Dir() == types.RecvOnly:
		return "<-chan " + elem
	case strings.HasPrefix(elem, "<-"):
		return "chan (" + elem + ")"
	}
	return "chan " + elem
}

// signature writes parameters and results. names may be nil.
func (p *printer) signature(sig *types.Signature, names []string) string {
	params := p.list(sig.Params())
	for i := range params {
		if sig.Variadic() && i == len(params)-1 {
			params[i] = "..." + strings.TrimPrefix(params[i], "[]")
		}
		if names != nil {
			params[i] = names[i] + " " + params[i]
		}
	}
	// gofmt drops the brackets that are not needed.
	return "(" + strings.Join(params, ", ") + ") (" + strings.Join(p.list(sig.Results()), ", ") + ")"
}

func (p *printer) list(variables *types.Tuple) (texts []string) {
	for v := range variables.Variables() {
		texts = append(texts, p.text(v.Type()))
	}
	return texts
}

// member returns the name of a field or a method in a type that has no name itself.
func (p *printer) member(object types.Object) string {
	if !object.Exported() && object.Pkg() != p.home {
		return p.fail("the unexported name " + object.Name())
	}
	return object.Name()
}

func (p *printer) structure(t *types.Struct) string {
	var fields []string
	for i, field := range slices.Collect(t.Fields()) {
		name, text := p.member(field), p.text(field.Type())
		if !field.Embedded() {
			text = name + " " + text
		}
		if tag := t.Tag(i); tag != "" {
			text += " " + strconv.Quote(tag)
		}
		fields = append(fields, text)
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

func (p *printer) iface(t *types.Interface) string {
	var parts []string
	for embedded := range t.EmbeddedTypes() {
		parts = append(parts, p.text(embedded))
	}
	if t.IsImplicit() {
		return parts[0]
	}
	for method := range t.ExplicitMethods() {
		parts = append(parts, p.member(method)+p.signature(method.Signature(), nil))
	}
	if len(parts) == 0 {
		return "any"
	}
	return "interface{" + strings.Join(parts, "; ") + "}"
}

func (p *printer) union(t *types.Union) string {
	var terms []string
	for term := range t.Terms() {
		text := p.text(term.Type())
		if term.Tilde() {
			text = "~" + text
		}
		terms = append(terms, text)
	}
	return strings.Join(terms, " | ")
}
