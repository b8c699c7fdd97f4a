// Package replay finds the readers in a function's argument, and gives each retry
// what they held at first.
package replay

import (
	"io"
	"reflect"
)

// A Plan says where a type holds readers. It is nil if the type holds none.
type Plan struct {
	elem   *Plan         // of a pointer, a slice or an array
	fields map[int]*Plan // of a struct
}

// For returns the plan for a type that is itself a reader: an interface that
// includes io.Reader and not io.Writer. Anything that can be written may be an output.
func For(t reflect.Type) *Plan {
	if t.Kind() == reflect.Interface && t.Implements(reflect.TypeFor[io.Reader]()) && !t.Implements(reflect.TypeFor[io.Writer]()) {
		return &Plan{}
	}
	return nil
}

// Within is For, but it also looks through pointers, slices and exported fields.
func Within(t reflect.Type) *Plan { return planner{}.plan(t) }

// A planner remembers each type. One that is still being planned has no plan, so
// a type that holds itself is looked into once.
type planner map[reflect.Type]*Plan

func (known planner) plan(t reflect.Type) *Plan {
	if p, ok := known[t]; ok {
		return p
	}
	known[t] = For(t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		if elem := known.plan(t.Elem()); elem != nil {
			known[t] = &Plan{elem: elem}
		}
	case reflect.Struct:
		if fields := known.planFields(t); len(fields) > 0 {
			known[t] = &Plan{fields: fields}
		}
	}
	return known[t]
}

func (known planner) planFields(t reflect.Type) map[int]*Plan {
	// A request has its own rule, GetBody, and TLS's reader is a source of randomness.
	if t.PkgPath() == "net/http" || t.PkgPath() == "crypto/tls" {
		return nil
	}
	fields := map[int]*Plan{}
	for i := range t.NumField() {
		field := t.Field(i)
		if !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
			continue
		}
		if p := known.plan(field.Type); p != nil {
			fields[i] = p
		}
	}
	return fields
}

// copy returns a copy of v that shares nothing on the way to its readers, and the
// places in that copy that hold them, always in the same order.
func (p *Plan) copy(v reflect.Value) (c reflect.Value, slots []reflect.Value) {
	c = reflect.New(v.Type()).Elem()
	c.Set(v)
	return c, p.unshare(c, nil)
}

func (p *Plan) unshare(v reflect.Value, slots []reflect.Value) []reflect.Value {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := p.fields[i]; field != nil {
				slots = field.unshare(v.Field(i), slots)
			}
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && v.Len() > 0 {
			v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		}
		for i := range v.Len() {
			slots = p.elem.unshare(v.Index(i), slots)
		}
	case reflect.Pointer:
		if !v.IsNil() {
			c := reflect.New(v.Type().Elem())
			c.Elem().Set(v.Elem())
			v.Set(c)
			slots = p.elem.unshare(c.Elem(), slots)
		}
	default:
		if !isEmpty(v) {
			slots = append(slots, v)
		}
	}
	return slots
}

// isEmpty reports whether a reader has nothing that an attempt could use up.
func isEmpty(reader reflect.Value) bool {
	if reader.IsNil() {
		return true
	}
	v := reader.Elem()
	return v.Kind() == reflect.Pointer && v.IsNil() || v.Type().String() == "http.noBody"
}

// An Argument is one argument of one call, as it was before the first attempt.
type Argument struct {
	plan         *Plan
	given, saved reflect.Value
	sources      []source
}

// Mark notes where the readers in v stand. p may be nil.
func (p *Plan) Mark(v reflect.Value) Argument {
	a := Argument{plan: p, given: v}
	if p != nil {
		var slots []reflect.Value
		a.saved, slots = p.copy(v)
		for _, slot := range slots {
			a.sources = append(a.sources, newSource(slot))
		}
	}
	return a
}

// Check returns the reason why a retry could not have a's readers whole, or nil.
// It disturbs none of them.
func (a *Argument) Check() error {
	for i := range a.sources {
		if err := a.sources[i].check(); err != nil {
			return err
		}
	}
	return nil
}

// Again returns the argument for a retry.
func (a *Argument) Again() (reflect.Value, error) {
	if err := a.Check(); err != nil || len(a.sources) == 0 {
		return a.given, err
	}
	again := a.given
	c, slots := a.plan.copy(a.saved)
	for i, s := range a.sources {
		if s.fresh != nil {
			slots[i].Set(reflect.ValueOf(s.fresh()))
			again = c
		} else if _, err := s.seeker.Seek(s.start, io.SeekStart); err != nil {
			return a.given, err
		}
	}
	return again, nil
}
