// Package retrygrpc retries gRPC calls, as client interceptors. Its server
// interceptors keep retries from multiplying across services.
//
// The client interceptors honour the grpc-retry-pushback-ms trailer and the RetryInfo
// detail, and send grpc-previous-rpc-attempts. After giving up, the status is
// exactly the server's, and [errors.As] still finds the [*retry.Error]. If the
// caller's context ended, the code is Canceled or DeadlineExceeded.
//
// A call may have been applied if its connection is lost, its stream is reset or it
// times out after the request left. It is then retried only if its method is safe to
// repeat (see [Methods]). Otherwise its error is [retry.Permanent].
//
// Retries do not make a channel dial. Shorten its own waits with
// [grpc.WithConnectParams], or a restart of the server fails calls for a second.
//
// The retry policy of a service config runs below the interceptors, so the two
// multiply; [grpc.WithDisableRetry] turns that one off.
package retrygrpc

import (
	"context"
	"errors"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

// An Option adjusts an interceptor.
type Option func(*config)

// Methods says which methods are safe to repeat, given a name such as
// "/billing.Billing/Charge". Those that retryable accepts are retried even if they may
// have been applied. The others get one attempt, whose error is [retry.Permanent] if it
// may have been applied.
//
// Without it, or with nil, any call is retried if it never left or the server itself
// answered. One that may have been applied is retried only if
//
//   - its method has an idempotency_level in its registered descriptor,
//   - its request has a field request_id that is set,
//   - its method's name begins with the word Get, List, BatchGet, Search, Read or Watch, or
//   - it is the standard health check.
func Methods(retryable func(fullMethod string) bool) Option {
	return func(c *config) { c.retryable = retryable }
}

type config struct {
	policy    retry.Policy
	retryable func(string) bool
}

func newConfig(p retry.Policy, opts []Option) *config {
	if err := p.Validate(); err != nil {
		panic(err)
	}
	if p.RetryIf == nil {
		p.RetryIf = IsRetryable
	}
	c := &config{policy: p}
	for _, opt := range opts {
		opt(c)
	}
	return c
}

func (c *config) policyFor(method string) retry.Policy {
	p := c.policy
	if p.Name == "" {
		p.Name = method
	}
	return p
}

// UnaryClientInterceptor retries unary calls under p. A nil RetryIf means
// [IsRetryable], and an empty Name the full method name. It panics if p is invalid.
func UnaryClientInterceptor(p retry.Policy, opts ...Option) grpc.UnaryClientInterceptor {
	c := newConfig(p, opts)
	fast := p.Observer == nil && p.MaxElapsed == 0 && p.ResetAfter == 0 && p.AttemptTimeout == 0
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		call := unary{c.guardFor(method), req, reply, cc, invoke, opts}
		if call.excluded {
			return call.once(ctx)
		}
		if !fast || ctx.Err() != nil {
			return call.run(ctx, c.policyFor(method), nil)
		}
		// Fast path: when nothing times or watches the call, the first attempt is
		// made here, which saves copying and checking the policy.
		seen, err := call.attempt(ctx)
		if err != nil {
			return call.run(ctx, c.policyFor(method), &begun{ctx, seen, err})
		}
		p.Budget.Deposit()
		return nil
	}
}

// A unary is the arguments of one call.
type unary struct {
	guard
	req, reply any
	cc         *grpc.ClientConn
	invoke     grpc.UnaryInvoker
	opts       []grpc.CallOption
}

func (u *unary) attempt(ctx context.Context) (evidence, error) {
	r := new(recorder)
	opts := r.options(u.opts, !u.safe || !canEmpty(u.reply))
	err := u.invoke(prepare(ctx), u.method, u.req, u.reply, u.cc, opts...)
	return r.evidence(), err
}

// check returns an attempt's error, made permanent if a retry is not safe.
func (u *unary) check(ctx context.Context, seen evidence, err error) error {
	if err == nil {
		return nil
	}
	err = u.checkApplied(ctx, u.req, seen, err)
	if seen.spoils(u.reply) {
		return u.refuse(ctx, spoiledReply, seen, err)
	}
	return err
}

// run makes the attempts under p. first is nil unless the first has been made.
func (u *unary) run(ctx context.Context, p retry.Policy, first *begun) error {
	if first != nil {
		ctx = first
	}
	callers, _ := ctx.Deadline()
	used := first != nil // the caller's values, by an attempt
	return do(ctx, p, func(ctx context.Context) (trailer metadata.MD, err error) {
		if first != nil && first.err != nil {
			err, first.err = first.err, nil
			return first.seen.trailer, u.check(ctx, first.seen, err)
		}
		if used {
			emptyReply(u.reply)
			emptyOptions(u.opts)
		}
		used = true
		seen, err := u.attempt(ctx)
		if deadline, _ := ctx.Deadline(); !deadline.Equal(callers) && status.Code(err) == codes.DeadlineExceeded && pastDeadline(ctx) {
			err = &timeoutError{status.Convert(err)}
		}
		return seen.trailer, u.check(ctx, seen, err)
	})
}

// A begun is the context of a call whose first attempt has failed already. It hides
// its end until the policy has that failure, which would be lost otherwise.
type begun struct {
	context.Context
	seen evidence
	err  error // nil once the policy has it
}

func (c *begun) Err() error {
	if c.err != nil {
		return nil
	}
	return c.Context.Err()
}

// do retries attempt, translating between gRPC's errors and the policy's.
func do(ctx context.Context, p retry.Policy, attempt func(context.Context) (trailer metadata.MD, err error)) error {
	retried, applied := false, false
	err := retry.DoVoid(ctx, p, func(attemptCtx context.Context) error {
		trailer, err := attempt(attemptCtx)
		if err == nil {
			return nil
		}
		// The policy keeps the failure before this one only if it sees the
		// context's own error, not a status that stands for it.
		if ended := ctx.Err(); retried && ended != nil && status.Code(err) == status.FromContextError(ended).Code() {
			applied = isMarkedApplied(err)
			return ended
		}
		retried = true
		return withHints(err, trailer)
	})
	if err == nil {
		return nil
	}

	ended := ctx.Err()
	if gaveUp, ok := err.(*retry.Error); ended != nil && (err == ended || ok && errors.Is(gaveUp.Reason, ended)) {
		err = &statusError{err, status.New(status.FromContextError(ended).Code(), err.Error())}
	}
	if applied {
		return markApplied(err)
	}
	return withStatus(err)
}

const attemptsHeader = "grpc-previous-rpc-attempts"

// prepare returns the context of an attempt, which tells the server which try this is.
func prepare(ctx context.Context) context.Context {
	retries, remote := retry.Retries(ctx), retry.RemoteRetries(ctx)
	if retries == 0 && remote == 0 {
		return ctx
	}
	md, _ := metadata.FromOutgoingContext(ctx)
	md = md.Copy() // which is never nil
	if retries > 0 {
		md.Set(attemptsHeader, strconv.Itoa(retries))
	}
	if remote > 0 {
		md.Set(countKey, strconv.Itoa(remote))
	}
	return metadata.NewOutgoingContext(ctx, md)
}
