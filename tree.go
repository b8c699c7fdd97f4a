package retry

import "reflect"

// inTree reports whether match holds for err or for an error that it wraps.
//
// errors.As would not do: it stops at the first error of a type, and it calls
// methods on a nil pointer inside a non-nil error, which inTree passes over.
func inTree(err error, match func(error) bool) bool {
	for err != nil && !isNilPointer(err) {
		if match(err) {
			return true
		}
		switch e := err.(type) {
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				if inTree(branch, match) {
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

// identical is a == b, except that it does not panic on errors such as slices.
func identical(a, b error) bool {
	if reflect.ValueOf(a).Comparable() {
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

func timedOut(err error) bool {
	t, ok := err.(interface{ Timeout() bool })
	return ok && t.Timeout()
}
