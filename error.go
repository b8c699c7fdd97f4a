package retry

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/meaning"
	"github.com/robustretry/retry/internal/neterr"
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

	// ErrCallerRetrying means that the request being served is itself a retry, so
	// the retrying is left to its caller (see [Serving]).
	ErrCallerRetrying = errors.New("the request being served is itself a retry")

	// ErrServerStop means that the server asked for no retry, as one does when it
	// has spent retries of its own (see [Serving]). A client of another protocol
	// can pass that on by returning an error that matches it.
	ErrServerStop = meaning.ErrServerStop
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
	// [Policy.ResetAfter] is set or an attempt made [Progress]. It is 0 if
	// the call ended while it waited for its first turn from a [Pacer].
	Attempts int

	// Reason is [ErrAttempts], [ErrRetryAfter], [ErrElapsed], [ErrDeadline],
	// [ErrBudget], [ErrCallerRetrying], [ErrServerStop], or an error that matches
	// both the Err and the [context.Cause] of the caller's context.
	Reason error

	// Err is the last failure. If a [Pacer] had no turn in time, Err says so and wraps any failure.
	Err error
}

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
	text := fmt.Sprintf("%s%s%d %s (%v): %v", name, neterr.GaveUpAfter, e.Attempts, attempts, e.Reason, e.Err)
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

// whyEnded returns an error that matches both the error and the cause of a
// context that is done.
func whyEnded(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errtree.Identical(err, cause) {
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}
