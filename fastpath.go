package retry

import "context"

// This file is the fast path. With no timeout, time limit or observer, a decorator
// makes the first attempt itself. That saves the calls of run and of a closure, which
// are the whole difference from a loop written by hand. There is one function for
// each shape, because adapting one shape to another would put a call back. Keep them
// in step with run.
//
// They are not inlined, because the compiler inlines nothing into the closure of a
// function that was inlined itself.

// fast reports whether a first attempt needs nothing but the function's call.
func (r *retrier) fast() bool { return !r.timed() && r.AttemptTimeout == 0 }

//go:noinline
func fast0[T any](r *retrier, f func(context.Context) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (v T, err error) {
		if err := ctx.Err(); err != nil {
			return v, err
		}
		v, err = f(ctx)
		if err != nil {
			return finish(ctx, r, f, 0, v, err)
		}
		r.Budget.Deposit()
		return v, nil
	}
}

//go:noinline
func fast1[A, T any](r *retrier, f func(context.Context, A) (T, error)) func(context.Context, A) (T, error) {
	return func(ctx context.Context, a A) (v T, err error) {
		if err := ctx.Err(); err != nil {
			return v, err
		}
		v, err = f(ctx, a)
		if err != nil {
			return finish(ctx, r, func(ctx context.Context) (T, error) { return f(ctx, a) }, 0, v, err)
		}
		r.Budget.Deposit()
		return v, nil
	}
}

//go:noinline
func fast2[A, B, T any](r *retrier, f func(context.Context, A, B) (T, error)) func(context.Context, A, B) (T, error) {
	return func(ctx context.Context, a A, b B) (v T, err error) {
		if err := ctx.Err(); err != nil {
			return v, err
		}
		v, err = f(ctx, a, b)
		if err != nil {
			return finish(ctx, r, func(ctx context.Context) (T, error) { return f(ctx, a, b) }, 0, v, err)
		}
		r.Budget.Deposit()
		return v, nil
	}
}
