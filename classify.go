package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/neterr"
	"github.com/robustretry/retry/internal/sqlerr"
)

// A Classifier reports whether an error is worth retrying.
//
// Where retries may be nested, use And(c, Not(IsExhausted)) so that they do not
// multiply. [IsRetryable] and [IsTransient] have that built in.
type Classifier func(error) bool

// Is matches the errors that hold one of the targets, as [errors.Is] does.
// Unlike that function it is safe on a nil pointer inside an error, and on an
// error that unwraps to itself. So is [As].
func Is(targets ...error) Classifier {
	targets = slices.Clone(targets)
	return func(err error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errtree.Is(err, target) })
	}
}

// As matches the errors in which [errors.As] would find an E.
func As[E error]() Classifier {
	return AsFunc(func(E) bool { return true })
}

// AsFunc matches the errors in which [errors.As] would find an E that match accepts.
// It panics if match is nil.
func AsFunc[E error](match func(E) bool) Classifier {
	if match == nil {
		panic(errors.New("retry: AsFunc: match is nil"))
	}
	return func(err error) bool {
		found, ok := errtree.As[E](err)
		return ok && match(found)
	}
}

// Or matches what any of cs matches, asking them in order. With none it matches
// nothing. It panics if one is nil.
func Or(cs ...Classifier) Classifier {
	cs = operands("Or", cs...)
	return func(err error) bool {
		return slices.ContainsFunc(cs, func(c Classifier) bool { return c(err) })
	}
}

// And matches what all of cs match, asking them in order. With none it matches
// everything. It panics if one is nil.
func And(cs ...Classifier) Classifier {
	cs = operands("And", cs...)
	return func(err error) bool {
		return !slices.ContainsFunc(cs, func(c Classifier) bool { return !c(err) })
	}
}

// Not matches what c does not. It panics if c is nil.
func Not(c Classifier) Classifier {
	operands("Not", c)
	return func(err error) bool { return !c(err) }
}

// operands returns a copy of cs, having checked that none is nil.
func operands(operator string, cs ...Classifier) []Classifier {
	for i, c := range cs {
		if c == nil {
			panic(fmt.Errorf("retry: %s: classifier %d is nil", operator, i+1))
		}
	}
	return slices.Clone(cs)
}

// IsRetryable reports whether err is a remote failure that may pass: one that is
// transient (see [IsTransient]), or a server's "try again". It reads what the
// errors of clients say about themselves, without importing any of them:
//
//   - an HTTP status, in a method such as HTTPStatusCode, a field such as
//     StatusCode, or a field that holds the response. 408, 425, 429, 500, 502, 503,
//     504, 520 to 524 and 529 are retried, and 403 or 413 with a hint. Any other
//     status of 400 or more is final;
//   - gRPC's Unavailable, a stream that a proxy reset, and the DeadlineExceeded that
//     [Policy.AttemptTimeout] caused;
//   - a method such as "RetryableError() bool", and AWS's codes for throttling.
//
// Whatever else holds, it is false if err is permanent or exhausted, if such a
// method or the header X-Should-Retry says false, or if a client reports that it has
// made more than one attempt. Most clients report nothing, so turn their retries off.
//
// Retryable does not mean harmless to repeat: the request may have been applied.
func IsRetryable(err error) bool {
	if transient, known := plainlyTransient(err); known {
		return transient
	}
	err = errtree.Peel(err) // once, rather than in each walk
	said := clienterr.Read(err)
	if said.Veto || said.Retried || said.SaysStop() || !isRemote(err, &said) {
		return false
	}
	return !errtree.Any(err, func(err error) bool { return permanent(err) || exhausted(err) || neterr.SaysApplied(err) })
}

// plainlyTransient is a shortcut for the commonest errors, which need no walk.
func plainlyTransient(err error) (transient, known bool) {
	switch bottom := errtree.Plain(err).(type) {
	case nil:
		return false, false
	case syscall.Errno:
		transient = neterr.Transient(bottom)
		return transient, transient // any other depends on what wraps it
	default:
		transient = err != io.EOF && (bottom == context.DeadlineExceeded || neterr.Transient(bottom))
		return transient, !transient || !neterr.SaysApplied(bottom) // such words are a veto for some
	}
}

