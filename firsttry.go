package retry

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/hook"
	"github.com/robustretry/retry/internal/replay"
	"github.com/robustretry/retry/internal/stream"
)

// This file is the shortcut for a first try. Most calls succeed at once with nobody
// watching, so a decorator makes that attempt itself and begins a Call only if it fails.
//
// There is one function for each shape, because adapting one shape to another would add a
// call, and that is the whole difference from a loop written by hand. They are not inlined,
// because the compiler inlines nothing into the closure of a function that was inlined itself.
// They enter the loop directly, since one more frame would double a waiting call's stack.

// needsCall reports whether even a first attempt needs a Call around it.
func (p *Policy) needsCall() bool { return p.alwaysNeedsCall() || p.Pacer.pacing() }

func (p *Policy) alwaysNeedsCall() bool { return p.Observer != nil || p.AttemptTimeout > 0 }

// takesShortcut reports whether a first attempt needs nothing at all but the function's
// call, for as long as no pacer is pacing.
func (r *retrier) takesShortcut() bool {
	return !r.alwaysNeedsCall() && !r.timed() && r.arguments != replay.Marking
}

// run makes a call of any shape.
func run[T any](ctx context.Context, r *retrier, f Func[T]) (v T, err error) {
	if err := ctx.Err(); err != nil {
		return v, err
	}
	if r.needsCall() {
		return runCall(ctx, r, f)
	}
	began := r.now()
	v, err = f(ctx)
	if err != nil {
		return retryAfter(ctx, r, began, f, v, err)
	}
	r.Budget.Deposit()
	return v, nil
}

