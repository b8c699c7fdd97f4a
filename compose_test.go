package retry_test

import (
	"context"
	"testing"

	"github.com/robustretry/retry"
)

type (
	handler    func(context.Context) (int, error)
	middleware func(handler) handler
	endpoint   func(context.Context, string) (int, error)
)

func TestChainPutsTheFirstLayerOutermost(t *testing.T) {
	trace := ""
	tag := func(name string) middleware {
		return func(next handler) handler {
			return func(ctx ctxT) (int, error) { trace += name; return next(ctx) }
		}
	}
	var chain middleware = retry.Chain(tag("a"), retry.Middleware[handler](instant()), tag("b"))
	v, err := chain(play(errFlaky, errFlaky, nil).call)(t.Context())
	equal(t, "error", err, nil)
	equal(t, "value", v, 3)
	equal(t, "trace", trace, "abbb")
}

func TestLayersAllocateNothing(t *testing.T) {
	ctx := t.Context()
	f := retry.Chain(retry.Chain[handler](), retry.Middleware[handler](instant()))(succeed)
	equal(t, "Middleware", testing.AllocsPerRun(100, func() { _, _ = f(ctx) }), 0)

	g := retry.Chain(retry.Middleware1[endpoint](instant()))(func(ctx ctxT, s string) (int, error) {
		if s == "flaky" && retry.Retries(ctx) == 0 {
			return 0, errFlaky
		}
		return len(s), nil
	})
	equal(t, "Middleware1", testing.AllocsPerRun(100, func() { _, _ = g(ctx, "ok") }), 0)
	equal(t, "Middleware1's value", must(g(ctx, "flaky")), 5)
}

func TestBadLayersPanicAtOnce(t *testing.T) {
	mentions(t, panicOf(func() { retry.Chain(retry.Chain[handler](), nil) }), "layer 2 is nil")
	mentions(t, panicOf(func() { retry.Middleware[handler](retry.Policy{MaxDelay: -1}) }), "MaxDelay")
	mentions(t, panicOf(func() { retry.Middleware1[endpoint](retry.Policy{MaxDelay: -1}) }), "MaxDelay")
}
