package replay

import (
	"errors"
	"fmt"
	"io"
	"reflect"
)

// An Argument is one argument of one call.
type Argument struct {
	plan    *Plan
	given   reflect.Value
	sources []source // one for each slot that a copy of the argument would have
	inPlace []source // those that can only be put back by seeking
	copies  []copied // made for the latest retry
}

// Mark notes where the readers in v stand. p may be nil.
func (p *Plan) Mark(v reflect.Value) Argument {
	a := Argument{plan: p, given: v}
	if p != nil {
		w := walk{Plan: p}
		w.visit(v, false)
		for _, slot := range w.slots {
			a.sources = append(a.sources, newSource(slot, true))
		}
		a.inPlace = w.inPlace
	}
	return a
}

// Check returns the reason why a retry could not have a's readers whole, or nil.
// It disturbs none of them.
func (a *Argument) Check() error {
	for _, sources := range [...][]source{a.sources, a.inPlace} {
		for i := range sources {
			if err := sources[i].check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Again returns the argument for a retry. It is a copy if any reader is a fresh one.
func (a *Argument) Again() (reflect.Value, error) {
	err, needsCopy := a.Check(), false
	for _, sources := range [...][]source{a.sources, a.inPlace} {
		for _, s := range sources {
			needsCopy = needsCopy || s.fresh != nil
			if err == nil && s.fresh == nil && s.seeker != nil {
				_, err = s.seeker.Seek(s.start, io.SeekStart)
			}
		}
	}
	if err != nil || !needsCopy {
		return a.given, err
	}

	again := reflect.New(a.given.Type()).Elem()
	again.Set(a.given)
	w := walk{Plan: a.plan, copying: true}
	w.visit(again, false)
	if len(w.slots) != len(a.sources) {
		return a.given, errors.New("an attempt has changed the argument")
	}
	for i, s := range a.sources {
		if s.fresh != nil {
			w.slots[i].Set(reflect.ValueOf(s.fresh()))
		}
	}
	a.copies = w.copies
	return again, nil
}

// CopyBack gives the caller's structs what a retry wrote to the exported fields of
// their copies, since a function may return a result that way.
func (a *Argument) CopyBack() {
	for _, c := range a.copies {
		for field, value := range c.copy.Fields() {
			original := c.original.FieldByIndex(field.Index)
			if field.IsExported() && !a.plan.holds[field.Type] && field.Type.Kind() != reflect.Func && !reflect.DeepEqual(value.Interface(), original.Interface()) {
				original.Set(value)
			}
		}
	}
}

// A walk visits the readers in one value, always in the same order.
type walk struct {
	*Plan
	copying bool // replace each pointer and slice on the way with one to a copy

	slots   []reflect.Value // the readers, in places that a copy could change
	inPlace []source        // the others, unless the walk is copying
	copies  []copied
	seen    map[visited]reflect.Value // each pointer, and the one that replaces it
}

type copied struct{ original, copy reflect.Value }

type visited struct {
	pointer any
	pinned  bool
}

// visit looks into v. pinned says that v lies where no copy is made: in a map, behind
// an unexported pointer, or in a struct with a lock.
func (w *walk) visit(v reflect.Value, pinned bool) {
	if !w.holds[v.Type()] || pinned && w.copying {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		if pinned {
			w.inPlace = append(w.inPlace, newSource(v, false))
		} else {
			w.slots = append(w.slots, v)
		}
	case reflect.Struct:
		w.visitStruct(v, pinned)
	case reflect.Pointer:
		w.visitPointer(v, pinned || w.pinned[v.Type().Elem()] || !v.CanInterface())
	case reflect.Map:
		for _, value := range v.Seq2() {
			w.visit(value, true)
		}
	default: // a slice or an array
		if v.Kind() == reflect.Slice && w.copying && v.Len() > 0 {
			v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		}
		for i := range v.Len() {
			w.visit(v.Index(i), pinned)
		}
	}
}

func (w *walk) visitStruct(v reflect.Value, pinned bool) {
	if v.Type() == reflect.TypeFor[io.LimitedReader]() { // its count is used up too
		w.inPlace = append(w.inPlace, source{err: fmt.Errorf("an %v cannot seek", v.Type())})
		return
	}
	for field, value := range v.Fields() {
		if isVisible(field) {
			w.visit(value, pinned)
		}
	}
}

func (w *walk) visitPointer(v reflect.Value, pinned bool) {
	if v.IsNil() || pinned && w.copying {
		return
	}
	key := visited{reflect.NewAt(v.Type().Elem(), v.UnsafePointer()).Interface(), pinned}
	replacement, seen := w.seen[key]
	if !seen {
		replacement = v
		if w.copying {
			replacement = reflect.New(v.Type().Elem())
			replacement.Elem().Set(v.Elem())
			if v.Elem().Kind() == reflect.Struct {
				w.copies = append(w.copies, copied{v.Elem(), replacement.Elem()})
			}
		}
		if w.seen == nil {
			w.seen = map[visited]reflect.Value{}
		}
		w.seen[key] = replacement
		w.visit(replacement.Elem(), pinned)
	}
	if w.copying {
		v.Set(replacement)
	}
}
