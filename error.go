package retry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/errtree"
)

// The reasons for giving up, besides the end of the caller's context. Test for
// them with [errors.Is].
var (
	// ErrAttempts means that [Policy.MaxAttempts] attempts have failed.
	ErrAttempts = errors.New("no attempts left")

	// ErrRetryAfter means that a hint was over [Policy.MaxRetryAfter].
	ErrRetryAfter = errors.New("the server asked for a longer wait than MaxRetryAfter")

	// ErrElapsed means that the next wait would pass [Policy.MaxElapsed].
	ErrElapsed = errors.New("the next wait would pass MaxElapsed")

	// ErrDeadline means that the next wait would reach the caller's deadline.
	// It matches [context.DeadlineExceeded] too.
	ErrDeadline error = deadlineError{}

	// ErrBudget means that [Policy.Budget] was empty.
	ErrBudget = errors.New("this client's own retry budget is empty, which is not a limit of the server")
)

type deadlineError struct{}

func (deadlineError) Error() string { return "the next wait would reach the caller's deadline" }
func (deadlineError) Unwrap() error { return context.DeadlineExceeded }
func (deadlineError) Timeout() bool { return true }

// An Error reports that a policy gave up on a failure that it would otherwise
// have retried. [errors.Is] and [errors.As] see both Err and Reason. It keeps
// only the last failure, so its size does not grow with the attempts.
type Error struct {
	// Name is [Policy.Name], or the function's name.
	Name string

	// Attempts is the number of attempts made, since the last reset if
	// [Policy.ResetAfter] is set.
	Attempts int

	// Reason is [ErrAttempts], [ErrRetryAfter], [ErrElapsed], [ErrDeadline],
	// [ErrBudget], or an error that matches both the Err and the
	// [context.Cause] of the caller's context.
	Reason error

	// Err is the last failure.
	Err error
}

// gaveUpAfter is how IsExhausted knows an *Error of which only the text is left.
const gaveUpAfter = ": gave up after "

// Error returns one line: what failed, after how many attempts, why it
// stopped, and the last failure.
func (e *Error) Error() string {
	name, attempts := e.Name, "attempts"
	if name == "" {
		name = "retry"
	}
	if e.Attempts == 1 {
		attempts = "attempt"
	}
	text := fmt.Sprintf("%s%s%d %s (%v): %v", name, gaveUpAfter, e.Attempts, attempts, e.Reason, e.Err)
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }), "; ")
}

// Unwrap returns the last failure.
func (e *Error) Unwrap() error { return e.Err }

// Is lets [errors.Is] match e.Reason.
func (e *Error) Is(target error) bool { return errtree.Is(e.Reason, target) }

// As lets [errors.As] match e.Reason. Where e.Err matches too, it wins.
func (e *Error) As(target any) bool {
	if !errtree.Assign(e.Reason, target) {
		return false
	}
	errtree.Assign(e.Err, target)
	return true
}

// Timeout reports whether the last failure or the reason is a timeout.
func (e *Error) Timeout() bool { return timedOut(e) }

func (e *Error) exhausted() bool {
	byContext := e.Is(context.Canceled) || e.Is(context.DeadlineExceeded)
	return e.Attempts > 1 || !byContext
}

// whyEnded returns an error that matches both the error and the cause of a
// context that is done.
func whyEnded(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errtree.Identical(err, cause) {
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// Permanent marks err as never to be retried, whatever RetryIf says. The mark
// counts anywhere in an error's tree and is never stripped, so it holds through
// every layer. The result has err's text and unwraps to it. Permanent(nil) is
// nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{marker{err}}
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

// A marker wraps an error without changing its text.
type marker struct{ err error }

// Error goes through fmt, which survives a nil pointer in m.err.
func (m marker) Error() string { return fmt.Sprint(m.err) }
func (m marker) Unwrap() error { return m.err }

// Timeout answers for the marked error, because url.Error and os.IsTimeout ask
// only the outermost one.
func (m marker) Timeout() bool { return timedOut(m.err) }

type permanentError struct{ marker }

type afterError struct {
	marker
	hint time.Duration
}

func (e *afterError) RetryAfter() time.Duration { return e.hint }

// An attemptTimeout is a gRPC status DeadlineExceeded that AttemptTimeout caused.
// Without the mark a classifier could not tell it from a deadline of the server's
// own, because a status does not match the context's error.
type attemptTimeout struct{ marker }

func (*attemptTimeout) Timeout() bool        { return true }
func (*attemptTimeout) Is(target error) bool { return target == context.DeadlineExceeded }

// nameTimeout marks err if it is such a status.
func nameTimeout(caller, attempt context.Context, err error) error {
	deadline, _ := attempt.Deadline()
	callers, _ := caller.Deadline()
	// The clock is asked, because the server's reply may beat the context's timer.
	if deadline.Equal(callers) || time.Now().Before(deadline) || errtree.Is(err, context.DeadlineExceeded) {
		return err
	}
	if clienterr.Read(err).GRPC.Code == clienterr.DeadlineExceeded {
		return &attemptTimeout{marker{err}}
	}
	return err
}

type hinter interface{ RetryAfter() time.Duration }

// marks reports whether err is permanent and, if not, its longest hint.
func marks(err error) (isPermanent bool, hint time.Duration) {
	switch err.(type) {
	case interface{ Unwrap() error }, interface{ Unwrap() []error }, interface{ Timeout() bool }, hinter:
	default:
		return false, 0 // a plain error is not worth a walk
	}
	isPermanent = errtree.Any(err, func(err error) bool {
		if e, ok := err.(hinter); ok {
			hint = max(hint, e.RetryAfter())
		}
		return permanent(err)
	})
	return isPermanent, hint
}

// ours reports whether err is one of this package's wrappers.
func ours(err error) bool {
	switch err.(type) {
	case *Error, *permanentError, *afterError, *attemptTimeout:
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
