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
// elements, where a scenario's fixed input often ends up, or into errors.
func shared[S any](a, b S, opts cmp.Options) string {
	var r sharing
	cmp.Equal(a, b, opts, cmp.Reporter(&r))
	if len(r.found) == 0 {
		return ""
	}
	return r.found[0]
}

// sharing is a cmp.Reporter that finds what two values share.
type sharing struct {
	path  cmp.Path
	found []string
}

func (r *sharing) PushStep(step cmp.PathStep) { r.path = append(r.path, step) }

func (r *sharing) PopStep() {
	r.note()
	r.path = r.path[:len(r.path)-1]
}

// Report hides a value that is ignored from the PopStep that follows.
func (r *sharing) Report(result cmp.Result) {
	if result.ByIgnore() {
		r.path[len(r.path)-1] = nil
	}
}

func (r *sharing) note() {
	if slices.ContainsFunc(r.path, isOutOfSight) {
		return
	}
	a, b := r.path.Last().Values()
	switch a.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer:
	default:
		return
	}
	if a.IsNil() || a.Pointer() != b.Pointer() || a.Kind() == reflect.Slice && a.Len() == 0 || a.Type().Elem().Size() == 0 && a.Kind() != reflect.Map {
		return
	}
	where := a.Type().String()
	if field := r.path.String(); field != "" {
		where += fmt.Sprintf(" (in the field %s)", field)
	}
	r.found = slices.Insert(r.found, 0, where) // the outermost comes last
}

func isOutOfSight(step cmp.PathStep) bool {
	switch step.(type) {
	case nil, cmp.MapIndex, cmp.SliceIndex:
		return true
	}
	return step.Type().Implements(reflect.TypeFor[error]())
}
