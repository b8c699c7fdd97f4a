package retry

import (
	"context"
	"errors"
	"time"

	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/hook"
	"github.com/robustretry/retry/internal/stream"
)

// A Call is one call under a policy, for an adapter that makes the attempts itself, as
// packages retryhttp, retrygrpc and retrysql do. The decorators run on it too:
//
//	call, err := retry.Begin(ctx, &policy)
//	if err != nil {
//		return err
//	}
//	defer call.Release()
//	for {
//		ctx, err := call.Attempt()
//		if err != nil {
//			return err
//		}
//		if again, err := call.Done(send(ctx)); !again {
//			return err
//		}
//	}
//
// Each attempt ends with exactly one of [Call.Done], [Call.Refuse], [Call.Answer] and
// [Call.Provisional]. Any other order of calls is an error.
//
// A Call may stay on the stack. It may be moved, but only one copy may then be used, and
// by one goroutine at a time.
type Call struct {
	// Name identifies the call in logs, events and errors. Begin sets it to the
	// policy's, and an adapter may change it at any time.
	Name string

	// RetryIf is used in place of the policy's. Begin sets it to that one, and an
	// adapter may change it at any time, for example where it is nil.
	RetryIf Classifier

	// Streams says that the results are to be kept (see [Call.Keep]). An attempt's
	// context then has no deadline of its own, because a server would go on enforcing
	// one. AttemptTimeout still ends it. Set Streams before the first attempt.
	Streams bool

	// KeepsNothing says that no result will be kept. An AttemptTimeout then costs less, and
	// [Call.Keep] does nothing. Set it before the first attempt.
	KeepsNothing bool

	state      callState
	kept       bool // the latest attempt's context belongs to the adapter now
	noDeadline bool // the caller's context has been asked, and has none
	earning    earning
	remote     bool // the signals across services apply to the latest failure

	ctx   context.Context // the caller's
	p     *Policy
	entry uintptr       // of a function that gives the call its name, if Name is empty
	probe *hook.Context // nil except under package retrytest

	err      error // the latest failure
	attempt  int   // the latest, from 1
	lastWait time.Duration

	began     time.Duration // by clock; zero unless the policy is timed
	startedAt time.Duration // when the latest attempt started, after began
	resetAt   time.Duration // when the count last restarted, after began

	extraSteps    int32 // the retries that a batch's count has left out and its backoff has not
	unrepaid      int32 // the tokens spent since the last progress
	remoteRetries int32 // the retries of remote failures, since the count last restarted
	usedContexts  int32

	contexts *[defaultAttempts - 1]retryContext // one allocation serves most calls
	timer    *time.Timer                        // of the waits
	turn     *turn                              // of the attempt under way, if it is paced

	timed  context.Context    // the latest attempt's context, under an AttemptTimeout
	cancel context.CancelFunc // ends it, unless it is an *attempt.Context
}

// A callState says which method a Call expects next.
type callState uint8

const (
	ended      callState = iota // none; so a zero Call does nothing
	beginning                   // Attempt, for the first
	attempting                  // Done or one of its like
	retrying                    // Attempt, for a retry
)

var (
	errNoAttemptDue = errors.New("retry: Attempt was called on a Call that has ended, or whose last attempt has not")
	errNoAttempt    = errors.New("retry: an outcome was given to a Call that has no attempt under way")
)

// Begin starts a call under p, which must not change while the call lasts. It fails if p
// is nil or invalid, and returns ctx.Err() if ctx is done. Nothing is then logged or observed.
func Begin(ctx context.Context, p *Policy) (c Call, err error) {
	if p == nil {
		return c, errors.New("retry: Begin: the policy is nil")
	}
	if err := p.validate(); err != nil {
		return c, err
	}
	if err := ctx.Err(); err != nil {
		return c, err
	}
	c.start(ctx, p)
	return c, nil
}

// start is Begin without its checks, for a zero Call.
func (c *Call) start(ctx context.Context, p *Policy) {
	c.Name, c.RetryIf, c.state, c.ctx, c.p, c.attempt = p.Name, p.RetryIf, beginning, ctx, p, 1
	if hook.In(ctx) {
		c.attach()
	}
	c.began = c.p.now()
}

// name looks up the function's name only when it is asked for, because most calls
// of Do never need it.
func (c *Call) name() string {
	if c.Name == "" && c.entry != 0 {
		c.Name = funcname.Of(c.entry)
	}
	return c.Name
}

