package retry_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/robustretry/retry"
)

//go:noinline
func succeed(context.Context) (int, error) { return 1, nil }

//go:noinline
func fail(context.Context) (int, error) { return 0, errFlaky }

// everyFourth returns a function that fails three times for each success.
func everyFourth() func(context.Context) (int, error) {
	calls := 0
	return func(context.Context) (int, error) {
		if calls++; calls%4 != 0 {
			return 0, errFlaky
		}
		return 1, nil
	}
}

// byHand is the baseline: the least that a decorator of four attempts can do.
//
//go:noinline
func byHand(f func(context.Context) (int, error)) func(context.Context) (int, error) {
	return func(ctx context.Context) (v int, err error) {
		for range 4 {
			if err := ctx.Err(); err != nil {
				return v, err
			}
			if v, err = f(ctx); err == nil {
				break
			}
		}
		return v, err
	}
}

func bench(b *testing.B, name string, f func(context.Context) (int, error)) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		ctx := b.Context()
		for b.Loop() {
			_, _ = f(ctx)
		}
	})
}

func BenchmarkFirstTry(b *testing.B) {
	bench(b, "impl=hand", byHand(succeed))
	bench(b, "impl=Wrap", retry.Wrap(succeed, retry.Recommended()))
	b.Run("impl=Wrap1", func(b *testing.B) {
		b.ReportAllocs()
		ctx, f := b.Context(), retry.Wrap1(succeedWith, retry.Recommended())
		for b.Loop() {
			_, _ = f(ctx, 1)
		}
	})
	bench(b, "impl=Wrap+Pacer", retry.Wrap(succeed, retry.RateLimited()))
	bench(b, "impl=Wrap+MaxElapsed", retry.Wrap(succeed, retry.Policy{MaxElapsed: minute}))
	bench(b, "impl=Wrap+Observer", retry.Wrap(succeed, retry.Policy{Observer: func(context.Context, retry.Event) {}}))
	b.Run("impl=WrapVoid1", func(b *testing.B) {
		b.ReportAllocs()
		ctx, f := b.Context(), retry.WrapVoid1(func(context.Context, int) error { return nil }, retry.Recommended())
		for b.Loop() {
			_ = f(ctx, 1)
		}
	})
	bench(b, "impl=WrapFunc", retry.WrapFunc(succeed, retry.Recommended()))
	b.Run("impl=Do", func(b *testing.B) {
		b.ReportAllocs()
		ctx, p := b.Context(), retry.Recommended()
		for b.Loop() {
			_, _ = retry.Do(ctx, p, succeed)
		}
	})
}

//go:noinline
func succeedWith(_ context.Context, n int) (int, error) { return n, nil }

func timedByHand(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, minute)
	defer cancel()
	return succeed(ctx)
}

func withAttemptTimeout() retry.Policy {
	p := retry.Recommended()
	p.AttemptTimeout = minute
	return p
}

func BenchmarkAttemptTimeout(b *testing.B) {
	bench(b, "impl=hand", byHand(timedByHand))
	bench(b, "impl=Wrap", retry.Wrap(succeed, withAttemptTimeout()))
}

func BenchmarkThreeRetries(b *testing.B) {
	bench(b, "impl=hand", byHand(everyFourth()))
	bench(b, "impl=Wrap", retry.Wrap(everyFourth(), instant()))
}

func BenchmarkGiveUp(b *testing.B) {
	bench(b, "impl=hand", byHand(fail))
	bench(b, "impl=Wrap", retry.Wrap(fail, instant()))
}

// A client's error, which Recommended has to read by reflection.
func BenchmarkThreeRetriesOfA503(b *testing.B) {
	p, calls, failure := recommended(), 0, fmt.Errorf("get: %w", responding(503, "Content-Type", "text/plain"))
	p.Backoff, p.Budget = instant().Backoff, nil
	bench(b, "impl=Wrap", retry.Wrap(func(context.Context) (int, error) {
		if calls++; calls%4 != 0 {
			return 0, failure
		}
		return 1, nil
	}, p))
}
