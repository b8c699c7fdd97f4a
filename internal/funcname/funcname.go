// Package funcname names a function as its callers know it.
package funcname

import (
	"path"
	"reflect"
	"runtime"
	"strings"
)

// Entry returns the address of the code of the function f, or 0 if f is nil.
// Value.Pointer would do, but it moves a closure to the heap.
func Entry[F any](f F) uintptr { return uintptr(reflect.ValueOf(f).UnsafePointer()) }

// Of returns the name of the function whose code is at entry.
func Of(entry uintptr) string { return shortName(runtime.FuncForPC(entry).Name()) }

// shortName returns a function's name as its callers know it. It turns
// "example.com/billing/v2.(*Client).Charge-fm" into "billing.(*Client).Charge".
func shortName(symbol string) string {
	dir, name := path.Split(strings.TrimSuffix(symbol, "-fm"))
	pkg, rest, _ := strings.Cut(name, ".")
	if dir != "" && isMajorVersion(pkg) {
		return path.Base(dir) + "." + rest
	}
	// The linker escapes a dot in the last element of a path, as in yaml.v3.
	if base, _, dotted := strings.Cut(pkg, "%2e"); dotted {
		return base + "." + rest
	}
	return name
}

// isMajorVersion reports whether a path element is a module's "v2" or later.
func isMajorVersion(element string) bool {
	digits, ok := strings.CutPrefix(element, "v")
	return ok && digits != "" && digits != "1" && strings.Trim(digits, "0123456789") == ""
}
