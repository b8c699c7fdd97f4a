package retry

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/logtext"
	"github.com/robustretry/retry/internal/replay"
)

// runWith is run for a function whose argument may hold a stream. Each retry gets what
// the first attempt got, or else there is no retry.
func runWith[A, T any](ctx context.Context, r *retrier, f func(context.Context, A) (T, error), a A) (T, error) {
	g := guard[A, T]{r: r, f: f, a: a}
	if r.arguments == replay.Marking {
		g.marked = replay.Mark(valuesOf(a))
	}
	v, err := run(ctx, r, g.attempt)
	if g.marked != nil && (err != nil || !outlives(r, v)) {
		g.marked.Close()
	}
	return v, err
}

// A guard stands between the loop and a function whose argument may hold a stream.
type guard[A, T any] struct {
	r      *retrier
	f      func(context.Context, A) (T, error)
	a      A
	marked *replay.Argument

	v   T // from the attempt before
	err error
}

func (g *guard[A, T]) attempt(ctx context.Context) (T, error) {
	a := g.a
	if g.err != nil {
		again, cause := g.marked.Again()
		if cause != nil { // something happened to it during the wait
			return g.v, g.r.usedUp(ctx, g.err, cause)
		}
		a = valuesIn[A](again)
	}
	g.v, g.err = g.f(ctx, a)
	switch {
	case g.err == nil && g.marked == nil:
		return g.v, nil
	case g.err == nil:
		return g.v, unsettled(g.marked.Settle())
	case g.marked == nil:
		g.marked = replay.Mark(valuesOf(g.a))
	}
	if cause := g.marked.Check(); cause != nil && !errtree.Is(g.err, context.Canceled) && g.r.wouldRetry(g.err) {
		return g.v, g.r.usedUp(ctx, g.err, cause)
	}
	return g.v, g.err
}

// unsettled returns the error for a retry that succeeded, but whose effect on its
// arguments did not reach the caller. It returns nil if cause is nil.
func unsettled(cause error) error {
	if cause == nil {
		return nil
	}
	return Permanent(fmt.Errorf("retry: the call was applied, but %w", cause))
}

// wouldRetry reports whether err is of a kind that p retries.
func (p *Policy) wouldRetry(err error) bool {
	m := marksIn(err)
	return p.maxAttempts() > 1 && !m.permanent && !saysStop(err, &m) && (p.RetryIf == nil || p.RetryIf(err))
}

// usedUp makes err permanent because an argument cannot be had again, and says so.
func (r *retrier) usedUp(ctx context.Context, err, cause error) error {
	r.logger().LogAttrs(ctx, slog.LevelWarn, "not retrying", slog.String("name", r.name()),
		slog.String("reason", cause.Error()), logtext.Error(err), slog.String("error_type", errorType(err)))
	return Permanent(err)
}

// twoArgs is two arguments as one.
type twoArgs[A, B any] struct {
	A A
	B B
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
		return values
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
