package retry_test

import (
	"context"
	"testing"

	"github.com/robustretry/retry"
)

func TestRetriesAddsUpEnclosingCalls(t *testing.T) {
	type key struct{}
	p := instant()
	p.MaxAttempts, p.AttemptTimeout = 3, minute
	var kept []ctxT
	inner := retry.WrapVoid(func(ctx ctxT) error { kept = append(kept, ctx); return errFlaky }, p)
	_ = retry.DoVoid(context.WithValue(t.Context(), key{}, "value"), p, inner)

	var counts []int // read afterwards: a context that f keeps must not change
	for _, ctx := range kept {
		counts = append(counts, retry.Retries(ctx))
		equal(t, "the caller's value", ctx.Value(key{}), "value")
	}
	equal(t, "Retries", counts, []int{0, 1, 2, 1, 2, 3, 2, 3, 4})
}

func TestKeptContextsNeverChange(t *testing.T) {
	p := instant()
	p.MaxAttempts = 20
	var kept []ctxT
	_ = retry.DoVoid(t.Context(), p, func(ctx ctxT) error { kept = append(kept, ctx); return errFlaky })
	for i, ctx := range kept {
		equal(t, "Retries", retry.Retries(ctx), i)
	}
}
