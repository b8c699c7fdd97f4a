package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/meaning"
)

// Permanent marks err as never to be retried, whatever RetryIf says. The mark
// counts anywhere in an error's tree and is never stripped, so it holds through
// every layer. The result has err's text and unwraps to it. Permanent(nil) is
// nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{marker: marker{err}}
}

// Retryable marks err as a failure that may pass: an unknown failure or an answer becomes
// [KindTransient]. It lifts no veto, so what is [Permanent] stays so. The result has err's
// text and unwraps to it. Retryable(nil) is nil.
func Retryable(err error) error {
	if err == nil {
		return nil
	}
	return &retryableError{marker{err}}
}

// After marks err with a hint: if it is retried, then no sooner than d. It does
// not make err retryable, and a d of zero or less is no hint. The result has
// err's text, unwraps to it, and has a method "RetryAfter() time.Duration".
// After(nil, d) is nil.
func After(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &afterError{marker{err}, d}
}

// Progress marks err as coming from an attempt that got somewhere before it failed.
// RetryIf still judges the error. If it is retried, that attempt counts as a first
// one: the count of attempts, the backoff and MaxElapsed restart, and the retry costs
// no token. So work that moves forward is never given up on.
//
// Only the nearest policy sees the mark, or an outer one would start again for ever.
// The result has err's text and unwraps to it. Progress(nil) is nil.
func Progress(err error) error {
	if err == nil {
		return nil
	}
	return &progressError{marker{err}}
}

// A marker wraps an error without changing its text.
type marker struct{ err error }

// Error goes through fmt, which survives a nil pointer in m.err.
func (m marker) Error() string { return fmt.Sprint(m.err) }
func (m marker) Unwrap() error { return m.err }

// Timeout answers for the marked error, because url.Error and os.IsTimeout ask
// only the outermost one.
func (m marker) Timeout() bool { return timedOut(m.err) }

type permanentError struct {
	marker
	veto meaning.Facts // that says why, if we made it so
}

type retryableError struct{ marker }

// A maybeApplied carries Policy.Diagnose's veto may_be_applied to the policies further out.
// They do not have that function, and a retry of theirs could double a write.
type maybeApplied struct{ marker }

func (*maybeApplied) MayBeApplied() bool { return true }

type progressError struct{ marker }

// A seenProgress hides a mark of progress that a policy has seen already.
type seenProgress struct{ marker }

// A batchError is the error of a batch whose results say what became of each item.
type batchError struct{ marker }

type afterError struct {
	marker
	hint time.Duration
}

func (e *afterError) RetryAfter() time.Duration { return e.hint }

// An attemptTimeout is a failure that AttemptTimeout caused, but that does not say so.
type attemptTimeout struct{ marker }

func (*attemptTimeout) Timeout() bool        { return true }
func (*attemptTimeout) Is(target error) bool { return target == context.DeadlineExceeded }

// ours reports whether err is one of this package's wrappers.
func ours(err error) bool {
	switch err.(type) {
	case *Error, *permanentError, *afterError, *attemptTimeout, *progressError, *seenProgress, *batchError, *retryableError, *maybeApplied, *diagnosed:
		return true
	}
	return false
}

// timedOut reports whether anything in err's tree is a timeout.
//
// The Timeout methods of our wrappers call this function, and so do those of other
// people's wrappers, such as url.Error, that lie above ours. Asking them would
// double the work at each level, so it asks only the errors below them.
func timedOut(err error) bool {
	oursAhead := 0
	errtree.Any(err, func(err error) bool {
		if ours(err) {
			oursAhead++
		}
		return false
	})
	return errtree.Any(err, func(err error) bool {
		if ours(err) {
			oursAhead--
			return outOfTime(err)
		}
		return (oursAhead == 0 || errtree.IsLeaf(err)) && errtree.TimedOut(err)
	})
}

// outOfTime reports whether err itself is an attempt's timeout, or an *Error whose
// reason is a timeout.
func outOfTime(err error) bool {
	if _, ok := err.(*attemptTimeout); ok {
		return true
	}
	e, ok := err.(*Error)
	return ok && errtree.Any(e.Reason, func(err error) bool { return errtree.IsLeaf(err) && errtree.TimedOut(err) })
}
