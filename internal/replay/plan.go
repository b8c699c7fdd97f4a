// Package replay gives a retry the arguments that the first attempt got, or says why it
// cannot.
//
// Before the first attempt, [Mark] notes where each stream in an argument stands. After
// a failure, [Argument.Check] says whether all can be had again, and [Argument.Again]
// returns the argument for the retry. After a retry, [Argument.Settle] leaves the
// caller's values as that attempt alone would have left them.
package replay

import (
	"context"
	"database/sql/driver"
	"io"
	"reflect"

	"github.com/robustretry/retry/internal/stream"
)

// A Need is how much care the arguments of some types need.
type Need uint8

// The needs, from the least.
const (
	None         Need = iota // plain data
	AfterFailure             // they hold interfaces, whose values Check looks at
	Marking                  // they may hold streams, so Mark must come before the first attempt
)

// NeedOf returns the greatest need among the types.
func NeedOf(types ...reflect.Type) (need Need) {
	for _, t := range types {
		switch {
		case holdsStream(t):
			return Marking
		case holdsUnknown(t):
			need = AfterFailure
		}
	}
	return need
}

var (
	holdsStream  = stream.Search(func(t reflect.Type) bool { return stream.Is(t) || isFilled(t) })
	holdsUnknown = stream.Search(func(t reflect.Type) bool { return isUnknown(t) || stream.Is(t) && t.Kind() == reflect.Interface })
)

// isFilled reports whether t points to a slice or a map, which a function may add to.
func isFilled(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && (t.Elem().Kind() == reflect.Slice || t.Elem().Kind() == reflect.Map)
}

// isQueryArgument reports whether t is a value for a database, as pq.Array makes of a slice.
func isQueryArgument(t reflect.Type) bool { return t.Implements(reflect.TypeFor[driver.Valuer]()) }

var (
	readerType   = reflect.TypeFor[io.Reader]()
	writerType   = reflect.TypeFor[io.Writer]()
	writerAtType = reflect.TypeFor[io.WriterAt]()
	readerAtType = reflect.TypeFor[io.ReaderAt]()
)

// isUnknown reports whether t is an interface that says too little about its value.
// Nothing that can be done through a Closer or a ReaderAt moves a stream.
func isUnknown(t reflect.Type) bool {
	return t.Kind() == reflect.Interface && !stream.Is(t) && !t.Implements(readerAtType) &&
		t != reflect.TypeFor[io.Closer]() && t != reflect.TypeFor[error]() && t != reflect.TypeFor[context.Context]()
}

// mayBeCopied is false for a type that holds a lock, an atomic value or a stream in its
// own memory, as a struct with a strings.Builder does.
func mayBeCopied(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return mayBeCopied(t.Elem())
	case reflect.Struct:
		if t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic" || stream.Is(t) && !stream.OnlyForwards(t) {
			return false
		}
		for field := range t.Fields() {
			if !mayBeCopied(field.Type) {
				return false
			}
		}
	}
	return true
}
