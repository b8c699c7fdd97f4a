package retry

import (
	"context"
	"time"

	"github.com/robustretry/retry/internal/errtree"
)

// run makes a call's first attempt. A success that nobody observes ends there,
// and everything else is left to loop.
func run[T any](ctx context.Context, r *retrier, f Func[T]) (v T, err error) {
	if err = ctx.Err(); err != nil {
		return v, err
	}
	var began time.Duration
	if r.timed() {
		began = clock()
	}
	if r.AttemptTimeout > 0 {
		v, err = withTimeout(ctx, r.AttemptTimeout, f)
	} else {
		v, err = f(ctx)
	}
	if err != nil || r.Observer != nil {
		return loop(ctx, r, f, began, v, err)
	}
	r.Budget.Deposit()
	return v, nil
}

func runVoid(ctx context.Context, r *retrier, f func(context.Context) error) error {
	_, err := run(ctx, r, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
	return err
}

// loop takes the outcome of the first attempt, and retries until one succeeds
// or the policy says stop.
func loop[T any](ctx context.Context, r *retrier, f Func[T], began time.Duration, v T, err error) (T, error) {
	c := call{Failure: Failure{Attempt: 1}, began: began}
	for err != nil {
		if stop := c.failed(ctx, r, err); stop != nil {
			return v, stop
		}
		c.report(ctx, r, EventRetry, err)
		if c.LastWait > 0 {
			c.sleep(ctx)
		}
		if ctx.Err() != nil {
			return v, c.giveUp(ctx, r, whyEnded(ctx))
		}
		if ctx := c.advance(ctx, r); r.AttemptTimeout > 0 {
			v, err = withTimeout(ctx, r.AttemptTimeout, f)
		} else {
			v, err = f(ctx)
		}
	}
	r.Budget.Deposit()
	c.report(ctx, r, EventSuccess, nil)
	return v, nil
}

func withTimeout[T any](ctx context.Context, d time.Duration, f Func[T]) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	return f(ctx)
}

var epoch = time.Now()

// clock returns the time since epoch. That is one monotonic read where time.Now
// is two reads, and a third of its size on the stack of a waiting call.
func clock() time.Duration { return time.Since(epoch) }

// timed reports whether the policy ever asks how long a call has taken.
func (r *retrier) timed() bool { return r.MaxElapsed > 0 || r.ResetAfter > 0 || r.Observer != nil }

// A call is the state of one call's loop. It does not point to its retrier,
// because that would move Do's to the heap.
type call struct {
	Failure // the latest, with the latest attempt's number and the latest wait

	began     time.Duration // by clock; zero unless the policy is timed
	startedAt time.Duration // when the latest attempt started, after began
	resetAt   time.Duration // when ResetAfter last applied, after began

	timer    *time.Timer
	contexts []retryContext // not yet used
}

// failed takes in an attempt's error. It returns the error that ends the call,
// or else sets c.LastWait and returns nil.
func (c *call) failed(ctx context.Context, r *retrier, err error) (stop error) {
	if r.timed() {
		now := clock() - c.began
		if r.ResetAfter > 0 && now-c.startedAt >= r.ResetAfter {
			c.Attempt, c.LastWait, c.resetAt = 1, 0, now
		}
		c.Elapsed = now - c.resetAt
	}
	if c.Err == nil || c.Remaining != 0 { // a context with no deadline is asked only once
		if deadline, ok := ctx.Deadline(); ok {
			c.Remaining = orDefault(time.Until(deadline), -1) // zero would mean none
		}
	}

	ended := ctx.Err()
	if ended != nil {
		// Such an error says nothing new, so the failure before it is kept.
		if errtree.Identical(err, ended) || errtree.Identical(err, context.Cause(ctx)) {
			if c.Attempt == 1 {
				c.report(ctx, r, EventFailure, err)
				return err
			}
			return c.giveUp(ctx, r, whyEnded(ctx))
		}
		ended = whyEnded(ctx)
	}

	c.Err = err
	switch c.LastWait, stop = r.decide(&c.Failure, ended); stop {
	case nil:
		return nil
	case errNotRetried:
		c.report(ctx, r, EventFailure, err)
		return err
	default:
		return c.giveUp(ctx, r, stop)
	}
}

func (c *call) giveUp(ctx context.Context, r *retrier, reason error) error {
	err := &Error{Name: r.name(), Attempts: c.Attempt, Reason: reason, Err: c.Err}
	c.report(ctx, r, EventGiveUp, err)
	return err
}

// sleep returns after c.LastWait, or as soon as ctx is done.
func (c *call) sleep(ctx context.Context) {
	if c.timer == nil {
		c.timer = time.NewTimer(c.LastWait)
	} else {
		c.timer.Reset(c.LastWait)
	}
	select {
	case <-c.timer.C:
	case <-ctx.Done():
		c.timer.Stop()
	}
}

// advance moves on to the next attempt, and returns its context.
func (c *call) advance(ctx context.Context, r *retrier) context.Context {
	if r.ResetAfter > 0 {
		c.startedAt = clock() - c.began
	}
	if len(c.contexts) == 0 {
		c.contexts = make([]retryContext, defaultAttempts-1) // one allocation serves most calls
	}
	next := &c.contexts[0]
	next.Context, next.retries, c.contexts = ctx, c.Attempt, c.contexts[1:]
	c.Attempt = min(c.Attempt, Unlimited-1) + 1
	return next
}

// Retries returns the number of retries that led to the attempt that ctx
// belongs to, those of enclosing calls included. It is 0 on a first try and
// outside any call. [Policy.ResetAfter] restarts the count, from 1.
func Retries(ctx context.Context) int {
	c, ok := ctx.Value(retriesKey{}).(*retryContext)
	if !ok {
		return 0
	}
	enclosing := Retries(c.Context)
	return enclosing + min(c.retries, Unlimited-enclosing)
}

type retriesKey struct{}

// A retryContext is the context of one retry. It is never changed or reused,
// because f may keep it. Unlike context.WithValue it does not box the count.
type retryContext struct {
	context.Context
	retries int
}

func (c *retryContext) Value(key any) any {
	if key == (retriesKey{}) {
		return c
	}
	return c.Context.Value(key)
}