// Attempt returns the context of the next attempt. Before a retry it waits for the backoff,
// and under a [Pacer] any attempt may wait for its turn. An error ends the call, and is what the caller should get.
func (c *Call) Attempt() (context.Context, error) {
	switch c.state {
	case beginning:
		if c.p.Pacer.pacing() {
			return c.attemptInTurn()
		}
		return c.open(c.ctx), nil
	case retrying:
		if c.p.Observer != nil {
			c.observeRetry()
		}
		// The classifier, the logger and the observer may have used up the time.
		if reason := c.tooLate(); reason != nil {
			return nil, c.giveUp(reason)
		}
		if c.lastWait > 0 {
			c.sleep()
		}
		if c.ctx.Err() != nil {
			return nil, c.giveUp(nil)
		}
		if c.p.Pacer.pacing() {
			return c.attemptInTurn()
		}
		return c.open(c.advance()), nil
	}
	return nil, errNoAttemptDue
}

// open begins an attempt, and returns its context.
func (c *Call) open(ctx context.Context) context.Context {
	c.state = attempting
	if c.probe != nil {
		c.tellProbe()
	}
	if c.p.AttemptTimeout > 0 {
		return c.startTimeout(ctx)
	}
	return ctx
}

// tooLate returns the time limit that the coming wait would break, or nil.
func (c *Call) tooLate() error {
	if c.noDeadline && c.p.MaxElapsed == 0 {
		return nil
	}
	return c.p.tooLate(c.elapsed(), c.remaining(), c.lastWait)
}

// sleep returns after c.lastWait, or as soon as the caller's context is done.
func (c *Call) sleep() {
	if c.probe != nil && c.skipWait() {
		return
	}
	done := c.ctx.Done()
	if done == nil { // nothing can end the wait, so it needs no timer
		time.Sleep(c.lastWait)
		return
	}
	if c.timer == nil {
		c.timer = time.NewTimer(c.lastWait)
	} else {
		c.timer.Reset(c.lastWait)
	}
	select {
	case <-c.timer.C:
	case <-done:
		c.timer.Stop()
	}
}

// elapsed returns what counts toward MaxElapsed. It reads the clock only if that is set.
func (c *Call) elapsed() time.Duration {
	if c.p.MaxElapsed == 0 {
		return 0
	}
	return clock() - c.began - c.resetAt + c.skipped()
}

// remaining is Failure.Remaining.
func (c *Call) remaining() time.Duration {
	if c.noDeadline {
		return 0
	}
	return c.untilDeadline()
}

func (c *Call) untilDeadline() time.Duration {
	deadline, ok := c.ctx.Deadline()
	if !ok {
		c.noDeadline = true
		return 0
	}
	return orDefault(time.Until(deadline)-c.skipped(), -1) // zero would mean none
}

// advance moves on to the next attempt, and returns its context.
func (c *Call) advance() context.Context {
	if c.contexts == nil || int(c.usedContexts) == len(c.contexts) {
		c.contexts, c.usedContexts = new([defaultAttempts - 1]retryContext), 0
	}
	next := &c.contexts[c.usedContexts]
	c.usedContexts++
	if c.remote {
		c.remoteRetries = increment(c.remoteRetries)
	}
	next.Context, next.retries, next.remoteRetries = c.ctx, c.attempt, c.remoteRetries
	if c.p.ResetAfter > 0 {
		now := clock()
		c.startedAt, next.resetAt = now-c.began, now+min(c.p.ResetAfter, forever/2)
	}
	c.attempt = min(c.attempt, Unlimited-1) + 1
	return next
}

// retried reports whether there has been a retry, whatever the count says.
func (c *Call) retried() bool { return c.contexts != nil }

// increment stops at the largest value.
func increment(n int32) int32 { return max(n, n+1) }

// gotSomewhere tells the attempt under way that it has made progress, so that its further
// requests no longer count as retries.
func (c *Call) gotSomewhere() {
	if c.retried() {
		c.contexts[c.usedContexts-1].progressed.Store(true)
	}
}

var epoch = time.Now()

// clock returns the time since epoch. It reads one clock where time.Now reads
// two, and its result takes less room on the stack of a waiting call.
func clock() time.Duration { return time.Since(epoch) }

// now is clock, but it reads nothing for a policy that will never ask how long a call has taken.
func (p *Policy) now() time.Duration {
	if !p.timed() {
		return 0
	}
	return clock()
}

// expect prepares c for results of the given lifetime.
func (c *Call) expect(results stream.Lifetime) {
	c.KeepsNothing, c.Streams = results == stream.Data, results == stream.Live
}
