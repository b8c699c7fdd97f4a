// Package replay finds the readers in a function's argument, and gives each retry
// what they held at first.
package replay

import (
	"io"
	"reflect"
	"slices"
)

// A Plan says where a type may hold readers. It is nil if the type can hold none.
type Plan struct {
	holds  map[reflect.Type]bool // the types that are a reader, or lead to one
	pinned map[reflect.Type]bool // the structs among them that must not be copied
}

var readerType, writerType = reflect.TypeFor[io.Reader](), reflect.TypeFor[io.Writer]()

// isReader is true for an interface that includes io.Reader and not io.Writer.
// Anything that can be written may be an output.
func isReader(t reflect.Type) bool {
	return t.Kind() == reflect.Interface && t.Implements(readerType) && !t.Implements(writerType)
}

// For returns the plan for a type that is itself a reader.
func For(t reflect.Type) *Plan {
	if !isReader(t) {
		return nil
	}
	return Within(t)
}

// Within is For, but it also looks through pointers, slices, maps and exported fields.
func Within(t reflect.Type) *Plan {
	// Types may hold each other, so find them all, and then work back from the readers.
	holders := map[reflect.Type][]reflect.Type{t: nil}
	var found []reflect.Type
	for queue := []reflect.Type{t}; len(queue) > 0; queue = queue[1:] {
		if isReader(queue[0]) {
			found = append(found, queue[0])
		}
		for _, part := range parts(queue[0]) {
			if _, known := holders[part]; !known {
				queue = append(queue, part)
			}
			holders[part] = append(holders[part], queue[0])
		}
	}
	if len(found) == 0 {
		return nil
	}
	p := &Plan{holds: map[reflect.Type]bool{}, pinned: map[reflect.Type]bool{}}
	for ; len(found) > 0; found = found[1:] {
		if t := found[0]; !p.holds[t] {
			p.holds[t], p.pinned[t] = true, hasLock(t)
			found = append(found, holders[t]...)
		}
	}
	return p
}

// parts returns the types inside t in which a reader counts.
func parts(t reflect.Type) (types []reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return []reflect.Type{t.Elem()}
	case reflect.Struct:
		// A request has its own rule, GetBody, and TLS's reader is a source of randomness.
		if t.PkgPath() == "net/http" || t.PkgPath() == "crypto/tls" {
			return nil
		}
		for field := range t.Fields() {
			if isVisible(field) {
				types = append(types, field.Type)
			}
		}
	}
	return types
}

// isVisible is also true for an embedded struct, whose exported fields are promoted.
func isVisible(field reflect.StructField) bool {
	return field.IsExported() || field.Anonymous && field.Type.Kind() != reflect.Interface && hasFields(field.Type)
}

func hasFields(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}

// hasLock reports whether a copy of a t would hold a copy of a lock or an atomic value.
func hasLock(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	return t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic" ||
		slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return hasLock(f.Type) })
}
