package retry

import (
	"context"
	"errors"
	"log/slog"
	"math"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/meaning"
	"github.com/robustretry/retry/internal/signals"
)

// This file is how a Call takes the outcome of an attempt.

// Done takes the outcome of the attempt under way, and ends its context unless that is kept.
// If again is true, a retry is due and paid for: let go of what the attempt holds, and call
// [Call.Attempt]. Otherwise the call has ended, and the error is what the caller should
// get, as [Wrap] describes.
//
// Done waits only if an adaptive budget refuses the retry (see [NewAdaptiveBudget]).
func (c *Call) Done(err error) (again bool, _ error) { return c.done(err, nil) }

// done is Done with a last word: if the failure would be retried, unsafe may refuse that.
func (c *Call) done(err error, unsafe func() *Refusal) (again bool, _ error) {
	if c.state != attempting {
		return false, misuse(err)
	}
	if err == nil && c.kept {
		err = c.deadOnArrival()
	}
	if err == nil {
		c.p.Budget.succeeded(c.earning)
		c.succeed()
		return false, nil
	}
	var f failure
	c.diagnose(&f, err)
	return c.fail(&f, unsafe)
}

func (c *Call) diagnose(f *failure, err error) {
	c.p.diagnose(f, err)
	if c.timed != nil {
		c.noteTimeout(f)
	}
}

// succeed ends the call well.
func (c *Call) succeed() {
	c.state = ended
	c.Release()
	if c.turn != nil {
		c.turn.noteDuration()
	}
	if c.p.Observer != nil {
		c.observe(Event{Kind: EventSuccess})
	}
}

// fail decides what follows a failure.
func (c *Call) fail(f *failure, unsafe func() *Refusal) (again bool, _ error) {
	c.Release()
	if c.p.Pacer != nil {
		c.tellPacer(f)
		c.turn = nil
	}
	restarted := c.countFrom(f)
	s := situation{retryIf: c.RetryIf, attempt: c.attempt, extraSteps: int(c.extraSteps), lastWait: c.lastWait}
	if c.ctx.Err() != nil {
		if c.onlyEchoesContext(f.err) {
			return false, c.interrupted(f)
		}
		s.ended = whyEnded(c.ctx)
	}
	c.err = f.err
	c.remote = f.Remote() && !restarted && !c.p.Persistent
	s.callerRetrying = c.remote && callerRetrying(c.ctx, c.p.Budget)

	reason := c.p.rejects(f, &s)
	if reason == nil && unsafe != nil {
		if refusal := unsafe(); refusal != nil {
			return false, c.refuse(f, refusal, true)
		}
	}
	if reason == nil {
		s.elapsed, s.remaining = c.elapsed(), c.remaining()
		if c.p.Pacer.pacing() {
			c.lastWait, reason = c.scheduleInTurn(f, &s)
		} else {
			c.lastWait, reason = c.p.schedule(f, &s)
		}
	}
	if reason != nil {
		return false, c.stop(f, reason)
	}
	if f.costsToken() {
		c.earning, c.unrepaid = earningAfter(f), increment(c.unrepaid)
	}
	c.state = retrying
	if c.logs(slog.LevelWarn) {
		c.logRetry(f)
	}
	return true, nil
}

// countFrom restarts the count of attempts if the latest made progress or lasted for
// ResetAfter, and reports whether it did.
func (c *Call) countFrom(f *failure) (restarted bool) {
	if f.Has(meaning.Progress) && c.unrepaid > 0 {
		if c.p.Budget.repay(int(c.unrepaid)) {
			c.earning = firstTry
		}
		c.unrepaid = 0
	}
	switch {
	case f.Has(meaning.PartialProgress):
		c.extraSteps += int32(min(c.attempt-1, math.MaxInt32-int(c.extraSteps)))
	case f.Has(meaning.Progress), c.p.ResetAfter > 0 && clock()-c.began-c.startedAt >= c.p.ResetAfter:
		c.lastWait, c.extraSteps = 0, 0
		c.resetAt += c.elapsed()
	default:
		return false
	}
	c.attempt, c.remoteRetries = 1, 0
	return true
}

// onlyEchoesContext reports whether err is just the error or the cause of the caller's context.
func (c *Call) onlyEchoesContext(err error) bool {
	return errtree.Identical(err, c.ctx.Err()) || errtree.Identical(err, context.Cause(c.ctx))
}

// interrupted ends a call whose attempt only echoed its context. That says nothing new, so
// any failure before it is kept.
func (c *Call) interrupted(f *failure) error {
	if c.attempt > 1 {
		return c.giveUp(nil)
	}
	c.state = ended
	c.reportFailure(f, whyGaveUp(c.ctx.Err()), slog.LevelDebug, "")
	return f.err
}

// stop ends the call for a reason from the policy, and returns the caller's error.
func (c *Call) stop(f *failure, reason error) error {
	if f.Has(meaning.ServerStop) {
		tellCaller(c.ctx, signals.Facts{ServerStop: true})
	}
	if reason != errNotRetried {
		return c.giveUpOn(f, reason)
	}
	c.state = ended
	if c.p.maxAttempts() > 1 && c.ctx.Err() == nil && showsHealth(f) && c.p.Budget.adapts() {
		c.p.Budget.answered(c.earning)
	}
	if marked, ok := f.err.(*attemptTimeout); ok && f.Has(meaning.Late) {
		f.err = marked.err // package status would put the whole text in its message
	}
	level, detail := slog.LevelDebug, ""
	if c.stoppedOnlyByDoubt(f) {
		level, detail = slog.LevelWarn, "all or part of it may have been applied, and a retry would apply that again"
	}
	c.reportFailure(f, c.p.whyNot(f), level, detail)
	return f.err
}

// stoppedOnlyByDoubt reports whether f would have been retried, but may have been applied, and
// this is the first policy to find that out.
func (c *Call) stoppedOnlyByDoubt(f *failure) bool {
	return f.Has(meaning.Unreported) && f.Facts&meaning.Vetoes == meaning.MayBeApplied &&
		f.Kind.Retried() && c.p.maxAttempts() > 1 && c.ctx.Err() == nil
}

// giveUp is giveUpOn for the failure before the latest wait. The end of the caller's
// context outranks any other reason.
func (c *Call) giveUp(reason error) error {
	if c.ctx.Err() != nil {
		reason = whyEnded(c.ctx)
	}
	return c.giveUpOn(nil, reason)
}

// giveUpOn ends the call with an *Error. f is c.err's reading, if that is at hand.
func (c *Call) giveUpOn(f *failure, reason error) error {
	c.state = ended
	if c.remote {
		tellCaller(c.ctx, signals.Facts{Retried: c.remoteRetries > 0 && reason != ErrCallerRetrying, BudgetRefused: reason == ErrBudget})
	}
	if reason == ErrBudget && c.lastWait > 0 {
		c.sleep()
	}
	err := &Error{Name: c.name(), Attempts: c.attempt, Reason: reason, Err: c.err}
	c.reportGiveUp(f, err)
	return err
}

// misuse reports an outcome that came out of turn, without losing it.
//
//go:noinline
func misuse(err error) error { return errors.Join(errNoAttempt, err) }
