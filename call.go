package retry

import (
	"context"
	"time"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
	"github.com/robustretry/retry/internal/serving"
	"github.com/robustretry/retry/internal/signals"
)

// A call is the state of one call's loop. It does not point to its retrier,
// because that would move the retrier of Do to the heap.
type call struct {
	Failure // the latest failure, attempt number and wait

	began     time.Duration // by clock; zero unless the policy is timed
	startedAt time.Duration // when the latest attempt started, after began
	resetAt   time.Duration // when the count last restarted, after began

	restarted int   // the retries that a batch's count has left out and its backoff has not
	unrepaid  int   // the tokens spent since the last progress
	paidFor   error // the failure before the latest retry that cost a token

	remoteRetries int           // the retries of remote failures, since the count last restarted
	remote        bool          // the latest failure is one that the signals apply to
	facts         signals.Facts // about that failure

	timer    *time.Timer
	contexts []retryContext // for the next few retries
}

func (r *retrier) newCall() call {
	c := call{Failure: Failure{Attempt: 1}}
	if r.timed() {
		c.began = clock()
	}
	return c
}

// decide takes in an attempt's error, and removes any mark of progress from it. It
// returns the reason to stop, or else sets c.LastWait and returns nil.
func (c *call) decide(ctx context.Context, r *retrier, failure *error) (reason error) {
	s := situation{marks: marksIn(*failure)}
	err := withoutProgress(*failure, &s.marks)
	*failure = err
	restarts := s.progress != nil || r.ResetAfter > 0 && clock()-c.began-c.startedAt >= r.ResetAfter
	if s.progress != nil {
		c.repay(r.Budget)
	}
	switch {
	case s.progress != nil && s.progress.partial:
		c.restarted += c.Attempt - 1
		c.Attempt, c.remoteRetries = 1, 0
	case restarts:
		c.restart(r)
	}
	s.extraSteps = c.restarted

	if ended := ctx.Err(); ended != nil {
		if errtree.Identical(err, ended) || errtree.Identical(err, context.Cause(ctx)) {
			return c.interrupted(ctx)
		}
		s.ended = whyEnded(ctx)
	}
	c.readLimits(ctx, r)
	c.Err = err
	s.ruling = c.applySignals(ctx, r, &s.marks, restarts)
	c.LastWait, reason = r.decide(&c.Failure, &s)
	if reason == nil && s.progress == nil {
		c.paidFor = err
		c.unrepaid++
	}
	return reason
}

// applySignals returns what the rules across services say about the latest failure.
// Unless its server says stop, they say nothing if it is not remote or restarts the count.
func (c *call) applySignals(ctx context.Context, r *retrier, m *marks, restarts bool) signals.Ruling {
	c.facts = signals.Facts{ServerStop: saysStop(c.Err, m)}
	c.remote = c.facts.ServerStop || !restarts && isRemoteFailure(c.Err, m)
	if c.remote {
		c.facts.CallerRetries, c.facts.BudgetFill = serving.From(ctx).CallerRetries(), r.Budget.fill()
	}
	return signals.Rule(c.facts)
}

// repay gives an adaptive budget back what the retries before some progress cost.
// They worked, and otherwise a long stream would in the end spend the whole budget.
func (c *call) repay(b *Budget) {
	if b.adapts() && c.unrepaid > 0 {
		b.refill(int64(min(c.unrepaid, maxBurst))*token - b.earned)
		c.paidFor = nil
	}
	c.unrepaid = 0
}

// restart makes the latest attempt count as a first one.
func (c *call) restart(r *retrier) {
	c.Attempt, c.LastWait, c.restarted, c.remoteRetries = 1, 0, 0, 0
	if r.MaxElapsed > 0 {
		c.resetAt = clock() - c.began
	}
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
	done := ctx.Done()
	if done == nil { // nothing can end the wait, so it needs no timer
		time.Sleep(c.LastWait)
		return
	}
	if c.timer == nil {
		c.timer = time.NewTimer(c.LastWait)
	} else {
		c.timer.Reset(c.LastWait)
	}
	select {
	case <-c.timer.C:
	case <-done:
		c.timer.Stop()
	}
}

// earn gives the budget its due for a call that succeeded.
func (c *call) earn(r *retrier) {
	if c.paidFor == nil {
		r.Budget.Deposit()
	} else {
		r.Budget.Reward(c.paidFor)
	}
}

// stop ends a call whose last attempt returned err, and returns the caller's error.
func (c *call) stop(ctx context.Context, r *retrier, reason, err error) error {
	if c.remote {
		c.facts.Retried = c.remoteRetries > 0
		tellCaller(ctx, c.facts, reason)
	}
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
		return err // finish makes a success of it
	}
	if r.Budget.adapts() && r.Budget.spent.Load() != 0 && r.maxAttempts() > 1 && ctx.Err() == nil && isAnswer(err) {
		r.Budget.answered(c.paidFor != nil)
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
	if c.remote {
		c.remoteRetries++
	}
	next.Context, next.retries, next.remoteRetries = ctx, c.Attempt, c.remoteRetries
	c.Attempt = min(c.Attempt, Unlimited-1) + 1
	return next
}
