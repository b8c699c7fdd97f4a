package retry

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/robustretry/retry/internal/health"
	"github.com/robustretry/retry/internal/hook"
	"github.com/robustretry/retry/internal/replay"
	"github.com/robustretry/retry/internal/stream"
)

// This file is what a call does differently under package retrytest. Its functions are not
// inlined, so that they add nothing to the frames of any other call.

// Fault lets package retrytest put a fault into an adapter's request, which it knows by
// name. Call it once before each request. It returns nil, at the cost of one comparison, unless
// a test has a fault for this one. Then call inject in place of sending the request:
//
//	if inject := call.Fault("publish"); inject != nil {
//		left, err = inject(ctx, func(ctx context.Context) { _ = send(ctx) })
//	}
//
// inject calls send at once, or never, or after the call has ended. So send must drop its
// reply, and use nothing that the caller may change. err is never nil. left reports whether
// the request may have arrived, as far as a real caller could tell.
//
// An adapter that never calls Fault works under retrytest too, and gets no faults.
func (c *Call) Fault(name string) (inject func(ctx context.Context, send func(context.Context)) (left bool, err error)) {
	if c.probe == nil {
		return nil
	}
	return injector(c.probe, name)
}

//go:noinline
func injector(probe hook.Probe, name string) func(context.Context, func(context.Context)) (bool, error) {
	fault := probe.Visit(hook.Request, name)
	if fault == nil {
		return nil
	}
	return func(ctx context.Context, send func(context.Context)) (bool, error) {
		return fault.Left, fault.Inject(ctx, send)
	}
}

// unlimitedInTests ends a call that would otherwise spin for ever, since its waits take no time.
const unlimitedInTests = 1000

// attach gives a call that is starting its probe, and a policy that reports to that.
//
//go:noinline
func (c *Call) attach() {
	outer := hook.From(c.ctx)
	if outer == nil { // the run has just ended
		return
	}
	p, limit, observer := *c.p, c.p.maxAttempts(), c.p.Observer
	probe := outer.Begin(limit == Unlimited)
	if limit == Unlimited {
		p.MaxAttempts = unlimitedInTests
	}
	p.Pacer = nil // its turns go by the real clock
	if probe.Isolated() {
		p.Budget = nil
		if p.Logger == nil { // the faults are the test's own, and it reports those that matter
			p.Logger = slog.New(slog.DiscardHandler)
		}
	}
	p.Observer = func(ctx context.Context, e Event) {
		probe.Ended(e.Name, e.Reason)
		if observer != nil {
			e.MaxAttempts, e.Elapsed = limit, e.Elapsed+probe.Skipped()
			observer(ctx, e)
		}
	}
	c.probe = &hook.Context{Context: c.ctx, Probe: probe}
	c.ctx, c.p = c.probe, &p
}

//go:noinline
func (c *Call) tellProbe() { c.probe.Attempt(c.name(), c.err) }

//go:noinline
func (c *Call) skipWait() bool { return c.probe.Skip(c.lastWait) }

// skipped returns the time that the call would have spent waiting, but for a test.
func (c *Call) skipped() time.Duration {
	if c.probe == nil {
		return 0
	}
	return c.probe.Skipped()
}

// point returns f as a place where faults go in.
//
//go:noinline
func point[A, T any](name string, f func(context.Context, A) (T, error)) func(context.Context, A) (T, error) {
	return func(ctx context.Context, a A) (zero T, _ error) {
		kind := hook.Function
		if slices.ContainsFunc(valuesOf(a), replay.HoldsStream) { // a late call would find it used up
			kind = hook.Borrowed
		}
		if fault := hook.Visit(ctx, kind, name); fault != nil {
			return zero, fault.Inject(ctx, func(ctx context.Context) { _, _ = f(ctx, a) })
		}
		return f(ctx, a)
	}
}

// runTested is run under a test.
//
//go:noinline
func runTested[T any](ctx context.Context, r *retrier, f Func[T]) (T, error) {
	return runTestedWith(ctx, r, func(ctx context.Context, _ struct{}) (T, error) { return f(ctx) }, struct{}{})
}

//go:noinline
func runTestedVoid(ctx context.Context, r *retrier, f func(context.Context) error) error {
	return errOf(runTested(ctx, r, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) }))
}

// runTestedWith is runWith under a test.
//
//go:noinline
func runTestedWith[A, T any](ctx context.Context, r *retrier, f func(context.Context, A) (T, error), a A) (v T, _ error) {
	if err := ctx.Err(); err != nil {
		return v, err
	}
	f = point(r.Name, f)
	if r.arguments == replay.None {
		return runCall(ctx, r, func(ctx context.Context) (T, error) { return f(ctx, a) })
	}
	return runGuarded(ctx, r, f, a)
}

// doTested is do under a test. It must not keep f for a late request, or the compiler
// would move the closure of every Do to the heap.
//
//go:noinline
func doTested[T any](ctx context.Context, p *Policy, entry uintptr, f Func[T]) (T, error) {
	r := &retrier{Policy: *p, entry: entry, results: stream.LifetimeOf(reflect.TypeFor[T]())}
	return runCall(ctx, r, func(ctx context.Context) (zero T, _ error) {
		if fault := hook.Visit(ctx, hook.Borrowed, ""); fault != nil {
			return zero, fault.InjectNow(ctx, func(ctx context.Context) { _, _ = f(ctx) })
		}
		return f(ctx)
	})
}

// routeTested is runRoute under a test.
//
//go:noinline
func routeTested[A, T any](ctx context.Context, r *retrier, set *standbys, fs []func(context.Context, A) (T, error), a A) (v T, _ error) {
	if probe := hook.From(ctx); probe != nil && probe.Isolated() { // or one run's outage would rest a function in the next
		fresh := &standbys{Set: health.NewSet(len(fs), r.baseDelay(), r.maxDelay(), r.maxRetryAfter()), names: set.names}
		set = probe.Own(set, fresh).(*standbys)
	}
	var points []func(context.Context, A) (T, error)
	for i, f := range fs {
		points = append(points, point(set.names[i], f))
	}
	return runRoute(ctx, r, set, points, a, v, nil)
}

// readerPoint is point for WrapReader.
//
//go:noinline
func readerPoint(open func(context.Context, int64) (io.ReadCloser, error)) func(context.Context, int64) (io.ReadCloser, error) {
	return func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		fault := hook.Visit(ctx, hook.Stream, "")
		if fault != nil && !fault.Runs {
			return nil, fault.Err
		}
		body, err := open(ctx, offset)
		switch {
		case fault == nil:
			return body, err
		case err != nil || body == nil:
			return nil, fault.Err
		}
		return fault.Cut(body), nil
	}
}

// seqPoint is point for WrapSeq.
//
//go:noinline
func seqPoint[C, T any](open func(context.Context, C) iter.Seq2[T, error]) func(context.Context, C) iter.Seq2[T, error] {
	return func(ctx context.Context, from C) iter.Seq2[T, error] {
		fault := hook.Visit(ctx, hook.Stream, "")
		if fault == nil {
			return open(ctx, from)
		}
		return func(yield func(T, error) bool) {
			if fault.Runs {
				for item, err := range open(ctx, from) {
					if err == nil && !yield(item, nil) {
						return
					}
					break
				}
			}
			var zero T
			yield(zero, fault.Err)
		}
	}
}
