package retry

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/meaning"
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

// IsRetryable reports whether err may pass, and nothing vetoes a retry: its [Diagnosis] is
// [KindTransient], [KindOverloaded] or [KindThrottled], with no Veto. That covers a lost
// connection, a timeout, and a server's "try again" as real clients and drivers report it.
//
// Retryable does not mean harmless to repeat: the request may have been applied.
func IsRetryable(err error) bool {
	var f failure
	f.read(err)
	return f.Retryable()
}

// hintIn is the RetryAfter of Recommended.
func hintIn(err error) time.Duration { return Diagnose(err).RetryAfter }

// A policy knows these two by their code, and asks its own reading of a failure in their
// place. That saves two more walks of the failure's tree.
var isRetryableCode, hintInCode = funcname.Entry(IsRetryable), funcname.Entry(hintIn)

// accepts reports whether c matches f. A nil c matches everything.
func (c Classifier) accepts(f *failure) bool {
	switch {
	case c == nil:
		return true
	case funcname.Entry(c) == isRetryableCode:
		return f.Retryable()
	}
	return c(f.forClassifier())
}

// hint returns the least wait after f.
func (p *Policy) hint(f *failure) time.Duration {
	switch {
	case f.course >= afterWait:
		return f.Hint
	case p.RetryAfter == nil:
		return f.MarkedHint
	case funcname.Entry(p.RetryAfter) == hintInCode:
		return f.Hint
	}
	if d := p.RetryAfter(f.forClassifier()); d > 0 {
		return d
	}
	return f.MarkedHint
}

// permanent is either kind of mark from Permanent.
const permanent = meaning.Permanent | meaning.StopMark

// factsOf returns what holds for err.
func factsOf(err error) meaning.Facts {
	var f failure
	f.read(err)
	return f.Facts
}

// IsPermanent reports whether err holds the mark of [Permanent], so that no
// policy will retry it.
func IsPermanent(err error) bool { return factsOf(err)&permanent != 0 }

// IsExhausted reports whether a policy has already given up on err, so that a
// policy around it should not try again.
//
// There is one exception: a call that its context or [ErrDeadline] stopped before
// any retry. It has added no load, and the outer policy may have more time to offer.
func IsExhausted(err error) bool { return factsOf(err)&meaning.Exhausted != 0 }

// IsTransient reports whether err is a connection failure or a timeout that no
// inner policy has exhausted (see [IsExhausted]). These are transient:
//
//   - a connection that was refused, reset, aborted or broken, and a network or
//     host that is down or unreachable, on Unix and on Windows;
//   - EPROTOTYPE and ENOTCONN from a socket that had connected, which macOS gives
//     when the peer closes during a write;
//   - a connection that the pool of net/http closed under a request;
//   - an error whose Timeout method says so, [context.DeadlineExceeded] included;
//   - a temporary DNS failure, on Windows too;
//   - a dial that finds no local port left, or no Unix socket;
//   - an HTTP/1 response that is cut short;
//   - a damaged TLS record, and the peer's TLS alert internal_error;
//   - an HTTP/2 connection that is lost or told to go away, and a stream reset
//     with INTERNAL_ERROR, REFUSED_STREAM, CANCEL or NO_ERROR;
//   - [io.ErrUnexpectedEOF], and an [io.EOF] that is wrapped in another error.
//
// A bare io.EOF is not: it is how readers and streams say that they ended well,
// and their callers compare it with ==. Where it means that a peer hung up, wrap
// it, as [net/http.Client] does. An unknown host, a bad certificate, any other
// TLS alert, EPIPE from a local pipe and [context.Canceled] are not transient either.
//
// Transient does not mean harmless to repeat: the request may have been applied. But a failure
// with the veto may_be_applied is not transient, unless it is [Permanent], which no policy retries.
func IsTransient(err error) bool {
	facts := factsOf(err)
	if facts&(meaning.MayBeApplied|meaning.Permanent) == meaning.MayBeApplied {
		return false // nothing else would stop a policy with this classifier
	}
	return facts&(meaning.Connection|meaning.Exhausted|meaning.TooLarge|meaning.TaughtVeto) == meaning.Connection
}
