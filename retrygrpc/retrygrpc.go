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
	"strconv"

	"google.golang.org/grpc/metadata"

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
//   - its method's name begins with the word Get, List, BatchGet, Search, Read or Watch,
//     and has none of the words And, Or, Then and Modify, or
//   - it is the standard health check.
//
// A failure for which [retry.Policy.Diagnose] says NotApplied counts as one that never left.
func Methods(retryable func(fullMethod string) bool) Option {
	return func(c *config) { c.retryable = retryable }
}

type config struct {
	policy    retry.Policy
	logOnly   retry.Policy // for a failure outside the retries, which the budget and the observer do not hear of
	retryable func(string) bool
}

func newConfig(p retry.Policy, opts []Option) *config {
	if err := p.Validate(); err != nil {
		panic(err)
	}
	if p.RetryIf == nil {
		p.RetryIf = IsRetryable
		if p.Diagnose != nil { // which may know an error that has no status, from an interceptor further down
			p.RetryIf = retry.IsRetryable
		}
	}
	c := &config{policy: p, logOnly: retry.Policy{RetryIf: p.RetryIf, Diagnose: p.Diagnose, Logger: p.Logger}}
	for _, opt := range opts {
		opt(c)
	}
	return c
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
