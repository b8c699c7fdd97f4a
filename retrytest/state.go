package retrytest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// difference is cmp.Diff without the no-break spaces that it puts in at random.
func difference[S any](a, b S, opts cmp.Options) string {
	return strings.TrimRight(strings.ReplaceAll(cmp.Diff(a, b, opts), "\u00a0", " "), "\n")
}

// shared names a map, a slice or a pointer that both states hold, or returns "".
//
// It looks at the states and their fields, as far as opts compare them. It does not look into
// errors, or into elements, where a scenario's fixed input often ends up. What is shared
// there does harm only if it changes, and a snapshot shows that.
func shared[S any](a, b S, opts cmp.Options) (where string) {
	note := func(path cmp.Path, _ bool) {
		if slices.ContainsFunc(path, isOutOfSight) || !isSame(path.Last().Values()) {
			return
		}
		where = path.Last().Type().String() // the outermost comes last
		if field := path.String(); field != "" {
			where += fmt.Sprintf(" (in the field %s)", field)
		}
	}
	cmp.Equal(a, b, opts, cmp.Reporter(&walker{visit: note}))
	return where
}

// isSame reports whether a and b lead to the same memory.
func isSame(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer:
	default:
		return false
	}
	if a.IsNil() || a.Pointer() != b.Pointer() || a.Kind() == reflect.Slice && a.Len() == 0 {
		return false
	}
	return a.Kind() == reflect.Map || a.Type().Elem().Size() > 0
}

func isOutOfSight(step cmp.PathStep) bool {
	switch step.(type) {
	case cmp.MapIndex, cmp.SliceIndex:
		return true
	}
	return step.Type().Implements(reflect.TypeFor[error]())
}

// snapshot returns, by path, the text of each value in state that opts compare.
// Unlike a copy of state, it stays as it is when a map or a pointer's target in state changes.
func snapshot[S any](state S, opts cmp.Options) map[string]string {
	texts := map[string]string{}
	note := func(path cmp.Path, whole bool) {
		v, _ := path.Last().Values()
		switch kind := v.Kind(); {
		case kind == reflect.Invalid: // an element that does not equal itself, such as NaN
		case kind == reflect.Map, kind == reflect.Slice:
			texts[path.GoString()] = fmt.Sprint("length ", v.Len())
		case !whole:
		case kind <= reflect.Complex128, kind == reflect.String, v.Type().Implements(reflect.TypeFor[fmt.Stringer]()):
			texts[path.GoString()] = fmt.Sprint(v)
		default: // its text might hold an address
			texts[path.GoString()] = v.Type().String()
		}
	}
	cmp.Equal(state, state, opts, cmp.Reporter(&walker{visit: note}))
	return texts
}

// A walker is a cmp.Reporter that calls visit for each part of a value that is not ignored,
// after the parts inside it. whole says that the part was compared as one, and not by its parts.
type walker struct {
	visit  func(path cmp.Path, whole bool)
	path   cmp.Path
	result *cmp.Result // of the last step, if it has one
}

func (w *walker) PushStep(step cmp.PathStep) { w.path = append(w.path, step) }
func (w *walker) Report(result cmp.Result)   { w.result = &result }

func (w *walker) PopStep() {
	if w.result == nil || !w.result.ByIgnore() {
		w.visit(w.path, w.result != nil)
	}
	w.path, w.result = w.path[:len(w.path)-1], nil
}
