package retrygrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

// UnaryClientInterceptor retries unary calls under p. A nil RetryIf means [IsRetryable], or
// [retry.IsRetryable] if p has a Diagnose. An empty Name means the full method name. It panics
// if p is invalid.
//
// A unary call is retried even if the handler sent headers before it failed. gRPC's built-in
// retries would stop there, but many servers set their headers early.
//
// Each retry sends grpc-previous-rpc-attempts, counting the retries of enclosing calls too. Call
// options apply to each attempt, so a grpc.OnFinish callback runs once for each. grpc.Header,
// grpc.Trailer and grpc.Peer tell of the last attempt only.
//
// The reply is reset before each retry, because some codecs, such as vtprotobuf's, add to what it
// holds. A reply that is not a protocol buffer cannot be reset. If an attempt may have written to
// one, the error is Permanent and a warning says why.
//
// Any DeadlineExceeded after the request left may have been applied, since the server shares the
// deadline and may report it first. Such an error is Permanent for a method that is not safe to
// repeat, even if the timeout was an outer policy's or p has MaxAttempts 1. In the last case the
// log line is at level Debug.
//
// Negative pushback on a status that would be retried also matches [retry.ErrServerStop].
func UnaryClientInterceptor(p retry.Policy, opts ...Option) grpc.UnaryClientInterceptor {
	c := newConfig(p, opts)
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		g := c.guardFor(method)
		if g.excluded {
			r, opts := recordAll(opts)
			if err := invoke(ctx, method, req, reply, cc, opts...); err != nil {
				return g.failOutside(ctx, failure{err: err, seen: r.evidence()})
			}
			return nil
		}
		record := recordAll
		if g.safe && canEmpty(reply) {
			record = recordTrailer
		}

		call, err := retry.Begin(ctx, &c.policy)
		if err != nil {
			return neverBegun(err)
		}
		defer call.Release()
		call.Name, call.KeepsNothing = g.name(), true
		for retried := false; ; retried = true {
			timed, err := call.Attempt()
			switch {
			case err != nil && !retried:
				return neverBegun(err)
			case err != nil:
				return forCaller(ctx, err)
			case retried:
				emptyReply(reply)
				emptyOptions(opts)
			}

			r, opts := record(opts)
			var again bool
			if inject := call.Fault(method); inject != nil {
				f := unaryFault(prepare(timed), inject, method, req, reply, cc, invoke, opts)
				f.retried = retried
				again, err = g.fail(ctx, &call, f)
			} else if failed := invoke(prepare(timed), method, req, reply, cc, opts...); failed != nil {
				f := unaryFailure(failed, timedOut(ctx, timed), r.evidence(), reply)
				f.req, f.retried = req, retried
				again, err = g.fail(ctx, &call, f)
			} else {
				again, err = call.Done(nil)
				err = forCaller(ctx, err)
			}
			if !again {
				return err
			}
		}
	}
}

func unaryFailure(err error, timedOut bool, seen evidence, reply any) failure {
	f := failure{err: err, seen: seen}
	if timedOut && status.Code(err) == codes.DeadlineExceeded {
		f.err = &timeoutError{status.Convert(err)}
	}
	if seen.spoils(reply) {
		f.usedUp = spoiledReply
	}
	return f
}
