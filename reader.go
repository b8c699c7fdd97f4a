package retry

import (
	"context"
	"log/slog"
	"reflect"
	"slices"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/replay"
)

// readerPlans returns where each of the types holds readers, or nil if none does.
func readerPlans(plan func(reflect.Type) *replay.Plan, types ...reflect.Type) []*replay.Plan {
	plans := make([]*replay.Plan, len(types))
	for i, t := range types {
		plans[i] = plan(t)
	}
	if !slices.ContainsFunc(plans, func(p *replay.Plan) bool { return p != nil }) {
		return nil
	}
	return plans
}

// runWithReaders is run for a function with readers among its arguments. It gives
// each retry those readers whole, or else makes no retry.
func runWithReaders[T any](ctx context.Context, r *retrier, plans []*replay.Plan, args []reflect.Value, f func(context.Context, []reflect.Value) (T, error)) (T, error) {
	marked := make([]replay.Argument, len(args))
	for i, arg := range args {
		marked[i] = plans[i].Mark(arg)
	}
	var v T
	var err error // of the attempt before
	return run(ctx, r, func(ctx context.Context) (T, error) {
		if err != nil {
			args = slices.Clone(args)
			for i := range marked {
				var cause error
				args[i], cause = marked[i].Again()
				if cause != nil { // the reader was closed during the wait
					return v, r.usedUp(ctx, err, cause)
				}
			}
		}
		v, err = f(ctx, args)
		for i := range marked {
			marked[i].CopyBack()
		}
		for i := 0; err != nil && i < len(marked); i++ {
			if cause := marked[i].Check(); cause != nil && !errtree.Is(err, context.Canceled) && r.wouldRetry(err) {
				return v, r.usedUp(ctx, err, cause)
			}
		}
		return v, err
	})
}

// wouldRetry reports whether err is of a kind that p retries.
func (p *Policy) wouldRetry(err error) bool {
	m := marksIn(err)
	return p.maxAttempts() > 1 && !m.permanent && !saysStop(err, &m) && (p.RetryIf == nil || p.RetryIf(err))
}

// usedUp makes err permanent because a reader cannot be had again, and says so.
func (r *retrier) usedUp(ctx context.Context, err, cause error) error {
	r.logger().LogAttrs(ctx, slog.LevelWarn, "not retrying", slog.String("name", r.name()),
		slog.String("reason", "a reader among the arguments cannot be read again: "+cause.Error()),
		slog.Any("error", err), slog.String("error_type", errorType(err)))
	return Permanent(err)
}

// withReaders1 is Wrap1 for a function whose argument holds a reader.
func withReaders1[A, T any](r *retrier, plans []*replay.Plan, f func(context.Context, A) (T, error)) func(context.Context, A) (T, error) {
	return func(ctx context.Context, a A) (T, error) {
		return runWithReaders(ctx, r, plans, []reflect.Value{valueOf(a)}, func(ctx context.Context, args []reflect.Value) (T, error) {
			return f(ctx, valueIn[A](args[0]))
		})
	}
}

// withReaders2 is Wrap2 for a function whose arguments hold a reader.
func withReaders2[A, B, T any](r *retrier, plans []*replay.Plan, f func(context.Context, A, B) (T, error)) func(context.Context, A, B) (T, error) {
	return func(ctx context.Context, a A, b B) (T, error) {
		return runWithReaders(ctx, r, plans, []reflect.Value{valueOf(a), valueOf(b)}, func(ctx context.Context, args []reflect.Value) (T, error) {
			return f(ctx, valueIn[A](args[0]), valueIn[B](args[1]))
		})
	}
}

// valueOf keeps a's declared type, where reflect.ValueOf would give the dynamic one.
func valueOf[A any](a A) reflect.Value { return reflect.ValueOf(&a).Elem() }

func valueIn[A any](v reflect.Value) A {
	a, _ := reflect.TypeAssert[A](v) // a nil interface fails, and gives nil
	return a
}
