package stream

import "reflect"

// A Lifetime says whether the values of a type go on using a call's context after the
// call has returned.
type Lifetime uint8

// The lifetimes, from the shortest.
const (
	Data    Lifetime = iota // they never do
	Unknown                 // the type holds an interface, so only a value can tell
	Live                    // they may: a channel, a function, rows, a body or the like
)

// LifetimeOf returns the longest lifetime among the types.
func LifetimeOf(types ...reflect.Type) (longest Lifetime) {
	for _, t := range types {
		switch {
		case holdsLive(t):
			return Live
		case holdsInterface(t):
			longest = Unknown
		}
	}
	return longest
}

// Outlives reports whether v holds something that may go on using a call's context.
func Outlives(v reflect.Value) bool {
	var trail Trail
	return outlives(v, &trail)
}

func outlives(v reflect.Value, trail *Trail) (found bool) {
	if IsNil(v) || LifetimeOf(v.Type()) == Data || !trail.Enter(v) {
		return false
	}
	if isLive.get(v.Type()) || Locked(v.Type()) { // which is not safe to look into
		return true
	}
	Parts(v, func(_ int, _, part reflect.Value) { found = found || outlives(part, trail) })
	return found
}

var (
	holdsLive      = Search(isLive.get)
	holdsInterface = Search(func(t reflect.Type) bool { return t.Kind() == reflect.Interface && t != errorType })
	// Deep inside a type a function counts only if it yields items, since a protobuf message
	// leads to its codec's.
	hidesHandle = search(func(t reflect.Type) bool { return isHandle(t) && (t.Kind() != reflect.Func || Is(t)) }, func(reflect.StructField) bool { return true })
)

// isLive also looks at a struct's unexported fields, where *sql.Row keeps its rows and a
// subscription its channel.
var isLive = memo{compute: func(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if !Visible(field) && field.Name != "_" && (isHandle(field.Type) || hidesHandle(field.Type)) {
				return true
			}
		}
	}
	return isHandle(t)
}}

func isHandle(t reflect.Type) bool {
	if t.Kind() == reflect.Chan || t.Kind() == reflect.Func || t == contextType || Is(t) {
		return true
	}
	if t.Kind() != reflect.Interface && t.Kind() != reflect.Pointer {
		t = reflect.PointerTo(t)
	}
	scan := named(t.MethodByName("Scan"))
	return scan.found && scan.Type.IsVariadic() || // a row, where a column's Scan takes one value
		named(t.MethodByName("Close")).releases() || named(t.MethodByName("Stop")).releases() || named(t.MethodByName("Rollback")).releases()
}

// releases is true for a method like Close() error, and false for a price's Close() float64.
func (m method) releases() bool { return m.found && (m.Type.NumOut() == 0 || m.ends()) }
