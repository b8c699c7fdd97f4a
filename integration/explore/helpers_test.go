package explore_test

import (
	"context"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/subtest"
	"github.com/robustretry/retry/retrytest"
)

// twins checks that exactly the given runs find a scenario's bug, and that none fails once it is mended.
func twins[S any](t *testing.T, scenario func(t *testing.T, ctx context.Context, mended bool) (S, error), finds []string, opts ...retrytest.Option) {
	explore := func(mended bool) func(*testing.T) {
		return func(t *testing.T) {
			retrytest.Explore(t, func(t *testing.T, ctx context.Context) (S, error) { return scenario(t, ctx, mended) }, opts...)
		}
	}
	t.Run("bug", func(t *testing.T) { subtest.Run(t, explore(false)).Failed(finds...) })
	t.Run("mended", explore(true))
}

func named(name string, p retry.Policy) retry.Policy {
	p.Name = name
	return p
}
