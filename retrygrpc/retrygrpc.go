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
	"slices"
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

// policyFor returns a method's policy, and whether it is to be retried at all.
func (c *config) policyFor(method string) (retry.Policy, bool) {
	p := c.policy
	if p.Name == "" {
		p.Name = method
	}
	return p, c.retryable == nil || c.retryable(method)
}

// UnaryClientInterceptor retries unary calls under p. A nil RetryIf means
// [IsRetryable], and an empty Name the full method name. It panics if p is invalid.
func UnaryClientInterceptor(p retry.Policy, opts ...Option) grpc.UnaryClientInterceptor {
	c := newConfig(p, opts)
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		p, ok := c.policyFor(method)
		if !ok {
			return invoke(ctx, method, req, reply, cc, opts...)
		}
		callers, _ := ctx.Deadline()
		return do(ctx, p, func(ctx context.Context) (trailer metadata.MD, err error) {
			reconnect(ctx, cc)
			err = invoke(withCounts(ctx), method, req, reply, cc, append(slices.Clip(opts), grpc.Trailer(&trailer))...)
			// The clock is asked, because the server's reply may beat the context's timer.
			if deadline, _ := ctx.Deadline(); !deadline.Equal(callers) && status.Code(err) == codes.DeadlineExceeded && !time.Now().Before(deadline) {
				err = &timeoutError{status.Convert(err)}
			}
			return trailer, err
		})
	}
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
	if cc == nil || retry.Retries(ctx) == 0 || cc.GetState() != connectivity.TransientFailure {
		return
	}
	cc.ResetConnectBackoff()
	ctx, cancel := context.WithTimeout(ctx, reconnectTime)
	defer cancel()
	cc.WaitForStateChange(ctx, connectivity.TransientFailure)
}

const attemptsHeader = "grpc-previous-rpc-attempts"

// withCounts tells the server which try this is.
func withCounts(ctx context.Context) context.Context {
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
