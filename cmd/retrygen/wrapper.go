package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/build/constraint"
	"go/types"
	"slices"
	"strings"
	"text/tabwriter"
)

// A wrapper is the plan of the type to generate.
type wrapper struct {
	*printer
	name       string // such as RetryingQuerier
	label      string // of the original, such as db.Querier
	next       types.Type
	typeParams []*types.TypeParam
	methods    []*method
	builds     constraint.Expr // those in which the wrapper compiles; nil means all
}

// A method is one method of the original, and what becomes of it.
type method struct {
	name     string
	sig      *types.Signature
	passes   string // why it is not retried, or ""
	risk     string // why its arguments are not visibly safe to use again, or ""
	promoted bool   // it cannot be written here, so it comes from embedding the original
}

// fate is said in the report and in the method's comment.
func (m *method) fate() string {
	switch {
	case m.passes != "":
		return "passes through, because " + m.passes
	case m.risk != "":
		return "is retried, because -allow names it, although " + m.risk
	}
	return "is retried"
}

func newWrapper(src source, name string, c choice) (*wrapper, error) {
	w := &wrapper{name: "Retrying" + name, builds: src.builds, label: src.object.Pkg().Name() + "." + src.object.Name()}
	w.printer = &printer{home: src.home, origin: src.object.Pkg(), global: namespace{}, imports: map[string]imported{}, typeParams: map[*types.TypeParam]string{}}
	for _, name := range slices.Concat(src.home.Scope().Names(), types.Universe.Names()) {
		w.global[name] = true
	}
	if w.global.claim(w.name) != w.name || w.global.claim("New"+w.name) != "New"+w.name {
		return nil, fmt.Errorf("package %s already declares %s or New%[2]s; pick another name with -name", src.home.Name(), w.name)
	}
	if err := w.setNext(src.object); err != nil {
		return nil, err
	}

	var names []string
	for selection := range types.NewMethodSet(w.next).Methods() {
		if m := w.plan(selection, c); m != nil {
			w.methods, names = append(w.methods, m), append(names, m.name)
		}
	}
	if err := errors.Join(c.only.check("-only", names), c.skip.check("-skip", names), c.allow.check("-allow", names)); err != nil {
		return nil, err
	}
	if w.retried() == 0 && w.allowable() == 0 {
		return nil, fmt.Errorf("none of the chosen methods can be retried: %s", strings.TrimSpace(w.report()))
	}
	return w, nil
}

// setNext sets the type that the constructor takes.
func (w *wrapper) setNext(object *types.TypeName) (err error) {
	t := object.Type()
	if generic, ok := t.(interface{ TypeParams() *types.TypeParamList }); ok && generic.TypeParams().Len() > 0 {
		// With its own parameters as arguments, every method spells them alike.
		var args []types.Type
		for param := range generic.TypeParams().TypeParams() {
			w.printer.typeParams[param] = w.global.claim(cmp.Or(strings.Trim(param.Obj().Name(), "_"), "T"))
			w.typeParams, args = append(w.typeParams, param), append(args, param)
		}
		t, err = types.Instantiate(nil, t, args, false)
		if err != nil {
			return err
		}
	}
	w.next = t
	switch u := t.Underlying().(type) {
	case *types.Interface:
		if !u.IsMethodSet() {
			return fmt.Errorf("%s is a constraint, which no value can have as its type", w.label)
		}
	case *types.Pointer:
	default:
		if _, isStruct := u.(*types.Struct); isStruct || methodsOf(t).Len() > types.NewMethodSet(t).Len() {
			w.next = types.NewPointer(t)
		}
	}

	trial := w.fork()
	trial.text(w.next)
	for _, param := range w.typeParams {
		trial.text(param.Constraint())
	}
	if trial.unreachable != "" {
		return fmt.Errorf("package %s cannot name %s", w.home.Name(), trial.unreachable)
	}
	return nil
}

// plan decides what becomes of one method. It returns nil for one that is private
// to a concrete type of another package, and so of use to nobody here.
func (w *wrapper) plan(selection *types.Selection, c choice) *method {
	object := selection.Obj()
	m := &method{name: object.Name(), sig: selection.Type().(*types.Signature)}
	private := !object.Exported() && object.Pkg() != w.home
	if private && !types.IsInterface(w.next) && !w.isSealing(object) {
		return nil
	}
	trial := w.fork()
	trial.text(m.sig)
	switch {
	case private:
		m.promoted, m.passes = true, "it is not exported"
	case m.sig.TypeParams().Len() > 0: // embedded, so that the output also compiles in a module that is older than Go 1.27
		m.promoted, m.passes = true, "it has type parameters"
	case trial.unreachable != "":
		m.promoted, m.passes = true, "its signature has "+trial.unreachable+", which this package cannot name"
	case !c.only.match(m.name):
		m.passes = "-only does not choose it"
	case c.skip.match(m.name):
		m.passes = "-skip names it"
	default:
		m.passes = cannotRetry(m.sig)
	}
	if m.passes == "" {
		m.risk = unsafeArgument(m.sig)
		if !c.allow.match(m.name) {
			m.passes = m.risk
		}
	}
	return m
}

// isSealing reports whether an interface of a private method's package asks for it,
// so that the wrapper needs it to satisfy that interface.
func (w *wrapper) isSealing(private types.Object) bool {
	return slices.ContainsFunc(typeNames(private.Pkg()), func(name string) bool {
		t := private.Pkg().Scope().Lookup(name).Type()
		return types.IsInterface(t) && types.NewMethodSet(t).Lookup(private.Pkg(), private.Name()) != nil
	})
}

func (w *wrapper) count(match func(*method) bool) int {
	return len(slices.DeleteFunc(slices.Clone(w.methods), func(m *method) bool { return !match(m) }))
}

func (w *wrapper) retried() int { return w.count(func(m *method) bool { return m.passes == "" }) }

// allowable counts the methods that pass through only for want of -allow.
func (w *wrapper) allowable() int {
	return w.count(func(m *method) bool { return m.passes != "" && m.risk != "" })
}

// report says what becomes of each method, and why.
func (w *wrapper) report() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s retries %d of the %d methods of %s\n", w.name, w.retried(), len(w.methods), w.label)
	table := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	for _, m := range w.methods {
		fmt.Fprintf(table, "  %s\t%s\n", m.name, m.fate())
	}
	_ = table.Flush() // a Builder never fails
	if w.allowable() > 0 {
		text.WriteString("A method that passes through for what it takes can be named in -allow, if you know that a retry is safe.\n")
	}
	if hidden := w.count(func(m *method) bool { return m.passes == errorInside }); hidden > 1 {
		fmt.Fprintf(&text, "%d of the methods keep their error inside their result, where no policy can see it.\n", hidden)
		text.WriteString("To retry one, wrap a function of your own that returns that error.\n")
	}
	return text.String()
}
