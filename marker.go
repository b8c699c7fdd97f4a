package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/errtree"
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
	return &progressError{marker: marker{err}}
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

type progressError struct {
	marker
	partial bool // of a batch, whose backoff and MaxElapsed go on
}

// A seenProgress hides a mark of progress that a policy has seen already.
type seenProgress struct{ marker }

// withoutProgress returns err, whose marks are m, so that no other policy sees
// progress in it.
func withoutProgress(err error, m *marks) error {
	switch {
	case m.progress == nil:
		return err
	case err == error(m.progress):
		inner := marksIn(m.progress.err)
		return withoutProgress(m.progress.err, &inner)
	default:
		return &seenProgress{marker{err}}
	}
}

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
	deadline, timed := attempt.Deadline()
	callers, _ := caller.Deadline()
	// The clock is asked, because the server's reply may beat the context's timer.
	if !timed || deadline.Equal(callers) || time.Now().Before(deadline) || errtree.Is(err, context.DeadlineExceeded) {
		return err
	}
	if clienterr.Read(err).GRPC.Code == clienterr.DeadlineExceeded {
		return &attemptTimeout{marker{err}}
	}
	return err
}

type hinter interface{ RetryAfter() time.Duration }

// marks are what a policy needs to know about every failure. They are found in one
// walk of its tree, because each further walk shows in the cost of a retry.
type marks struct {
	permanent  bool
	hint       time.Duration  // the longest
	progress   *progressError // unless a policy has seen it already
	serverStop bool           // it matches ErrServerStop
	speaks     bool           // some error in it has a shape that package clienterr reads
}

func marksIn(err error) (m marks) {
	if bottom := errtree.Plain(err); bottom != nil {
		return marks{serverStop: bottom == ErrServerStop}
	}
	progressDecided := false
	errtree.Any(err, func(err error) bool {
		switch e := err.(type) {
		case *progressError:
			if !progressDecided {
				m.progress, progressDecided = e, true
			}
		case *seenProgress:
			progressDecided = true
		case *permanentError:
			m.permanent = true
		case *afterError:
			m.hint = max(m.hint, e.hint)
		default:
			m.readForeign(err)
		}
		return false
	})
	return m
}

func (m *marks) readForeign(err error) {
	m.speaks = m.speaks || clienterr.Speaks(err)
	m.permanent = m.permanent || permanent(err)
	if e, ok := err.(hinter); ok {
		m.hint = max(m.hint, e.RetryAfter())
	}
	m.serverStop = m.serverStop || err == ErrServerStop || errtree.Claims(err, ErrServerStop)
}

// ours reports whether err is one of this package's wrappers.
func ours(err error) bool {
	switch err.(type) {
	case *Error, *permanentError, *afterError, *attemptTimeout, *progressError, *seenProgress, *batchError:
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
