// Package retrygrpc retries gRPC calls, as client interceptors. Its server
// interceptors keep retries from multiplying across services.
//
// The client interceptors honour the grpc-retry-pushback-ms trailer and the RetryInfo
// detail, and send grpc-previous-rpc-attempts. After giving up, the status is
// exactly the server's, and [errors.As] still finds the [*retry.Error]. If the
// caller's context ended, the code is Canceled or DeadlineExceeded.
//
// Unavailable does not promise that a call was not applied. Use [Methods] to
// leave out the methods that are not safe to repeat.
//
// The retry policy of a service config runs below the interceptors, so the two
// multiply; [grpc.WithDisableRetry] turns that one off.
package retrygrpc

import (
	"context"
	"errors"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

// An Option adjusts an interceptor.
type Option func(*config)

// Methods limits an interceptor to the methods for which retryable is true, given
// a name such as "/billing.Billing/Charge". The others pass through untouched.
// Without it, or with nil, all are retried.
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

// retries reports whether a method is to be retried at all.
func (c *config) retries(method string) bool { return c.retryable == nil || c.retryable(method) }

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
		if !c.retries(method) {
			return invoke(ctx, method, req, reply, cc, opts...)
		}
		call := unary{method, req, reply, cc, invoke, opts}
		if !fast || ctx.Err() != nil {
			return call.run(ctx, c.policyFor(method), nil)
		}
		// Fast path: when nothing times or watches the call, the first attempt is
		// made here, which saves copying and checking the policy.
		trailer, err := call.attempt(ctx)
		if err != nil {
			return call.run(ctx, c.policyFor(method), &begun{ctx, trailer, err})
		}
		p.Budget.Deposit()
		return nil
	}
}

// A unary is the arguments of one call.
type unary struct {
	method     string
	req, reply any
	cc         *grpc.ClientConn
	invoke     grpc.UnaryInvoker
	opts       []grpc.CallOption
}

func (u *unary) attempt(ctx context.Context) (trailer metadata.MD, err error) {
	capture := new(struct { // these share one allocation
		trailer metadata.MD
		opts    [2]grpc.CallOption
	})
	opts := append(append(capture.opts[:0], u.opts...), grpc.Trailer(&capture.trailer))
	err = u.invoke(prepare(ctx, u.cc), u.method, u.req, u.reply, u.cc, opts...)
	return capture.trailer, err
}

// run makes the attempts under p. first is nil unless the first has been made.
func (u *unary) run(ctx context.Context, p retry.Policy, first *begun) error {
	if first != nil {
		ctx = first
	}
	callers, _ := ctx.Deadline()
	return do(ctx, p, func(ctx context.Context) (trailer metadata.MD, err error) {
		if first != nil && first.err != nil {
			trailer, err, first.err = first.trailer, first.err, nil
			return trailer, err
		}
		trailer, err = u.attempt(ctx)
		// The clock is asked, because the server's reply may beat the context's timer.
		if deadline, _ := ctx.Deadline(); !deadline.Equal(callers) && status.Code(err) == codes.DeadlineExceeded && !time.Now().Before(deadline) {
			err = &timeoutError{status.Convert(err)}
		}
		return trailer, err
	})
}

// A begun is the context of a call whose first attempt has failed already. It hides
// its end until the policy has that failure, which would be lost otherwise.
type begun struct {
	context.Context
	trailer metadata.MD
	err     error // nil once the policy has it
}

func (c *begun) Err() error {
	if c.err != nil {
		return nil
	}
	return c.Context.Err()
}

// do retries attempt, translating between gRPC's errors and the policy's.
func do(ctx context.Context, p retry.Policy, attempt func(context.Context) (trailer metadata.MD, err error)) error {
	retried := false
	err := retry.DoVoid(ctx, p, func(attemptCtx context.Context) error {
		trailer, err := attempt(attemptCtx)
		if err == nil {
			return nil
		}
		// The policy keeps the failure before this one only if it sees the
		// context's own error, not a status that stands for it.
		if ended := ctx.Err(); retried && ended != nil && status.Code(err) == status.FromContextError(ended).Code() {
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
		return &statusError{err, status.New(status.FromContextError(ended).Code(), err.Error())}
	}
	return withStatus(err)
}

// reconnectTime is the longest that a retry waits for the dial that it asked for.
// A dial that takes longer goes on, and serves the next retry.
const reconnectTime = 50 * time.Millisecond

// reconnect makes a retry dial, if the channel has no connection. By itself a
// channel waits a second or more between dials and fails every call meanwhile, so
// all the retries could be spent without one of them reaching the network.
func reconnect(ctx context.Context, cc *grpc.ClientConn) {
	if cc == nil || cc.GetState() != connectivity.TransientFailure {
		return
	}
	cc.ResetConnectBackoff()
	ctx, cancel := context.WithTimeout(ctx, reconnectTime)
	defer cancel()
	cc.WaitForStateChange(ctx, connectivity.TransientFailure)
}

const attemptsHeader = "grpc-previous-rpc-attempts"

// prepare returns the context of an attempt, which tells the server which try this
// is. For a retry it also makes the channel dial.
func prepare(ctx context.Context, cc *grpc.ClientConn) context.Context {
	retries, remote := retry.Retries(ctx), retry.RemoteRetries(ctx)
	if retries == 0 && remote == 0 {
		return ctx
	}
	md, _ := metadata.FromOutgoingContext(ctx)
	md = md.Copy() // which is never nil
	if retries > 0 {
		reconnect(ctx, cc)
		md.Set(attemptsHeader, strconv.Itoa(retries))
	}
	if remote > 0 {
		md.Set(countKey, strconv.Itoa(remote))
	}
	return metadata.NewOutgoingContext(ctx, md)
}
