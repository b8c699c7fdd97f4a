// Package errtree looks into errors that anyone may have made.
//
// Package errors would not do. It calls methods on a nil pointer inside a
// non-nil error, and it never returns from an error that unwraps to itself.
package errtree

import (
	"io"
	"reflect"
)

const (
	// A walk remembers where it has been only after this many wrappers, so
	// that an ordinary error costs no allocation.
	rememberAfter = 64

	// These end a walk that remembering cannot, as when Unwrap makes a new
	// error each time. Errors that wrap nothing do not count.
	maxDepth    = 1 << 15
	maxWrappers = 1 << 19
)

// Any reports whether match holds for err or for an error that it wraps. It
// asks in the order of [errors.Is], and passes over nil pointers. If an error's
// method panics, that counts as a no, so that one faulty error hides no other.
func Any(err error, match func(error) bool) bool {
	var w walk
	return w.any(err, 0, match)
}

// A walk is one pass over a tree.
type walk struct {
	wrappers int
	seen     map[error]bool
}

func (w *walk) any(err error, depth int, match func(error) bool) bool {
	for ; err != nil && !IsNil(err) && depth < maxDepth; depth++ {
		if ask(match, err) {
			return true
		}
		branches, next := Unwrap(err)
		if next == nil && len(branches) == 0 || !w.enter(err) {
			return false
		}
		for _, branch := range branches {
			if w.any(branch, depth+1, match) {
				return true
			}
		}
		err = next
	}
	return false
}

func ask(match func(error) bool, err error) bool {
	defer func() { _ = recover() }()
	return match(err)
}

// Unwrap returns the one error that err wraps, or the several. It survives a panic.
func Unwrap(err error) (branches []error, next error) {
	switch e := err.(type) {
	case *notEOF:
		return nil, e.err
	case interface{ Unwrap() error }:
		defer func() { _ = recover() }()
		return nil, e.Unwrap()
	case interface{ Unwrap() []error }:
		defer func() { _ = recover() }()
		return e.Unwrap(), nil
	}
	return nil, nil
}

// enter reports whether the walk should unwrap a wrapper.
func (w *walk) enter(wrapper error) bool {
	w.wrappers++
	if w.wrappers > rememberAfter && isComparable(wrapper) {
		if w.seen[wrapper] {
			return false
		}
		if w.seen == nil {
			w.seen = map[error]bool{}
		}
		w.seen[wrapper] = true
	}
	return w.wrappers <= maxWrappers
}

// Is is [errors.Is] on the walk of [Any].
func Is(err, target error) bool {
	return Any(err, func(err error) bool { return Matches(err, target) })
}

// Matches reports whether err itself is target, or has an Is method that says so.
func Matches(err, target error) bool {
	if reflect.TypeOf(err) == reflect.TypeOf(target) && isComparable(target) && err == target {
		return true
	}
	return Claims(err, target)
}

// Claims reports whether err has an Is method that accepts target.
func Claims(err, target error) bool {
	custom, ok := err.(interface{ Is(error) bool })
	return ok && custom.Is(target)
}

// As is [errors.AsType] on the walk of [Any].
func As[E error](err error) (found E, ok bool) {
	ok = Any(err, func(err error) bool {
		if e, ok := err.(E); ok {
			found = e
			return true
		}
		custom, ok := err.(interface{ As(any) bool })
		if !ok {
			return false
		}
		target := new(E) // not &found, which would move it to the heap on every call
		ok = custom.As(target)
		found = *target
		return ok
	})
	return found, ok
}

// Assign is [errors.As] on the walk of [Any]. target must be a non-nil pointer.
func Assign(err error, target any) bool {
	to := reflect.ValueOf(target).Elem()
	return Any(err, func(err error) bool {
		if reflect.TypeOf(err).AssignableTo(to.Type()) {
			to.Set(reflect.ValueOf(err))
			return true
		}
		custom, ok := err.(interface{ As(any) bool })
		return ok && custom.As(target)
	})
}

// IsLeaf reports whether err wraps no other error.
func IsLeaf(err error) bool {
	branches, next := Unwrap(err)
	return next == nil && len(branches) == 0
}

// IsNil reports whether err is a nil pointer inside a non-nil error.
func IsNil(err error) bool {
	v := reflect.ValueOf(err)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// Identical is a == b, except that it does not panic on errors such as slices.
func Identical(a, b error) bool {
	if isComparable(a) {
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

func isComparable(err error) bool {
	v := reflect.ValueOf(err)
	return v.Kind() == reflect.Pointer || v.Comparable()
}

// TimedOut reports whether err itself has a Timeout method that says yes.
func TimedOut(err error) bool {
	t, ok := err.(interface{ Timeout() bool })
	return ok && t.Timeout()
}

// NotEOF returns err so that errors.Is finds io.ErrUnexpectedEOF in the place of any
// io.EOF, which a reader's caller would take for a clean end.
func NotEOF(err error) error {
	if !Is(err, io.EOF) {
		return err
	}
	return &notEOF{err}
}

// notEOF has no Unwrap, so package errors sees only what Is and As let through.
type notEOF struct{ err error }

func (e *notEOF) Error() string      { return e.err.Error() }
func (e *notEOF) As(target any) bool { return Assign(e.err, target) }

func (e *notEOF) Is(target error) bool {
	return target == io.ErrUnexpectedEOF || target != io.EOF && Is(e.err, target)
}
