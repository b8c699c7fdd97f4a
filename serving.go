package retry

import (
	"context"

	"github.com/robustretry/retry/internal/serving"
	"github.com/robustretry/retry/internal/signals"
)

// Serving returns the context in which a server of any protocol should serve a
// request, so that retries do not multiply from service to service. Packages
// retryhttp and retrygrpc call it for theirs. retries is what the request said: 0 on
// a first try. It replaces any count in ctx, and a negative one is 0.
//
// Every policy under that context follows two rules for remote failures, which are
// the kinds that [IsRetryable] accepts, less a transaction's conflict:
//
//   - If retries is above 0, the policy makes one attempt and gives up with
//     [ErrCallerRetrying], and [Hedge] starts no second. A policy whose budget is at
//     least nine-tenths full is exempt, because its dependency is healthy.
//   - respond reports whether a policy gave up after retrying, was refused by its
//     budget, or saw [ErrServerStop]. If so, and the response is a failure that
//     would be retried, the server should ask its caller not to.
//
// Call respond as the response begins. The rules and the count end there, so a long
// stream, or work that outlives the request, retries as usual. Polling, [Progress]
// and a [Policy.ResetAfter] restart are never affected. respond is safe for
// concurrent use, and always returns what it did the first time.
func Serving(ctx context.Context, retries int) (_ context.Context, respond func() (gaveUp bool)) {
	c := &serving.Context{Context: ctx, Retries: retries}
	return c, c.Respond
}

// RemoteRetries returns the count that a client should send with a request: that of
// the request being served (see [Serving]), plus the retries of remote failures that
// led to the attempt that ctx belongs to. It is 0 on a plain first try.
func RemoteRetries(ctx context.Context) int {
	switch c := ctx.Value(serving.CountKey{}).(type) {
	case *serving.Context:
		return c.CallerRetries()
	case *retryContext:
		enclosing := RemoteRetries(c.Context)
		return enclosing + min(c.remoteCount(), Unlimited-enclosing)
	}
	return 0
}

// callerRetrying reports whether the request being served leaves the retrying of a remote
// failure to its caller. b is the budget that would pay.
func callerRetrying(ctx context.Context, b *Budget) bool {
	retries := serving.From(ctx).CallerRetries()
	return retries > 0 && signals.Rule(signals.Facts{CallerRetries: retries, BudgetFill: b.fill()}).CallerRetrying
}

// tellCaller passes the end of a call on to the request being served, if the rules say so.
func tellCaller(ctx context.Context, facts signals.Facts) {
	if signals.Rule(facts).TellCaller {
		serving.From(ctx).GiveUp()
	}
}