// isRemote reports whether err is of a kind that IsRetryable knows, whether or not
// something vetoes a retry. said is the report on err.
func isRemote(err error, said *clienterr.Report) bool {
	switch {
	case said.SaysAgain():
		return true
	case said.Status != 0 || err == io.EOF:
		return false
	}
	// When a server hangs up during an upload, net/http may be the first to close.
	return errtree.Any(err, func(err error) bool { return transient(err) || errtree.Matches(err, net.ErrClosed) })
}

// hintIn returns the longest hint in err, from a mark or from a client's error.
func hintIn(err error) time.Duration {
	m := marksIn(err)
	if !m.speaks {
		return m.hint
	}
	said := clienterr.Read(err)
	return max(m.hint, said.Hint())
}

// overloaded reports whether err is a sign that the server has too much to do.
func overloaded(err error) bool {
	if errno, ok := errtree.Plain(err).(syscall.Errno); ok {
		return errno.Timeout()
	}
	said := clienterr.Read(err)
	return said.Overloaded() || hintIn(err) > 0 || timedOut(err) ||
		errtree.Any(err, func(err error) bool { return neterr.RefusedStream(err) || sqlerr.Overloaded(err) })
}

// isAnswer reports whether an error that is not retried shows that the server is
// well, as "not found" does.
func isAnswer(err error) bool {
	said := clienterr.Read(err)
	return !said.Retried && !isRemote(err, &said) && !errtree.Any(err, func(err error) bool {
		return permanent(err) || exhausted(err) || errtree.Matches(err, context.Canceled)
	})
}

// IsPermanent reports whether err holds the mark of [Permanent], so that no
// policy will retry it.
func IsPermanent(err error) bool {
	return errtree.Any(err, permanent)
}

// permanent judges one error, without what it wraps.
func permanent(err error) bool {
	_, marked := err.(*permanentError)
	return marked || strings.Contains(neterr.Flattened(err), neterr.MayBeApplied)
}

// IsExhausted reports whether a policy has already given up on err, so that a
// policy around it should not try again.
//
// There is one exception: a call that its context or [ErrDeadline] stopped before
// any retry. It has added no load, and the outer policy may have more time to offer.
func IsExhausted(err error) bool { return errtree.Any(err, exhausted) }

// exhausted judges one error, without what it wraps.
func exhausted(err error) bool {
	if e, ok := err.(*Error); ok {
		return e.exhausted()
	}
	_, count, _ := strings.Cut(neterr.Flattened(err), gaveUpAfter)
	return count != "" && !strings.HasPrefix(count, "1 ")
}

// IsTransient reports whether err is a connection failure or a timeout that no
// inner policy has exhausted (see [IsExhausted]). These are transient:
//
//   - a connection that was refused, reset, aborted or broken, and a network or
//     host that is down or unreachable, on Unix and on Windows;
//   - an error whose Timeout method says so, [context.DeadlineExceeded] included;
//   - a temporary DNS failure;
//   - a dial that finds no local port left, or no Unix socket;
//   - an HTTP/1 response that is cut short, and a damaged TLS record;
//   - an HTTP/2 connection that is lost or told to go away, and a stream reset
//     with INTERNAL_ERROR, REFUSED_STREAM, CANCEL or NO_ERROR;
//   - [io.ErrUnexpectedEOF], and an [io.EOF] that is wrapped in another error.
//
// A bare io.EOF is not: it is how readers and streams say that they ended well,
// and their callers compare it with ==. Where it means that a peer hung up, wrap
// it, as [net/http.Client] does. An unknown host, a bad certificate, any other
// TLS alert and [context.Canceled] are not transient either.
//
// Transient does not mean harmless to repeat: the request may have been applied.
func IsTransient(err error) bool {
	if transient, known := plainlyTransient(err); known {
		return transient
	}
	return err != io.EOF && errtree.Any(err, transient) && !IsExhausted(err)
}

// transient judges one error, without what it wraps.
func transient(err error) bool {
	if ours(err) {
		return outOfTime(err) // its Timeout method would walk the rest of the tree again
	}
	return neterr.Transient(err) || errtree.TimedOut(err)
}