func runVoid(ctx context.Context, r *retrier, f func(context.Context) error) error {
	if hook.In(ctx) {
		return runTestedVoid(ctx, r, f)
	}
	_, err := run(ctx, r, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
	return err
}

// runCall makes a call without the shortcut.
func runCall[T any](ctx context.Context, r *retrier, f Func[T]) (v T, err error) {
	var c Call
	r.begin(ctx, &c)
	if r.AttemptTimeout > 0 {
		defer c.Release()
	}
	return loop(&c, f, v, nil)
}

// retryAfter sees a call to its end, after its first attempt has failed in the shortcut.
func retryAfter[T any](ctx context.Context, r *retrier, began time.Duration, f Func[T], v T, err error) (T, error) {
	c := r.afterFirstTry(ctx)
	c.began = began
	v, err = loop(c, f, v, err)
	c.recycle()
	return v, err
}

// A goroutine starts with a stack of 2 KiB, and a Call on it would double that for as long
// as the call waits. So the Call of a failed first try comes from here.
var calls = sync.Pool{New: func() any { return new(Call) }}

func (r *retrier) afterFirstTry(ctx context.Context) *Call {
	c := calls.Get().(*Call)
	r.begin(ctx, c)
	c.state = attempting
	return c
}

func (c *Call) recycle() {
	*c = Call{} // its timer too: one that left a synctest bubble would crash the program
	calls.Put(c)
}

//go:noinline
func shortcut0[T any](r *retrier, f func(context.Context) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (v T, err error) {
		if hook.In(ctx) {
			return runTested(ctx, r, f)
		}
		if err := ctx.Err(); err != nil {
			return v, err
		}
		if r.Pacer.pacing() {
			return runCall(ctx, r, f)
		}
		v, err = f(ctx)
		if err == nil {
			r.Budget.Deposit()
			return v, nil
		}
		c := r.afterFirstTry(ctx)
		v, err = loop(c, f, v, err)
		c.recycle()
		return v, err
	}
}

//go:noinline
func shortcut1[A, T any](r *retrier, f func(context.Context, A) (T, error)) func(context.Context, A) (T, error) {
	return func(ctx context.Context, a A) (v T, err error) {
		if hook.In(ctx) {
			return runTestedWith(ctx, r, f, a)
		}
		if err := ctx.Err(); err != nil {
			return v, err
		}
		if r.Pacer.pacing() {
			return runWith(ctx, r, f, a)
		}
		v, err = f(ctx, a)
		switch {
		case err == nil:
			r.Budget.Deposit()
			return v, nil
		case r.arguments != replay.None:
			return retryWithAfter(ctx, r, f, a, v, err)
		}
		c := r.afterFirstTry(ctx)
		v, err = loop(c, func(ctx context.Context) (T, error) { return f(ctx, a) }, v, err)
		c.recycle()
		return v, err
	}
}

//go:noinline
func shortcut2[A, B, T any](r *retrier, f func(context.Context, A, B) (T, error)) func(context.Context, A, B) (T, error) {
	packed := packing(f)
	return func(ctx context.Context, a A, b B) (v T, err error) {
		if hook.In(ctx) {
			return runTestedWith(ctx, r, packed, twoArgs[A, B]{a, b})
		}
		if err := ctx.Err(); err != nil {
			return v, err
		}
		if r.Pacer.pacing() {
			return runWith(ctx, r, packed, twoArgs[A, B]{a, b})
		}
		v, err = f(ctx, a, b)
		if err != nil {
			return retryWithAfter(ctx, r, packed, twoArgs[A, B]{a, b}, v, err)
		}
		r.Budget.Deposit()
		return v, nil
	}
}

// retryWithAfter is retryAfter for a function with an argument.
func retryWithAfter[A, T any](ctx context.Context, r *retrier, f func(context.Context, A) (T, error), a A, v T, err error) (T, error) {
	if r.arguments == replay.None {
		return retryAfter(ctx, r, 0, func(ctx context.Context) (T, error) { return f(ctx, a) }, v, err)
	}
	var c Call
	r.begin(ctx, &c)
	c.state = attempting
	g := guard[A]{given: a}
	return loopWith(&c, &g, nil, f, v, err)
}

// runWith is run for a function with an argument.
func runWith[A, T any](ctx context.Context, r *retrier, f func(context.Context, A) (T, error), a A) (v T, err error) {
	if hook.In(ctx) {
		return runTestedWith(ctx, r, f, a)
	}
	if r.arguments == replay.None {
		return run(ctx, r, func(ctx context.Context) (T, error) { return f(ctx, a) })
	}
	if err := ctx.Err(); err != nil {
		return v, err
	}
	return runGuarded(ctx, r, f, a)
}

// runGuarded is runCall for a function whose argument may hold a stream.
func runGuarded[A, T any](ctx context.Context, r *retrier, f func(context.Context, A) (T, error), a A) (v T, err error) {
	var c Call
	r.begin(ctx, &c)
	g := guard[A]{given: a}
	if r.arguments == replay.Marking {
		g.mark()
	}
	return loopWith(&c, &g, nil, f, v, nil)
}

// do is Do. own is the user's function, which gives the call its name.
func do[T, F any](ctx context.Context, p *Policy, own F, f Func[T]) (v T, err error) {
	if err := p.validate(); err != nil {
		return v, err
	}
	if err := ctx.Err(); err != nil {
		return v, err
	}
	if hook.In(ctx) {
		return doTested(ctx, p, funcname.Entry(own), f)
	}
	var began time.Duration
	if !p.needsCall() {
		began = p.now()
		v, err = f(ctx)
		if err == nil {
			p.Budget.Deposit()
			return v, nil
		}
	}
	return doCall(ctx, p, funcname.Entry(own), began, f, v, err)
}

// doCall is the rest of do. If the first attempt has been made, v and err are its outcome.
func doCall[T any](ctx context.Context, p *Policy, entry uintptr, began time.Duration, f Func[T], v T, err error) (T, error) {
	// A Call points to its policy, which would move p to the heap on every call.
	r := retriers.Get().(*retrier)
	defer func() { *r = retrier{}; retriers.Put(r) }()
	r.Policy, r.entry = *p, entry
	if err != nil {
		return retryAfter(ctx, r, began, f, v, err)
	}
	if p.AttemptTimeout > 0 {
		r.results = stream.LifetimeOf(reflect.TypeFor[T]())
	}
	return runCall(ctx, r, f)
}

var retriers = sync.Pool{New: func() any { return new(retrier) }}
