package retry_test

import (
	"context"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

// pacedShapes has each way to make a call of f under p.
func pacedShapes(p retry.Policy, f func(context.Context) error) map[string]func(context.Context) error {
	valued := func(ctx context.Context) (int, error) { return 0, f(ctx) }
	one := func(ctx context.Context, _ int) (int, error) { return valued(ctx) }
	observed := p
	observed.Observer = func(context.Context, retry.Event) {}

	wrap, watched, wrap1, reflected := retry.Wrap(valued, p), retry.Wrap(valued, observed), retry.Wrap1(one, p), retry.WrapFunc(one, p)
	wrap2 := retry.Wrap2(func(ctx context.Context, a, _ int) (int, error) { return one(ctx, a) }, p)
	upload := retry.WrapVoid1(func(ctx context.Context, _ io.Reader) error { return f(ctx) }, p)
	anything := retry.WrapVoid1(func(ctx context.Context, _ any) error { return f(ctx) }, p)
	batch := retry.WrapBatch(func(ctx context.Context, _ []int) ([]retry.Result[int], error) {
		return []retry.Result[int]{{Err: f(ctx)}}, nil
	}, p)
	open := retry.WrapReader(func(ctx context.Context, _ int64) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("")), f(ctx)
	}, p)
	seq := retry.WrapSeq(func(ctx context.Context, _ int) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) { yield(valued(ctx)) }
	}, func(int) int { return 0 }, p)

	return map[string]func(context.Context) error{
		"Wrap":        func(ctx context.Context) error { _, err := wrap(ctx); return err },
		"an Observer": func(ctx context.Context) error { _, err := watched(ctx); return err },
		"Wrap1":       func(ctx context.Context) error { _, err := wrap1(ctx, 1); return err },
		"Wrap2":       func(ctx context.Context) error { _, err := wrap2(ctx, 1, 2); return err },
		"WrapFunc":    func(ctx context.Context) error { _, err := reflected(ctx, 1); return err },
		"WrapVoid":    retry.WrapVoid(f, p),
		"a reader":    func(ctx context.Context) error { return upload(ctx, strings.NewReader("")) },
		"an any":      func(ctx context.Context) error { return anything(ctx, 1) },
		"Do":          func(ctx context.Context) error { return retry.DoVoid(ctx, p, f) },
		"nested":      retry.WrapVoid(retry.WrapVoid(retry.WrapVoid(f, p), p), p),
		"WrapBatch":   func(ctx context.Context) error { _, err := batch(ctx, []int{1}); return err },
		"WrapReader": func(ctx context.Context) error {
			r, err := open(ctx, 0)
			if err != nil {
				return err
			}
			return r.Close()
		},
		"WrapSeq": func(ctx context.Context) (err error) {
			for _, last := range seq(ctx, 0) {
				err = last
			}
			return err
		},
	}
}

func TestEveryShapeTeachesThePacerAndTakesOneTurnForEachAttempt(t *testing.T) {
	for name := range pacedShapes(retry.Policy{}, func(context.Context) error { return nil }) {
		synctest.Test(t, func(t *testing.T) {
			s := newQuotaServer(nil, 0)
			call := pacedShapes(rateLimited(), func(ctx context.Context) error {
				_ = s.call(ctx)
				if len(s.arrivals) == 1 {
					return errThrottled
				}
				return nil
			})[name]
			for range 3 {
				equal(t, name, call(t.Context()), nil)
			}
			equal(t, name, s.arrivals, []time.Duration{0, 250 * ms, 500 * ms, 750 * ms})

			ctx, cancel := context.WithTimeout(t.Context(), ms)
			defer cancel()
			matches(t, call(ctx), retry.ErrDeadline)
			equal(t, name+": requests", len(s.arrivals), 4)
		})
	}
}

func TestAnOuterTurnServesOneInnerCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := pacing(), newQuotaServer(nil, 0)
		inner := retry.WrapVoid(s.call, p)
		_ = retry.DoVoid(t.Context(), p, func(ctx context.Context) error { _ = inner(ctx); return inner(ctx) })
		equal(t, "two inner calls", s.arrivals, []time.Duration{250 * ms, 500 * ms})

		p, s = pacing(), newQuotaServer(nil, 0)
		_ = retry.DoVoid(t.Context(), p, func(ctx context.Context) error {
			failOnce(p, retry.After(errThrottled, minute))
			return retry.DoVoid(ctx, p, s.call)
		})
		equal(t, "not during a pause", s.arrivals, []time.Duration{minute + 500*ms})

		other := rateLimited()
		failOnce(other, retry.After(errThrottled, minute))
		s = newQuotaServer(nil, 0)
		_ = retry.DoVoid(t.Context(), pacing(), retry.WrapVoid(s.call, other))
		equal(t, "nor under another pacer", s.arrivals, []time.Duration{minute})
	})
}

func TestAReadersReopeningTakesATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := pacing(), newQuotaServer(nil, 0)
		p.Backoff = func(int) time.Duration { return 0 }
		r := must(retry.WrapReader(func(ctx context.Context, offset int64) (io.ReadCloser, error) {
			end := map[int64]error{0: io.ErrUnexpectedEOF, 1: io.EOF}[offset]
			return io.NopCloser(io.MultiReader(strings.NewReader("x"), iotest.ErrReader(end))), s.call(ctx)
		}, p)(t.Context(), 0))
		defer r.Close()
		equal(t, "text", string(must(io.ReadAll(r))), "xx")
		equal(t, "openings", s.arrivals, []time.Duration{250 * ms, 500 * ms})
	})
}

func TestAnyItemOfABatchTeachesThePacer(t *testing.T) {
	p := rateLimited()
	p.MaxAttempts = 1
	_, _ = retry.WrapBatch(func(context.Context, []int) ([]retry.Result[int], error) {
		return []retry.Result[int]{{Err: responding(500)}, {Err: errThrottled}}, nil
	}, p)(t.Context(), []int{1, 2})
	equal(t, "rate", p.Pacer.Rate(), 4)
}

func TestFailoverRefusesAPacer(t *testing.T) {
	mentions(t, panicOf(func() { retry.Failover(rateLimited(), succeed, succeed) }), "Pacer", "one quota")
	mentions(t, panicOf(func() { retry.Failover1(rateLimited(), succeedWith) }), "Pacer", "one quota")
}

func TestAPacerThatIsNotPacingAllocatesNothing(t *testing.T) {
	well, ctx := func(context.Context) error { return nil }, t.Context()
	without := pacedShapes(recommended(), well)
	for name, call := range pacedShapes(rateLimited(), well) {
		if name != "WrapReader" { // its goroutines make the count vary
			allocs := func(f func(context.Context) error) float64 { return testing.AllocsPerRun(100, func() { _ = f(ctx) }) }
			inRange(t, name, allocs(call), 0, allocs(without[name]))
		}
	}
}

func TestPaceInPolicyText(t *testing.T) {
	base := rateLimited()
	mentions(t, base.String(), "attempts=20 ", "burst=100 pace=adaptive #", "MaxRetryAfter 2m0s")
	equal(t, "printed without one", strings.Contains(retry.Recommended().String(), "pace"), false)

	pacerAfter := func(p retry.Policy, err error) string {
		switch {
		case err != nil:
			return err.Error()
		case p.Pacer == nil:
			return "none"
		case p.Pacer == base.Pacer:
			return "same"
		}
		return "new"
	}
	const refused = `retry: invalid policy text: pace is "10/s", want adaptive or none`
	for text, want := range map[string][3]string{
		"attempts=3":      {"same", "same", "none"},
		"pace=adaptive":   {"new", "same", "new"},
		"Pacer: Adaptive": {"new", "same", "new"},
		"pace=none":       {"none", "none", "none"},
		"pace=off":        {"none", "none", "none"},
		"pace=10/s":       {refused, refused, refused},
	} {
		equal(t, text, [3]string{
			pacerAfter(retry.ParsePolicy(text, base)), pacerAfter(retry.Settings{text}.Apply(base)), pacerAfter(retry.Settings{text}.Apply(retry.Policy{})),
		}, want)
	}
}

func TestARoundOfABatchIsOneRefusal(t *testing.T) {
	turns := func(wrap func(f func(context.Context) error) func(context.Context) error) (at []time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			s := newQuotaServer(nil, 0)
			call := wrap(func(ctx context.Context) error {
				_ = s.call(ctx)
				if len(s.arrivals) <= 6 {
					return errThrottled
				}
				return nil
			})
			for range 30 {
				must(0, call(t.Context()))
			}
			at = s.arrivals
		})
		return at
	}
	single := turns(func(f func(context.Context) error) func(context.Context) error {
		return retry.WrapVoid(f, rateLimited())
	})
	batched := turns(func(f func(context.Context) error) func(context.Context) error {
		send := retry.WrapBatch(func(ctx context.Context, items []int) ([]retry.Result[int], error) {
			return slices.Repeat([]retry.Result[int]{{Err: f(ctx)}}, len(items)), nil
		}, rateLimited())
		return func(ctx context.Context) error { _, err := send(ctx, make([]int, 10)); return err }
	})
	equal(t, "turns", batched, single)
}
