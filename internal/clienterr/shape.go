// Package clienterr reads what the errors of other people's clients say about
// themselves. It imports none of them, and goes by the shape of an error's type.
package clienterr

import (
	"reflect"
	"sync"
)

// A shape is what reflection has learnt about one type of error.
type shape struct {
	grpcStatus, grpcCode reflect.Value // methods, if it has them
}

var shapes sync.Map // from reflect.Type to *shape

func shapeOf(err error) *shape {
	t := reflect.TypeOf(err)
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := new(shape)
	s.grpcStatus, s.grpcCode = grpcMethods(t)
	shapes.Store(t, s)
	return s
}

// isGetter reports whether m can be called with no arguments, for one result.
func isGetter(m reflect.Method) bool {
	return m.Func.IsValid() && m.Type.NumIn() == 1 && m.Type.NumOut() == 1
}

func call(getter, receiver reflect.Value) reflect.Value {
	return getter.Call([]reflect.Value{receiver})[0]
}

// ignorePanic is deferred around calls of other people's methods. An error whose
// method panics says nothing.
func ignorePanic() { _ = recover() }
