package replay

import (
	"reflect"

	"github.com/robustretry/retry/internal/stream"
)

// A node is a value on the way from an argument to a stream, or that stream.
type node struct {
	value reflect.Value // as it was before the first attempt
	index int           // in the struct, slice or array that holds it
	key   reflect.Value // in the map that holds it

	source  *source // if it is a stream
	parts   []*node
	twinned bool // the coming retry gets a twin here, or further in

	before reflect.Value // a shallow copy of what a pointer, a slice or a map referred to
}

// A slot is a variable of the caller's that holds a stream or could, and what it held at first.
// An attempt that assigns to it has changed what a retry would get.
type slot struct{ variable, held reflect.Value }

// A walk finds the streams that some values are declared to hold.
type walk struct {
	sources   []*source
	byAddress map[stream.Address]*source
	trail     stream.Trail

	slots  []slot
	locked bool // the walk is inside a struct with a lock

	twice   map[stream.Address]bool // what it came to more than once
	fence   map[stream.Address]bool // what it is not to enter
	tangled bool                    // a copy of the values would not behave as they do
}

// visit returns nil if v holds no stream. declared is the type that v is declared as.
func (w *walk) visit(v reflect.Value, declared reflect.Type, nested bool) *node {
	t := v.Type()
	if !holdsStream(t) {
		return nil
	}
	if nested && v.CanSet() && t.Kind() != reflect.Struct && t.Kind() != reflect.Array {
		held := reflect.New(t).Elem()
		held.Set(v)
		w.slots = append(w.slots, slot{v, held})
	}
	if stream.Locked(t) && !w.locked {
		w.locked = true
		defer func() { w.locked = false }()
	}
	switch {
	case stream.IsNil(v):
		return nil
	case t.Kind() == reflect.Map && w.locked:
		s := &source{value: v} // of which nothing can be known
		w.add(s)
		return &node{value: v, source: s}
	case t.Kind() != reflect.Interface && stream.Is(t) && !stream.OnlyForwards(t):
		return w.found(v, declared, nested)
	case stream.Refers(v) && nested && w.fence[stream.AddressOf(v)]:
		return nil
	case !w.trail.Enter(v):
		w.cameTwice(v)
		return nil
	}

	n := &node{value: v}
	if stream.Refers(v) {
		n.value = frozen(v)
	}
	if isFilled(t) {
		n.parts = append(n.parts, w.found(v, declared, nested))
	}
	stream.Parts(v, func(index int, key, part reflect.Value) {
		declared := part.Type()
		if t.Kind() == reflect.Interface {
			declared = t
		}
		if found := w.visit(part, declared, nested || stream.Refers(v)); found != nil {
			found.index, found.key = index, key
			n.parts = append(n.parts, found)
		}
	})
	if len(n.parts) == 0 {
		return nil
	}
	switch {
	case !stream.Refers(v):
	case v.CanInterface() && mayBeCopied(t.Elem()):
		n.before = shallowCopy(v)
	default:
		w.tangled = true
	}
	return n
}

func (w *walk) cameTwice(v reflect.Value) {
	if v.Kind() == reflect.Slice && v.Len() == 0 {
		return
	}
	if w.twice == nil {
		w.twice = map[stream.Address]bool{}
	}
	w.twice[stream.AddressOf(v)], w.tangled = true, true
}

// found records a stream. One that several places hold is one source.
func (w *walk) found(v reflect.Value, declared reflect.Type, nested bool) *node {
	if v.Kind() == reflect.Struct && v.CanAddr() { // such as a strings.Builder in a field
		v = v.Addr()
		declared = v.Type()
	}
	v = frozen(v)
	var s *source
	if v.Kind() == reflect.Pointer {
		s = w.byAddress[stream.AddressOf(v)]
	}
	if s == nil {
		s = newSource(v)
		if s == nil {
			return nil
		}
		w.add(s)
	}
	s.declaredAs(declared)
	s.nested = s.nested || nested
	return &node{value: v, source: s}
}

func (w *walk) add(s *source) {
	w.sources = append(w.sources, s)
	if s.value.Kind() != reflect.Pointer {
		return
	}
	if w.byAddress == nil {
		w.byAddress = map[stream.Address]*source{}
	}
	w.byAddress[stream.AddressOf(s.value)] = s
}

// frozen returns v's present value, which stays the same if the variable is assigned to.
func frozen(v reflect.Value) reflect.Value {
	if v.CanAddr() && v.CanInterface() {
		return reflect.ValueOf(v.Interface())
	}
	return v
}

// unmarked returns judge's first error about the streams that the interfaces in v hide.
func unmarked(v reflect.Value, hidden bool, trail *stream.Trail, judge func(reflect.Value) error) (err error) {
	t := v.Type()
	switch {
	case stream.IsNil(v) || stream.Locked(t) && !stream.Is(t) || !holdsUnknown(t) && (!hidden || !holdsStream(t)):
		return nil
	case t.Kind() == reflect.Interface:
		if !isUnknown(t) && !stream.Is(t) {
			return nil
		}
		hidden = hidden || isUnknown(t)
	case stream.Is(t) && !stream.OnlyForwards(t):
		if hidden {
			return judge(v)
		}
		return nil
	case hidden && isFilled(t) && !isQueryArgument(t):
		return judge(v)
	case !trail.Enter(v):
		return nil
	}
	stream.Parts(v, func(_ int, _, part reflect.Value) {
		if err == nil {
			err = unmarked(part, hidden, trail, judge)
		}
	})
	return err
}

// atItsStart judges a stream of which nothing was noted. Only one at its very start is safe.
func atItsStart(v reflect.Value) error {
	s := newSource(v)
	if s == nil {
		return nil
	}
	p, err := s.now()
	drained := s.seeker == nil && v.Type().Implements(readerType) // an empty buffer may have been full
	if err == nil && (p.offset != 0 || drained) {
		return s.fault("is hidden in an interface, and may have been used")
	}
	return err
}
