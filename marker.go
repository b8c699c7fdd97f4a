package retry

import (
	"fmt"
	"time"
)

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

type marker struct{ err error }

// Error goes through fmt, which survives a nil pointer in m.err.
func (m marker) Error() string { return fmt.Sprint(m.err) }
func (m marker) Unwrap() error { return m.err }

// Timeout is forwarded because url.Error and os.IsTimeout do not unwrap.
func (m marker) Timeout() bool { return inTree(m.err, timedOut) }

type permanentError struct{ marker }

type afterError struct {
	marker
	hint time.Duration
}

func (e *afterError) RetryAfter() time.Duration { return e.hint }

type hinter interface{ RetryAfter() time.Duration }

// marks reports whether err is permanent and, if not, its longest hint.
func marks(err error) (permanent bool, hint time.Duration) {
	switch err.(type) {
	case interface{ Unwrap() error }, interface{ Unwrap() []error }, hinter:
	default:
		return false, 0 // a plain error is not worth a walk
	}
	permanent = inTree(err, func(err error) bool {
		switch e := err.(type) {
		case *permanentError:
			return true
		case hinter:
			hint = max(hint, e.RetryAfter())
		}
		return false
	})
	return permanent, hint
}
