// Package errtree looks into errors that anyone may have made.
package errtree

import "reflect"

// Any reports whether match holds for err or for an error that it wraps.
//
// errors.As would not do: it stops at the first error of a type, and it calls
// methods on a nil pointer inside a non-nil error, which Any passes over.
func Any(err error, match func(error) bool) bool {
	for err != nil && !isNilPointer(err) {
		if match(err) {
			return true
		}
		switch e := err.(type) {
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				if Any(branch, match) {
					return true
				}
			}
			return false
		default:
			return false
		}
	}
	return false
}

func isNilPointer(err error) bool {
	v := reflect.ValueOf(err)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// Identical is a == b, except that it does not panic on errors such as slices.
func Identical(a, b error) bool {
	if reflect.ValueOf(a).Comparable() {
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

// TimedOut reports whether err itself has a Timeout method that says yes.
func TimedOut(err error) bool {
	t, ok := err.(interface{ Timeout() bool })
	return ok && t.Timeout()
}
