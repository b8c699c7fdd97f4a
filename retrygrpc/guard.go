package retrygrpc

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

// This file gives a failure to a retry.Call, refusing the retries that are not safe, and
// gives the Call's errors their status.

// The details in the log for not retrying.
const (
	mayBeApplied  = "the call may have been applied; if its method is safe to repeat, accept it in retrygrpc.Methods"
	spoiledReply  = "the reply may hold part of this attempt's answer, and cannot be emptied because it is not a protocol buffer"
	sharedRequest = "the stream's request may have changed since it was sent, and cannot be copied because it is not a proto.Message"
)

// A guard stops the retries of one call that are not safe.
type guard struct {
	*config
	method   string
	safe     bool // Methods accepts it or, without Methods, its name says that it only reads
	excluded bool // Methods rejects it
}

func (c *config) guardFor(method string) guard {
	if c.retryable == nil {
		return guard{config: c, method: method, safe: onlyReads(method)}
	}
	accepted := c.retryable(method)
	return guard{config: c, method: method, safe: accepted, excluded: !accepted}
}

func (g guard) name() string {
	if g.policy.Name != "" {
		return g.policy.Name
	}
	return g.method
}

// A failure is all that is known of an attempt that failed.
type failure struct {
	err     error
	seen    evidence
	req     any
	usedUp  string // what a retry would lack, if anything
	retried bool   // the attempt was not the first
}

// fail is Call.Done for a failure. ctx is the caller's.
func (g guard) fail(ctx context.Context, call *retry.Call, f failure) (again bool, _ error) {
	err, ended := withHints(f.seen.clarify(f.err), f.seen.trailer), ctx.Err()
	// A Call keeps the failure before this one only if it gets the context's own error, and
	// not a status that stands for it.
	echo := ended != nil && (f.err == ended || f.retried && status.Code(f.err) == status.FromContextError(ended).Code())
	if echo {
		err = ended
	}
	switch {
	case g.mayApplyTwice(f):
		err = refuseApplied(ctx, call, err)
	case f.usedUp != "":
		err = call.Refuse(err, retry.Refusal{Detail: f.usedUp})
	default:
		again, err = call.Done(err)
	}
	if echo {
		return again, withCode(err, status.FromContextError(ended).Code())
	}
	return again, forCaller(ctx, err)
}

// failOutside returns the caller's error for a failure that no Call of ours is waiting for: that
// of a method that Methods rejects, or of a stream after its first message. An outer policy
// might retry it, so it too is refused if that is not safe.
func (g guard) failOutside(ctx context.Context, f failure) error {
	if !g.mayApplyTwice(f) {
		return f.seen.clarify(f.err)
	}
	call, err := retry.Begin(context.WithoutCancel(ctx), &g.logOnly)
	if err == nil {
		_, err = call.Attempt()
	}
	if err != nil {
		return withStatus(retry.Permanent(f.err))
	}
	call.Name = g.name()
	return withStatus(refuseApplied(ctx, &call, f.err))
}

// mayApplyTwice reports whether the attempt may have been applied, and a repeat would do harm.
func (g guard) mayApplyTwice(f failure) bool {
	if g.safe || !f.seen.mayBeApplied(f.err) {
		return false
	}
	if !g.excluded && (declaredIdempotent(g.method) || hasRequestID(f.req)) {
		return false
	}
	// retry.Diagnose is not asked. It knows only the error, and the evidence shows that the request left.
	return g.policy.Diagnose == nil || !g.policy.Diagnose(f.err).NotApplied
}

// refuseApplied ends call with a failure that may have been applied.
func refuseApplied(ctx context.Context, call *retry.Call, err error) error {
	why := retry.Refusal{MayBeApplied: true, Detail: mayBeApplied}
	switch {
	case ctx.Err() == context.Canceled:
		why.Level = slog.LevelDebug
	case pastDeadline(ctx) || IsRetryable(err):
		// An outer policy would have retried it, so warn whatever our RetryIf says.
		// The deadline may be that policy's AttemptTimeout.
		call.RetryIf = nil
	}
	return call.Refuse(err, why)
}

// pastDeadline asks the clock, because the server's reply may beat the context's timer.
func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

// timedOut reports whether AttemptTimeout has ended an attempt's context. ctx is the caller's.
func timedOut(ctx, attempt context.Context) bool {
	return attempt.Err() == context.DeadlineExceeded && ctx.Err() == nil
}

// forCaller gives the error that ends a call its status: that of the caller's context if its end
// is the reason, and otherwise the server's.
func forCaller(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	ended := ctx.Err()
	if gaveUp, ok := err.(*retry.Error); ended != nil && (err == ended || ok && errors.Is(gaveUp.Reason, ended)) {
		return withCode(err, status.FromContextError(ended).Code())
	}
	return withStatus(err)
}

// neverBegun gives a status to the error of a call that ended before its first attempt.
func neverBegun(err error) error {
	if statusIn(err) != nil {
		return withStatus(err)
	}
	if code := status.FromContextError(err).Code(); code != codes.Unknown {
		return withCode(err, code)
	}
	return withCode(err, codes.Unavailable) // as for a call that finds no connection
}

func withCode(err error, code codes.Code) error {
	if err == nil {
		return nil
	}
	return &statusError{err, status.New(code, err.Error())}
}
