package replay

import (
	"errors"
	"math"
	"reflect"

	"github.com/robustretry/retry/internal/stream"
)

// A retry gets a twin in the place of a reader that has moved. The caller's struct or
// slice must not hold that twin even for a moment, because other calls may share it. So
// the retry gets a shallow copy of whatever lies on the way to the twin.

// A copied is what a retry got in the place of one pointer, slice or map.
type copied struct {
	*node
	copy  reflect.Value
	given reflect.Value // a shallow copy of copy, from before the retry
}

// findTwins notes which nodes lead to a twin, and reports whether n does.
func (n *node) findTwins() bool {
	n.twinned = n.source != nil && n.source.twin != nil
	for _, part := range n.parts {
		n.twinned = part.findTwins() || n.twinned
	}
	return n.twinned
}

// withTwins returns a copy of v, which is n's value, with each twin in its place.
func (a *Argument) withTwins(n *node, v reflect.Value) reflect.Value {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	a.putTwins(n, own)
	return own
}

// putTwins changes own, which is our own variable with n's value.
func (a *Argument) putTwins(n *node, own reflect.Value) {
	if n.source != nil {
		own.Set(reflect.ValueOf(n.source.twin))
		return
	}
	if stream.Refers(own) {
		own.Set(shallowCopy(n.value))
	}
	for _, part := range n.parts {
		switch {
		case !part.twinned:
		case own.Kind() == reflect.Interface && part.source != nil:
			a.putTwins(part, own) // the twin may be of another type
		case own.Kind() == reflect.Interface:
			own.Set(a.withTwins(part, part.value))
		case own.Kind() == reflect.Map:
			own.SetMapIndex(part.key, a.withTwins(part, part.value))
		default:
			a.putTwins(part, part.in(own))
		}
	}
	if stream.Refers(own) {
		a.copies = append(a.copies, copied{n, frozen(own), shallowCopy(own)})
	}
}

// in returns n's place in a value like the one that holds it.
func (n *node) in(holder reflect.Value) reflect.Value {
	switch holder.Kind() {
	case reflect.Pointer:
		return holder.Elem()
	case reflect.Struct:
		return holder.Field(n.index)
	}
	return holder.Index(n.index)
}

// shallowCopy copies what a pointer, a slice or a map refers to.
func shallowCopy(v reflect.Value) (out reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		out = reflect.New(v.Type().Elem()).Convert(v.Type())
		out.Elem().Set(v.Elem())
	case reflect.Slice:
		out = reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(out, v)
	default:
		out = reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			out.SetMapIndex(key, value)
		}
	}
	return out
}

var errWroteToCopy = errors.New("the retry got a copy of an argument that holds a reader, and what it changed there cannot be passed on")

// passOn gives the caller what a successful retry wrote to its copy, such as a result in
// a field. Nothing could have refused that retry beforehand, since the attempts before it
// wrote nothing. It never merges: it fails unless the caller's value is untouched, and
// every reader is still in its place.
func (c copied) passOn() error {
	if sameContent(c.copy, c.given) {
		return nil
	}
	if c.copy.Kind() == reflect.Map || !sameContent(c.value, c.before) {
		return errWroteToCopy
	}
	result := shallowCopy(c.copy)
	for _, part := range c.parts {
		if !part.restore(part.in(result), part.in(c.given), part.in(c.before)) {
			return errWroteToCopy
		}
	}
	if result.Kind() == reflect.Slice {
		reflect.Copy(c.value, result)
	} else {
		c.value.Elem().Set(result.Elem())
	}
	return nil
}

// restore puts the caller's own readers back into result. It reports false if the retry
// has moved or replaced one that it was given.
func (n *node) restore(result, given, before reflect.Value) bool {
	switch {
	case same(given, before):
		return true
	case result.Kind() == reflect.Struct || result.Kind() == reflect.Array:
		for _, part := range n.parts {
			if !part.restore(part.in(result), part.in(given), part.in(before)) {
				return false
			}
		}
		return true
	case same(result, given):
		result.Set(before)
		return true
	}
	return false
}

// unchanged reports whether everything on the way to n's streams is as it was.
func (n *node) unchanged() bool {
	for _, part := range n.parts {
		if !part.unchanged() {
			return false
		}
	}
	return !n.before.IsValid() || sameContent(n.value, n.before)
}

// sameContent compares what two pointers, slices or maps refer to, with same.
func sameContent(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Pointer:
		return same(a.Elem(), b.Elem())
	case reflect.Map:
		for key, value := range a.Seq2() {
			if other := b.MapIndex(key); !other.IsValid() || !same(value, other) {
				return false
			}
		}
	default:
		for i := range a.Len() {
			if !same(a.Index(i), b.Index(i)) {
				return false
			}
		}
	}
	return a.Len() == b.Len()
}

// same is ==, extended to every type. It follows no pointer, slice or map.
func same(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Slice, reflect.Map, reflect.Func:
		return stream.AddressOf(a) == stream.AddressOf(b)
	case reflect.Float32, reflect.Float64:
		return math.Float64bits(a.Float()) == math.Float64bits(b.Float())
	case reflect.Array:
		return sameContent(a, b)
	case reflect.Interface:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return a.Elem().Type() == b.Elem().Type() && same(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := range a.NumField() {
			if !same(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	}
	return a.Equal(b)
}
