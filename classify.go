package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/neterr"
)

// A Classifier reports whether an error is worth retrying.
//
// Where retries may be nested, use And(c, Not(IsExhausted)) so that they do not
// multiply. [IsTransient] has that built in.
type Classifier func(error) bool

// Is matches the errors in which [errors.Is] would find one of the targets. Like
// [As], it passes over a nil pointer inside an error, where that might panic.
func Is(targets ...error) Classifier {
	targets = slices.Clone(targets)
	isTarget := func(err error) bool {
		custom, _ := err.(interface{ Is(error) bool })
		return slices.ContainsFunc(targets, func(target error) bool {
			return reflect.ValueOf(target).Comparable() && err == target || custom != nil && custom.Is(target)
		})
	}
	return func(err error) bool { return errtree.Any(err, isTarget) }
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
		var found E
		return errtree.Any(err, func(err error) (ok bool) {
			if found, ok = err.(E); ok {
				return true
			}
			custom, ok := err.(interface{ As(any) bool })
			return ok && custom.As(&found)
		}) && match(found)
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

// IsExhausted reports whether an inner policy has given up on err for a reason
// other than its context. The end of that context and [ErrDeadline] do not
// count, because an outer policy may have a fresh context to offer.
func IsExhausted(err error) bool {
	return errtree.Any(err, func(err error) bool {
		e, ok := err.(*Error)
		return ok && !errors.Is(e.Reason, context.Canceled) && !errors.Is(e.Reason, context.DeadlineExceeded)
	})
}

// IsTransient reports whether err is a connection failure or a timeout that no
// inner policy has exhausted (see [IsExhausted]). These are transient:
//
//   - a connection that was refused, reset, aborted or broken, and a network or
//     host that is down or unreachable, on Unix and on Windows;
//   - an error whose Timeout method says so, [context.DeadlineExceeded] included;
//   - a temporary DNS failure;
//   - an HTTP/2 stream reset with INTERNAL_ERROR or REFUSED_STREAM;
//   - [io.ErrUnexpectedEOF], and an [io.EOF] that is wrapped in another error.
//
// A bare io.EOF is not: it is how readers and streams say that they ended well,
// and their callers compare it with ==. Where it means that a peer hung up, wrap
// it, as [net/http.Client] does. An unknown host, a bad certificate, a TLS alert
// and [context.Canceled] are not transient either.
//
// Transient does not mean harmless to repeat: the request may have been applied.
func IsTransient(err error) bool {
	return err != io.EOF && errtree.Any(err, neterr.Transient) && !IsExhausted(err)
}
