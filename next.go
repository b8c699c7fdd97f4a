package retry

import (
	"errors"
	"fmt"
	"time"

	"github.com/robustretry/retry/internal/meaning"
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
// sleeps or logs, and reads the clock only to measure a hint that is a date.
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
// Next gives out no turns, so it decides as if there were no Pacer.
// AttemptTimeout and ResetAfter are left to the caller. So is earning: call
// [Budget.Deposit] when a first attempt succeeds, and [Budget.Reward] when a retry does.
func (p Policy) Next(f Failure) (wait time.Duration, stop error) {
	if err := p.validate(); err != nil {
		return 0, f.rejected(err)
	}
	if err := f.validate(); err != nil {
		return 0, f.rejected(err)
	}
	var read failure
	p.diagnose(&read, f.Err)
	if read.Has(meaning.Progress) {
		f.Attempt, f.Elapsed, f.LastWait = 1, 0, 0
	}
	s := situation{retryIf: p.RetryIf, attempt: f.Attempt, elapsed: f.Elapsed, remaining: f.Remaining, lastWait: f.LastWait}
	reason := p.rejects(&read, &s)
	if reason == nil {
		wait, reason = p.schedule(&read, &s)
	}
	switch reason {
	case nil:
		return wait, nil
	case errNotRetried:
		return 0, read.err
	default:
		return wait, &Error{Name: p.Name, Attempts: f.Attempt, Reason: reason, Err: read.err}
	}
}

// errNotRetried is the reason to stop when the caller is to get the attempt's
// own error, and not an *Error.
var errNotRetried = errors.New("not retried")

// A situation is where a call stands when an attempt has failed.
type situation struct {
	retryIf        Classifier
	ended          error // of the caller's context, if it is done
	callerRetrying bool  // the request being served is itself a retry, and that counts here
	noTurn         error // the time limit that the wait for a turn would break

	attempt    int
	extraSteps int // how far the backoff is ahead of the count of attempts

	elapsed, remaining, lastWait time.Duration // as in a Failure
}

// The one decision has two halves. rejects asks whether the failure is one to retry at all,
// and schedule whether there is room for that retry, and when. An adapter's refusal comes
// between them, so that it is logged only if it matters, and costs no token.

// rejects returns the reason why f is not a failure to retry, or nil.
func (p *Policy) rejects(f *failure, s *situation) (reason error) {
	switch {
	case f.Has(meaning.ServerStop) && !p.keepsItsError(f):
		return ErrServerStop
	case f.Has(meaning.ServerStop | meaning.Permanent), p.maxAttempts() == 1:
		return errNotRetried
	case f.course == refused, f.course == undecided && !s.retryIf.accepts(f):
		return errNotRetried
	}
	return s.ended
}

// keepsItsError reports whether a failure whose server asked for no retry should go
// to the caller as it is, rather than in a new *Error.
func (p *Policy) keepsItsError(f *failure) bool {
	if f.Has(meaning.MatchesStop) {
		return f.Has(meaning.Exhausted) // a policy further in has given up already
	}
	return p.maxAttempts() == 1 || f.Has(meaning.Permanent)
}

// schedule returns the wait before the next attempt, and pays for it. Otherwise it returns
// the reason to give up, and the wait before doing so.
func (p *Policy) schedule(f *failure, s *situation) (wait time.Duration, reason error) {
	switch limit := p.maxAttempts(); {
	case s.attempt >= limit && limit != Unlimited:
		return 0, ErrAttempts
	case s.callerRetrying:
		return 0, ErrCallerRetrying
	}

	hint := p.hint(f)
	overlong := hint > 0 && hint > p.maxRetryAfter()
	var least time.Duration
	switch {
	case overlong && !p.Persistent:
		return 0, ErrRetryAfter
	case overlong:
		least, wait = p.maxRetryAfter(), p.maxRetryAfter()
	case f.paced:
		least, wait = max(hint, 0), max(hint, 0) // the turns keep the calls apart
	case f.course < atOnce:
		least, wait = p.waits(s.attempt+min(s.extraSteps, Unlimited-s.attempt), s.lastWait, hint)
	}
	if reason := p.tooLate(s.elapsed, s.remaining, least); reason != nil {
		return 0, reason
	}
	if s.noTurn != nil {
		return 0, s.noTurn
	}
	if wait != least && p.tooLate(s.elapsed, s.remaining, wait) != nil {
		wait = least
	}

	// The budget comes last, so that it pays only for retries that are due.
	if f.costsToken() && !p.Budget.allowsRetry() {
		if p.Budget.adapts() {
			return min(p.hold(f, s, wait), p.maxDelay()), ErrBudget
		}
		return 0, ErrBudget
	}
	return wait, nil
}

func (f *failure) costsToken() bool {
	return !f.Has(meaning.Progress) && f.course != atOnceAndFree && !f.paced
}

// hold returns how long to keep a call that an adaptive budget has refused: as long as a
// retry would have waited, even where this one would have gone at once.
func (p *Policy) hold(f *failure, s *situation, wait time.Duration) time.Duration {
	if f.course == atOnce {
		_, wait = p.waits(s.attempt, s.lastWait, 0)
	}
	return wait
}

// tooLate returns the time limit that a wait would break, or nil.
func (p *Policy) tooLate(elapsed, remaining, wait time.Duration) error {
	switch {
	case p.MaxElapsed > 0 && wait > p.MaxElapsed-elapsed:
		return ErrElapsed
	case remaining != 0 && wait >= remaining:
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
