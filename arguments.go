package retry

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/robustretry/retry/internal/replay"
)

// loopWith is loop for a function whose argument may hold a stream. Each retry gets what
// the first attempt got, or else there is no retry. way is nil outside a Failover.
func loopWith[A, T any](c *Call, g *guard[A], way *route, f func(context.Context, A) (T, error), v T, err error) (T, error) {
	inUse := false // by the result
	defer func() {
		c.Release()
		if g.marked != nil && !inUse {
			g.marked.Close()
		}
	}()
	for again := true; again; {
		if c.state != attempting {
			var ctx context.Context
			ctx, err = c.Attempt()
			if err != nil {
				break
			}
			a, cause := g.argument(c.retried())
			if cause != nil { // something happened to it during the wait
				return v, c.Refuse(c.err, Refusal{Detail: cause.Error()})
			}
			v, err = f(ctx, a)
		}
		if err == nil && c.retried() {
			err = unsettled(g.marked.Settle())
		}
		if err == nil && !c.KeepsNothing && (c.timed != nil || c.retried()) && outlives(v) {
			inUse = true
			c.keep()
		}
		if way != nil {
			again, err = way.done(c, err, g.refusal)
		} else {
			again, err = c.done(err, g.refusal)
		}
	}
	return v, err
}

// A guard looks after the argument of one call.
type guard[A any] struct {
	given  A
	marked *replay.Argument
}

func (g *guard[A]) mark() { g.marked = replay.Mark(valuesOf(g.given)) }

// refusal returns the reason why a retry could not get what the first attempt got, or nil.
func (g *guard[A]) refusal() *Refusal {
	if g.marked == nil { // only an interface can hold a stream, so there was nothing to note
		g.mark()
	}
	if cause := g.marked.Check(); cause != nil {
		return &Refusal{Detail: cause.Error()}
	}
	return nil
}

// argument returns what an attempt is to get.
func (g *guard[A]) argument(retry bool) (A, error) {
	if !retry {
		return g.given, nil
	}
	again, err := g.marked.Again()
	if err != nil {
		return g.given, err
	}
	return valuesIn[A](again), nil
}

// unsettled returns the error for a retry that succeeded, but whose effect on its
// arguments did not reach the caller. It returns nil if cause is nil.
func unsettled(cause error) error {
	if cause == nil {
		return nil
	}
	return Permanent(fmt.Errorf("retry: the call was applied, but %w", cause))
}

// twoArgs is two arguments as one.
type twoArgs[A, B any] struct {
	A A
	B B
}

// packing returns f as a function of one argument.
func packing[A, B, T any](f func(context.Context, A, B) (T, error)) func(context.Context, twoArgs[A, B]) (T, error) {
	return func(ctx context.Context, in twoArgs[A, B]) (T, error) { return f(ctx, in.A, in.B) }
}

// valueOf keeps a's declared type, where reflect.ValueOf would give the dynamic one.
func valueOf[A any](a A) reflect.Value { return reflect.ValueOf(&a).Elem() }

func valueIn[A any](v reflect.Value) A {
	a, _ := reflect.TypeAssert[A](v) // a nil interface fails, and gives nil
	return a
}

// valuesOf returns the arguments or the results that v stands for.
func valuesOf[V any](v V) []reflect.Value {
	if values, ok := any(v).(reflected); ok {
		return slices.Clone(values)
	}
	return []reflect.Value{valueOf(v)}
}

// valuesIn undoes valuesOf.
func valuesIn[V any](values []reflect.Value) V {
	if v, ok := any(reflected(values)).(V); ok && reflect.TypeFor[V]() == reflect.TypeFor[reflected]() {
		return v
	}
	return valueIn[V](values[0])
}
