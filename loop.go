package retry

import (
	"context"
	"time"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
)

// loop takes the outcome of a call's first attempt, and retries until an attempt
// succeeds or the policy says stop.
func loop[T any](ctx context.Context, r *retrier, f Func[T], began time.Duration, v T, err error) (T, error) {
	c := call{Failure: Failure{Attempt: 1}, began: began}
	for err != nil {
		reason := c.decide(ctx, r, err)
		if reason == nil {
			c.report(ctx, r, EventRetry, err)
			reason = c.wait(ctx, r)
		}
		if reason != nil {
			return v, c.stop(ctx, r, reason, err)
		}
		v, err = attempt(c.advance(ctx, r), r, f)
	}
	c.succeed(ctx, r)
	return v, nil
}

// run makes a call. Most calls succeed at once with nobody watching, so run makes
// the first attempt itself and spares them the loop's state.
func run[T any](ctx context.Context, r *retrier, f Func[T]) (v T, err error) {
	if err := ctx.Err(); err != nil {
		return v, err
	}
	var began time.Duration
	if r.timed() {
		began = clock()
	}
	if r.AttemptTimeout > 0 {
		v, err = attempt(ctx, r, f)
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

// attempt calls f once, within the AttemptTimeout if there is one.
func attempt[T any](ctx context.Context, r *retrier, f Func[T]) (T, error) {
	if r.AttemptTimeout == 0 {
		return f(ctx)
	}
	timed, cancel := context.WithTimeout(ctx, r.AttemptTimeout)
	defer cancel()
	v, err := f(timed)
	if err != nil {
		err = nameTimeout(ctx, timed, err)
	}
	return v, err
}

var epoch = time.Now()

// clock returns the time since epoch. It reads one clock where time.Now reads
// two, and its result takes less room on the stack of a waiting call.
func clock() time.Duration { return time.Since(epoch) }

// timed reports whether the policy ever asks how long a call has taken.
func (r *retrier) timed() bool { return r.MaxElapsed > 0 || r.ResetAfter > 0 || r.Observer != nil }

// A call is the state of one call's loop. It does not point to its retrier,
// because that would move the retrier of Do to the heap.
type call struct {
	Failure // the latest failure, attempt number and wait

	began     time.Duration // by clock; zero unless the policy is timed
	startedAt time.Duration // when the latest attempt started, after began
	resetAt   time.Duration // when the count last restarted, after began

	retried  bool
	timer    *time.Timer
	contexts []retryContext // for the next few retries
}

// decide takes in an attempt's error. It returns the reason to stop, or else
// sets c.LastWait and returns nil.
func (c *call) decide(ctx context.Context, r *retrier, err error) (reason error) {
	if r.ResetAfter > 0 {
		now := clock() - c.began
		if now-c.startedAt >= r.ResetAfter {
			c.Attempt, c.LastWait, c.resetAt = 1, 0, now
		}
	}
	ended := ctx.Err()
	if ended != nil {
		if errtree.Identical(err, ended) || errtree.Identical(err, context.Cause(ctx)) {
			return c.interrupted(ctx)
		}
		ended = whyEnded(ctx)
	}
	c.readLimits(ctx, r)
	c.Err = err
	c.LastWait, reason = r.decide(&c.Failure, ended)
	return reason
}

// interrupted returns the reason to stop after an attempt that only repeated its
// context's error. That error says nothing new, so any failure before it is kept.
func (c *call) interrupted(ctx context.Context) error {
	if c.Attempt == 1 {
		return errNotRetried
	}
	return whyEnded(ctx)
}

// readLimits brings c.Elapsed and c.Remaining up to date. It reads the clock only
// for a limit that is set.
func (c *call) readLimits(ctx context.Context, r *retrier) {
	if r.MaxElapsed > 0 {
		c.Elapsed = clock() - c.began - c.resetAt
	}
	if c.Err != nil && c.Remaining == 0 {
		return // the context was asked before, and has no deadline
	}
	if deadline, ok := ctx.Deadline(); ok {
		c.Remaining = orDefault(time.Until(deadline), -1) // zero would mean none
	}
}

// wait waits for c.LastWait. It returns nil if the retry may then start, or else
// the reason to stop.
func (c *call) wait(ctx context.Context, r *retrier) (reason error) {
	if r.MaxElapsed > 0 || c.Remaining != 0 {
		// The classifier, the logger and the observer may have used up the time.
		c.readLimits(ctx, r)
		reason = r.tooLate(&c.Failure, c.LastWait)
	}
	if reason == nil && c.LastWait > 0 {
		c.sleep(ctx)
	}
	if ctx.Err() != nil {
		return whyEnded(ctx)
	}
	return reason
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

// succeed ends a call whose last attempt succeeded.
func (c *call) succeed(ctx context.Context, r *retrier) {
	if c.Err == nil {
		r.Budget.Deposit()
	} else {
		r.Budget.Reward(c.Err)
	}
	c.report(ctx, r, EventSuccess, nil)
}

// stop ends a call whose last attempt returned err, and returns the caller's error.
func (c *call) stop(ctx context.Context, r *retrier, reason, err error) error {
	if reason == errNotRetried {
		return c.passOn(ctx, r, err)
	}
	if reason == ErrBudget && c.LastWait > 0 {
		c.sleep(ctx)
	}
	err = &Error{Name: r.name(), Attempts: c.Attempt, Reason: reason, Err: c.Err}
	c.report(ctx, r, EventGiveUp, err)
	return err
}

// passOn ends a call with an error that is not retried.
func (c *call) passOn(ctx context.Context, r *retrier, err error) error {
	if err == response.ErrAnswer {
		r.Budget.answered(c.retried)
		c.report(ctx, r, EventSuccess, nil)
		return nil
	}
	if r.Budget.adapts() && r.Budget.spent.Load() != 0 && r.maxAttempts() > 1 && ctx.Err() == nil && isAnswer(err) {
		r.Budget.answered(c.retried)
	}
	if named, ok := err.(*attemptTimeout); ok {
		err = named.err
	}
	c.report(ctx, r, EventFailure, err)
	return err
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
	c.contexts = c.contexts[1:]
	next.Context, next.retries = ctx, c.Attempt
	c.Attempt = min(c.Attempt, Unlimited-1) + 1
	c.retried = true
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
// because f may keep it. context.WithValue would cost two allocations a retry.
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
