package retry

import (
	"context"
	"time"
)

// run makes a call's first attempt, and leaves the rest to loop.
func run[T any](ctx context.Context, r *retrier, f func(context.Context) (T, error)) (v T, err error) {
	if err = ctx.Err(); err != nil {
		return v, err
	}
	began := untimed
	if r.timed() {
		began = time.Now()
	}
	v, err = attempt(ctx, r.AttemptTimeout, f)
	return loop(ctx, r, f, began, v, err)
}

func runVoid(ctx context.Context, r *retrier, f func(context.Context) error) error {
	_, err := run(ctx, r, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
	return err
}

// loop takes the outcome of the first attempt, and retries until one succeeds
// or the policy says stop.
func loop[T any](ctx context.Context, r *retrier, f func(context.Context) (T, error), began time.Time, v T, err error) (T, error) {
	c := call{began: began, attempt: 1}
	for err != nil {
		if stop := c.failed(ctx, r, err); stop != nil {
			return v, stop
		}
		c.report(ctx, r, EventRetry, err)
		if c.sleep(ctx); ctx.Err() != nil {
			return v, c.giveUp(ctx, r, whyEnded(ctx))
		}
		v, err = attempt(c.advance(ctx, r), r.AttemptTimeout, f)
	}
	r.Budget.Deposit()
	c.report(ctx, r, EventSuccess, nil)
	return v, nil
}

func attempt[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return f(ctx)
}

// untimed is the start of a call whose policy never asks how long it has taken.
var untimed time.Time

func (r *retrier) timed() bool { return r.MaxElapsed > 0 || r.ResetAfter > 0 || r.Observer != nil }

// A call is the state of one call's loop. It does not point to its retrier,
// because that would move Do's to the heap.
type call struct {
	attempt int           // the latest, from 1
	failure error         // the latest
	wait    time.Duration // the latest
	timer   *time.Timer

	began     time.Time
	startedAt time.Duration // when the latest attempt started, after began
	resetAt   time.Duration // when ResetAfter last applied, after began
}

// failed takes in an attempt's error. It returns the error that ends the call,
// or else sets c.wait and returns nil.
func (c *call) failed(ctx context.Context, r *retrier, err error) (stop error) {
	now := c.elapsed(r)
	if r.ResetAfter > 0 && now-c.startedAt >= r.ResetAfter {
		c.attempt, c.wait, c.resetAt = 1, 0, now
	}

	ended := ctx.Err()
	if ended != nil {
		// Such an error says nothing new, so the failure before it is kept.
		if identical(err, ended) || identical(err, context.Cause(ctx)) {
			if c.attempt == 1 {
				c.report(ctx, r, EventFailure, err)
				return err
			}
			return c.giveUp(ctx, r, whyEnded(ctx))
		}
		ended = whyEnded(ctx)
	}

	c.failure = err
	f := Failure{Err: err, Attempt: c.attempt, Elapsed: now - c.resetAt, Remaining: remaining(ctx), LastWait: c.wait}
	switch wait, reason := r.decide(&f, ended); reason {
	case nil:
		c.wait = wait
		return nil
	case errNotRetried:
		c.report(ctx, r, EventFailure, err)
		return err
	default:
		return c.giveUp(ctx, r, reason)
	}
}

func (c *call) giveUp(ctx context.Context, r *retrier, reason error) error {
	err := &Error{Name: r.name(), Attempts: c.attempt, Reason: reason, Err: c.failure}
	c.report(ctx, r, EventGiveUp, err)
	return err
}

// sleep returns after c.wait, or as soon as ctx is done.
func (c *call) sleep(ctx context.Context) {
	switch {
	case c.wait == 0:
		return
	case c.timer == nil:
		c.timer = time.NewTimer(c.wait)
	default:
		c.timer.Reset(c.wait)
	}
	select {
	case <-c.timer.C:
	case <-ctx.Done():
		c.timer.Stop()
	}
}

// advance moves on to the next attempt, and returns its context.
func (c *call) advance(ctx context.Context, r *retrier) context.Context {
	retries := c.attempt
	c.attempt = min(c.attempt, Unlimited-1) + 1
	if r.ResetAfter > 0 {
		c.startedAt = c.elapsed(r)
	}
	return &retryContext{ctx, retries}
}

func (c *call) elapsed(r *retrier) time.Duration {
	if !r.timed() {
		return 0
	}
	return time.Since(c.began)
}

// remaining returns Failure.Remaining for ctx.
func remaining(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return 0
	}
	if d := time.Until(deadline); d != 0 {
		return d
	}
	return -1 // zero would mean no deadline
}
