package retry

import (
	"errors"
	"fmt"
	"time"

	"github.com/robustretry/retry/internal/signals"
)

// A Failure describes a failed attempt to [Policy.Next].
type Failure struct {
	Err       error         // what the attempt returned; not nil
	Attempt   int           // the attempt that just failed, from 1
	Elapsed   time.Duration // since the call began
	Remaining time.Duration // until the caller's deadline; zero if there is none, negative if it has passed
	LastWait  time.Duration // the wait before this attempt, for DecorrelatedJitter
}

// Next decides what follows a failure, for job queues and event loops that do
// their own waiting. It is the decision that the decorators make. It never
// sleeps, logs or reads a clock.
//
// If there is to be a retry, Next pays for it from the Budget and returns the
// wait and a nil stop. Otherwise stop is f.Err itself, if that is [Permanent],
// RetryIf refuses it or MaxAttempts is 1; or else an [*Error] with the first
// of these reasons that applies: [ErrAttempts], [ErrRetryAfter], [ErrElapsed],
// [ErrDeadline], [ErrBudget]. If the server has asked for no retry, the reason is
// [ErrServerStop]. If p or f is invalid, stop says why and wraps f.Err.
//
// With a stop the wait is zero, except when an adaptive budget refuses: then it is
// how long the call should be held before it fails (see [NewAdaptiveBudget]).
//
// A failure marked with [Progress] counts as a first attempt and costs no token, and
// the caller should then count from 1 again.
//
// AttemptTimeout and ResetAfter are left to the caller. So is earning: call
// [Budget.Deposit] when a first attempt succeeds, and [Budget.Reward] when a retry does.
func (p Policy) Next(f Failure) (wait time.Duration, stop error) {
	if err := p.validate(); err != nil {
		return 0, f.rejected(err)
	}
	if err := f.validate(); err != nil {
		return 0, f.rejected(err)
	}
	s := situation{marks: marksIn(f.Err)}
	f.Err = withoutProgress(f.Err, &s.marks)
	if s.progress != nil {
		f.Attempt, f.Elapsed, f.LastWait = 1, 0, 0
	}
	s.ruling = signals.Rule(signals.Facts{ServerStop: saysStop(f.Err, &s.marks)})
	wait, reason := p.decide(&f, &s)
	switch reason {
	case nil:
		return wait, nil
	case errNotRetried:
		return 0, f.Err
	default:
		return wait, &Error{Name: p.Name, Attempts: f.Attempt, Reason: reason, Err: f.Err}
	}
}

// errNotRetried is the reason to stop when the caller is to get the attempt's
// own error, and not an *Error.
var errNotRetried = errors.New("not retried")

// A situation is what is known about a failure beyond its Failure.
type situation struct {
	marks
	ended      error // of the caller's context, if it is done
	extraSteps int   // how far the backoff is ahead of the count of attempts
	ruling     signals.Ruling
}

// decide returns the wait before the next attempt, or the reason why there is
// to be none and the wait before giving up. It is the only place where that is decided.
func (p *Policy) decide(f *Failure, s *situation) (wait time.Duration, reason error) {
	limit := p.maxAttempts()
	switch {
	case s.ruling.ServerStop && p.keepsItsError(f.Err):
		return 0, errNotRetried
	case s.ruling.ServerStop:
		return 0, ErrServerStop
	case limit == 1, s.permanent, p.RetryIf != nil && !p.RetryIf(f.Err):
		return 0, errNotRetried
	case s.ended != nil:
		return 0, s.ended
	case f.Attempt >= limit && limit != Unlimited:
		return 0, ErrAttempts
	case s.ruling.CallerRetrying:
		return 0, ErrCallerRetrying
	}

	hint := p.hintOr(f.Err, s.hint)
	if hint > 0 && hint > p.maxRetryAfter() {
		return 0, ErrRetryAfter
	}

	least, wait := p.waits(f.Attempt+s.extraSteps, f.LastWait, hint)
	if reason := p.tooLate(f, least); reason != nil {
		return 0, reason
	}
	if wait != least && p.tooLate(f, wait) != nil {
		wait = least
	}

	// The budget comes last, so that it pays only for retries that are due.
	if s.progress == nil && !p.Budget.Withdraw() {
		if p.Budget.adapts() {
			return min(wait, p.maxDelay()), ErrBudget
		}
		return 0, ErrBudget
	}
	return wait, nil
}

// hintOr returns the hint that RetryAfter reads from err, or else marked.
func (p *Policy) hintOr(err error, marked time.Duration) time.Duration {
	if p.RetryAfter != nil {
		if d := p.RetryAfter(err); d > 0 {
			return d
		}
	}
	return marked
}

// tooLate returns the time limit that a wait would break, or nil.
func (p *Policy) tooLate(f *Failure, wait time.Duration) error {
	switch {
	case p.MaxElapsed > 0 && wait > p.MaxElapsed-f.Elapsed:
		return ErrElapsed
	case f.Remaining != 0 && wait >= f.Remaining:
		return ErrDeadline
	}
	return nil
}

func (f *Failure) validate() error {
	var bad faults
	if f.Err == nil {
		bad.add("Err is nil, want the attempt's error")
	}
	if f.Attempt < 1 {
		bad.add("Attempt is %d, want 1 or more", f.Attempt)
	}
	bad.ifNegative("Elapsed", f.Elapsed)
	bad.ifNegative("LastWait", f.LastWait)
	return bad.err("failure")
}

// rejected reports misuse of Next without losing the failure.
func (f *Failure) rejected(misuse error) error {
	if f.Err == nil {
		return misuse
	}
	return fmt.Errorf("%w; not retrying: %w", misuse, f.Err)
}
