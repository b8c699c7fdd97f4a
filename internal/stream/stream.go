// Package stream tells, by its type, a value that is used up as it is read or written
// from one that is only data. It serves both for arguments and for results.
//
// Every method's name here is a constant in a call of MethodByName. With any other
// argument, the linker would keep every exported method in the user's program.
package stream

import (
	"context"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

var (
	contextType = reflect.TypeFor[context.Context]()
	errorType   = reflect.TypeFor[error]()
	readerType  = reflect.TypeFor[io.Reader]()
	writerType  = reflect.TypeFor[io.Writer]()
	seekerType  = reflect.TypeFor[io.Seeker]()
)

// Is reports whether a variable of type t is a stream: it has a method that moves on
// through its data, or it is a channel of values, an iterator or a pull function.
func Is(t reflect.Type) bool { return isStream.get(t) }

var isStream = memo{compute: func(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct, reflect.Pointer, reflect.Interface:
		if isLogger(t) {
			return false
		}
	case reflect.Chan:
		return t.Elem().Size() > 0 // a chan struct{} is a signal
	case reflect.Func:
		if t.CanSeq() || t.CanSeq2() || isPull(t) {
			return true
		}
	}
	return len(movers(t)) > 0 || len(movers(reflect.PointerTo(t))) > 0
}}

// isLogger reports whether t has a logger's methods. Some loggers are writers, or export
// one, but a line that is logged twice does no harm.
func isLogger(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		t = reflect.PointerTo(t)
	}
	return named(t.MethodByName("Debug")).found && named(t.MethodByName("Warn")).found
}

// isPull knows func() (T, bool) and func() (T, error). A function that opens a reader
// is not one: it is how callers offer the same bytes again.
func isPull(t reflect.Type) bool {
	outs := slices.Collect(t.Outs())
	saysMore := slices.ContainsFunc(outs, func(out reflect.Type) bool { return out.Kind() == reflect.Bool })
	if t.NumIn() == 1 && t.In(0) == contextType {
		return len(outs) > 1 && saysMore
	}
	return t.NumIn() == 0 && len(outs) > 1 && !outs[0].Implements(readerType)
}

// A method is what a type has under one name.
type method struct {
	reflect.Method
	found bool
}

func named(m reflect.Method, found bool) method { return method{m, found} }

// params leaves out the receiver.
func (m method) params() []reflect.Type {
	params := slices.Collect(m.Type.Ins())
	if m.Func.IsValid() {
		return params[1:]
	}
	return params
}

// ends reports whether m's last result can say that a stream has ended or failed.
func (m method) ends() bool {
	if !m.found || m.Type.NumOut() == 0 {
		return false
	}
	last := m.Type.Out(m.Type.NumOut() - 1)
	return last == errorType || last.Kind() == reflect.Bool
}

// pulls is true for a method like Next() bool or Recv(ctx) (T, error).
func (m method) pulls() bool {
	return m.ends() && (len(m.params()) == 0 || len(m.params()) == 1 && m.params()[0] == contextType)
}

// passes is true for a method like Write([]byte) or Send(T). One that takes a context or
// a key is a client's, and one that takes a writer, as a request's Write does, is data's.
func (m method) passes() bool {
	if !m.ends() || len(m.params()) != 1 {
		return false
	}
	param := m.params()[0]
	return param != contextType && param.Kind() != reflect.String && !param.Implements(readerType) && !param.Implements(writerType)
}

// takesAny is true for a method like Decode(any) error.
func (m method) takesAny() bool {
	return m.passes() && m.params()[0].Kind() == reflect.Interface && m.params()[0].NumMethod() == 0
}

// movers returns the methods of t that move a stream on.
func movers(t reflect.Type) (found []method) {
	if t.NumMethod() == 0 {
		return nil
	}
	add := func(fits func(method) bool, methods ...method) {
		for _, m := range methods {
			if m.found && fits(m) {
				found = append(found, m)
			}
		}
	}
	add(func(m method) bool { return m.pulls() && m.Type.NumOut() > 1 }, named(t.MethodByName("Read")))
	add(method.pulls,
		named(t.MethodByName("ReadByte")), named(t.MethodByName("ReadRune")),
		named(t.MethodByName("ReadMessage")), named(t.MethodByName("Next")), named(t.MethodByName("NextPart")),
		named(t.MethodByName("Scan")), named(t.MethodByName("Recv")), named(t.MethodByName("Receive")))
	add(method.passes,
		named(t.MethodByName("Read")), named(t.MethodByName("Write")), named(t.MethodByName("WriteByte")),
		named(t.MethodByName("Send")), named(t.MethodByName("SendMsg")), named(t.MethodByName("RecvMsg")))
	add(method.takesAny, named(t.MethodByName("Decode")), named(t.MethodByName("Encode")), named(t.MethodByName("Next")))
	add(method.ends, named(t.MethodByName("WriteAt")), named(t.MethodByName("WriteString")), named(t.MethodByName("NextPage")))
	if t.Implements(seekerType) {
		add(method.ends, named(t.MethodByName("Seek")))
	}
	return found
}

// Embeds reports whether t is, or points to, a struct that embeds a stream.
func Embeds(t reflect.Type) bool { return len(embedded(t)) > 0 }

func embedded(t reflect.Type) (streams []reflect.StructField) {
	if t = indirect(t); t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Anonymous && Is(field.Type) {
				streams = append(streams, field)
			}
		}
	}
	return streams
}

// OnlyForwards reports whether t is a stream only through the exported fields that it
// embeds, as the result of io.NopCloser is. Those fields then hold all its state. A type
// that overrides one of their methods, to encrypt or to count, has state of its own.
func OnlyForwards(t reflect.Type) bool { return onlyForwards.get(t) }

var onlyForwards = memo{compute: func(t reflect.Type) bool {
	t = indirect(t)
	streams := embedded(t)
	hidden := slices.ContainsFunc(streams, func(f reflect.StructField) bool { return !f.IsExported() })
	generic := strings.Contains(t.Name(), "[") // the compiler writes wrappers for its own methods too
	return len(streams) > 0 && !hidden && !generic &&
		!slices.ContainsFunc(slices.Concat(movers(t), movers(reflect.PointerTo(t))), method.handWritten)
}}

// handWritten tells a declared method from a promoted one, which package reflect does
// not. If the compiler ever names its own code otherwise, every method counts as
// declared, which errs on the side of no retry.
func (m method) handWritten() bool {
	code := runtime.FuncForPC(m.Func.Pointer())
	file, _ := code.FileLine(code.Entry())
	return file != "<autogenerated>"
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
