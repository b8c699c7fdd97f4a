package stream

import (
	"reflect"
	"sync"
	"unsafe"
)

// A memo answers a question about each type once.
type memo struct {
	compute func(reflect.Type) bool
	known   sync.Map
}

func (m *memo) get(t reflect.Type) bool {
	if answer, ok := m.known.Load(t); ok {
		return answer.(bool)
	}
	answer := m.compute(t)
	m.known.Store(t, answer)
	return answer
}

// Search returns a function that reports whether match accepts a type or any type
// inside it: behind pointers, in slices, arrays and maps, and in visible fields.
func Search(match func(reflect.Type) bool) func(reflect.Type) bool {
	return search(match, Visible)
}

func search(match func(reflect.Type) bool, follow func(reflect.StructField) bool) func(reflect.Type) bool {
	answers := &memo{compute: func(root reflect.Type) bool {
		seen := map[reflect.Type]bool{}
		for queue := []reflect.Type{root}; len(queue) > 0; queue = queue[1:] {
			t := queue[0]
			if seen[t] {
				continue
			}
			seen[t] = true
			if match(t) {
				return true
			}
			queue = append(queue, parts(t, follow)...)
		}
		return false
	}}
	return answers.get
}

func parts(t reflect.Type, follow func(reflect.StructField) bool) (types []reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return []reflect.Type{t.Elem()}
	case reflect.Struct:
		if t.PkgPath() == "crypto/tls" && t.Name() == "Config" {
			return nil // its reader is a source of randomness, and its writer a log
		}
		if isLogger(t) {
			return nil
		}
		for field := range t.Fields() {
			if follow(field) {
				types = append(types, field.Type)
			}
		}
	}
	return types
}

// Visible reports whether a field is exported, or embeds a struct, whose exported
// fields are then promoted.
func Visible(field reflect.StructField) bool {
	return field.IsExported() || field.Anonymous && indirect(field.Type).Kind() == reflect.Struct
}

// Locked reports whether t is a struct with a lock. Other goroutines may then be changing
// its fields, and to range over a map that is being written to would end the process.
func Locked(t reflect.Type) bool { return t.Kind() == reflect.Struct && locked.get(t) }

var locked = memo{compute: func(t reflect.Type) bool {
	for field := range t.Fields() {
		if lock := indirect(field.Type); lock == reflect.TypeFor[sync.Locker]() || reflect.PointerTo(lock).Implements(reflect.TypeFor[sync.Locker]()) && lock.Size() > 0 {
			return true
		}
	}
	return false
}}

// An Address identifies what a pointer, a slice or a map refers to, so that a walk over
// a value can tell where it has been.
type Address struct {
	typ    reflect.Type
	start  unsafe.Pointer
	length int
}

// AddressOf takes a pointer, a slice or a map.
func AddressOf(v reflect.Value) Address {
	a := Address{typ: v.Type(), start: v.UnsafePointer()}
	if v.Kind() == reflect.Slice {
		a.length = v.Len()
	}
	return a
}

// Parts yields the values directly inside v that [Search] looks at, and the value in an
// interface. Each comes with its index, or with its key in a map.
func Parts(v reflect.Value, yield func(index int, key, part reflect.Value)) {
	var none reflect.Value
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			yield(0, none, v.Elem())
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			yield(i, none, v.Index(i))
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			yield(0, entry.Key(), entry.Value())
		}
	case reflect.Struct:
		for _, i := range visibleFields(v.Type()) {
			yield(i, none, v.Field(i))
		}
	}
}

var fieldsByType sync.Map

func visibleFields(t reflect.Type) []int {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]int)
	}
	var indexes []int
	for field := range t.Fields() {
		if Visible(field) {
			indexes = append(indexes, field.Index[0])
		}
	}
	fieldsByType.Store(t, indexes)
	return indexes
}

// A Trail is the places that a walk over a value has been to. The zero value is empty.
type Trail struct{ seen map[Address]bool }

// Enter reports false if v is a pointer, a slice or a map that has been entered before.
func (t *Trail) Enter(v reflect.Value) bool {
	if !Refers(v) {
		return true
	}
	at := AddressOf(v)
	if t.seen[at] {
		return false
	}
	if t.seen == nil {
		t.seen = map[Address]bool{}
	}
	t.seen[at] = true
	return true
}

// Refers reports whether v is a pointer, a slice or a map.
func Refers(v reflect.Value) bool {
	return v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice || v.Kind() == reflect.Map
}

// IsNil is v.IsNil for the kinds that can be nil, and false for the others.
func IsNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface, reflect.Func, reflect.Chan:
		return v.IsNil()
	}
	return false
}
