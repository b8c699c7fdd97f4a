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
