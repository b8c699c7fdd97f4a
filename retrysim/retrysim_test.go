package retrysim_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysim"
)

func candidates(texts ...string) (cs []retrysim.Candidate) {
	for _, text := range texts {
		cs = append(cs, retrysim.Candidate{Name: text, Policy: func() retry.Policy {
			p, err := retry.ParsePolicy(text, retry.Policy{RetryIf: retry.IsRetryable})
			if err != nil {
				panic(err)
			}
			return p
		}})
	}
	return cs
}

func compare(t testing.TB, s retrysim.Scenario, o retrysim.Options, texts ...string) []retrysim.Result {
	t.Helper()
	results, err := retrysim.Compare(t.Context(), s, candidates(texts...), o)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func near(t *testing.T, r retrysim.Result, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s: %s is %.4g, want %.4g ± %.2g", r.Name, what, got, want, tolerance)
	}
}

// The figures are those of AWS's own simulator.
func TestContention(t *testing.T) {
	for text, want := range map[string]struct{ attempts, seconds float64 }{
		"base=10ms jitter=none":        {18.6, 63.7},
		"base=10ms jitter=equal":       {8.12, 6.6},
		"base=10ms jitter=full":        {7.96, 4.9},
		"base=5ms jitter=decorrelated": {10.0, 4.2},
	} {
		r := compare(t, retrysim.Contention{}, retrysim.Options{Runs: 60}, "attempts=unlimited max=2s "+text)[0]
		near(t, r, "attempts", r.AttemptsPerCall, want.attempts, 0.05*want.attempts)
		near(t, r, "finish", r.Finish.Seconds(), want.seconds, 0.1*want.seconds)
		near(t, r, "success", r.SuccessRate, 1, 0)
	}
}

func TestFlakyAgreesWithTheClosedForm(t *testing.T) {
	for _, p := range []float64{0.2, 0.7, 1} {
		for i, r := range compare(t, retrysim.Flaky{Calls: 20_000, FailureRate: p}, retrysim.Options{}, "attempts=1", "attempts=2", "attempts=3") {
			near(t, r, "success", r.SuccessRate, 1-math.Pow(p, float64(i+1)), 0.01)
		}
	}
}

func TestFlakyFollowsThePolicysLimits(t *testing.T) {
	results := compare(t, retrysim.Flaky{Calls: 20_000}, retrysim.Options{}, "budget=10% burst=10", "jitter=none", "jitter=none elapsed=2s timeout=5ms")
	// With a attempts a call, successes are 0.8a and the budget holds a to 1 + 0.1 × 0.8a.
	near(t, results[0], "attempts", results[0].AttemptsPerCall, 1/0.92, 0.005)
	near(t, results[1], "p50", results[1].P50.Seconds(), 0.01, 1e-9)
	near(t, results[1], "p99", results[1].P99.Seconds(), 3.03, 1e-9)
	near(t, results[2], "attempts", results[2].AttemptsPerCall, 2, 0)
	near(t, results[2], "success", results[2].SuccessRate, 0, 0)
}

func TestJitterFlattensTheHerd(t *testing.T) {
	results := compare(t, retrysim.Herd{}, retrysim.Options{Runs: 2}, "attempts=6 jitter=none", "attempts=6 jitter=full", "attempts=6 jitter=full budget=10% burst=5")
	none, full := results[0], results[1]
	near(t, none, "success", none.SuccessRate, 0.25, 0) // five waves, and a queue's worth of each
	near(t, full, "success", full.SuccessRate, 1, 0.001)
	near(t, results[2], "success with a budget for each client", results[2].SuccessRate, full.SuccessRate, 0)
	if slices.Max(none.Load) < 10*slices.Max(full.Load) || none.Step != full.Step || len(none.Load) != len(full.Successes) {
		t.Errorf("peaks are %v and %v, in steps of %v and %v", slices.Max(none.Load), slices.Max(full.Load), none.Step, full.Step)
	}
	var retries float64
	for _, rate := range none.Load {
		retries += rate * none.Step.Seconds()
	}
	near(t, none, "retries in the timeline", retries, 1000*(none.AttemptsPerCall-1), 1e-6)
}

func TestTheSeedDecides(t *testing.T) {
	for _, s := range []retrysim.Scenario{
		retrysim.Outage{Rate: 20, Capacity: 25}, retrysim.Flaky{Calls: 1000}, retrysim.Herd{}, retrysim.Contention{},
	} {
		with := func(seed uint64) []retrysim.Result { return compare(t, s, retrysim.Options{Runs: 2, Seed: seed}, "") }
		if !cmp.Equal(with(1), with(1)) || cmp.Equal(with(1), with(2)) {
			t.Errorf("%T: want the same results for the same seed only", s)
		}
	}
}

func TestProgressRisesAndCancellingStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen []float64
	_, err := retrysim.Compare(ctx, retrysim.Flaky{Calls: 1e6}, candidates(""), retrysim.Options{Progress: func(done float64) {
		if seen = append(seen, done); len(seen) == 3 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || len(seen) != 3 || seen[1] <= seen[0] || seen[2] <= seen[1] || seen[2] > 0.5 {
		t.Errorf("got %v after progress of %v", err, seen)
	}
}

func BenchmarkCompare(b *testing.B) {
	for _, c := range []struct {
		name     string
		scenario retrysim.Scenario
		calls    float64
		runs     int
		policy   retry.Policy
	}{
		{"outage", retrysim.Outage{}, 50_400, 1, retry.Policy{}},
		{"outage-10x-longer", retrysim.Outage{Duration: 1800 * time.Second}, 504_000, 1, retry.Policy{}},
		{"outage-10x-denser", retrysim.Outage{Rate: 2800, Capacity: 3000, Queue: 6000}, 504_000, 1, retry.Policy{}},
		{"flaky", retrysim.Flaky{}, 100_000, 1, retry.Policy{}},
		{"flaky-10x", retrysim.Flaky{Calls: 1e6}, 1e6, 1, retry.Policy{}},
		{"herd", retrysim.Herd{}, 1000, 1, retry.Policy{}},
		{"herd-10x", retrysim.Herd{Clients: 10_000, Capacity: 5000, Queue: 500}, 10_000, 1, retry.Policy{}},
		{"contention", retrysim.Contention{}, 100, 300, retry.Policy{MaxAttempts: retry.Unlimited, BaseDelay: 10 * time.Millisecond, Jitter: retry.FullJitter}},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			cs, attempts := []retrysim.Candidate{{Policy: func() retry.Policy { return c.policy }}}, 0.0
			for b.Loop() {
				results, err := retrysim.Compare(b.Context(), c.scenario, cs, retrysim.Options{Runs: c.runs})
				if err != nil {
					b.Fatal(err)
				}
				attempts += results[0].AttemptsPerCall * c.calls * float64(c.runs)
			}
			b.ReportMetric(attempts/b.Elapsed().Seconds(), "attempts/s")
		})
	}
}

func TestTheRecommendedPolicyRecoversAndMasksFlakiness(t *testing.T) {
	gap := func(s retrysim.Scenario, rival func(*retry.Policy)) (points float64, ours retrysim.Result) {
		results, err := retrysim.Compare(t.Context(), s, []retrysim.Candidate{
			{Policy: retry.Recommended},
			{Policy: func() retry.Policy { p := retry.Recommended(); rival(&p); return p }},
		}, retrysim.Options{Runs: 1})
		if err != nil {
			t.Fatal(err)
		}
		return 100 * (results[1].SuccessRate - results[0].SuccessRate), results[0]
	}
	for _, s := range []retrysim.Outage{{}, {Rate: 28, Capacity: 30, Queue: 60}, {Rate: 150, StallFor: time.Minute}} {
		if points, ours := gap(s, func(p *retry.Policy) { p.MaxAttempts = 1 }); points > 3 || !ours.Recovered {
			t.Errorf("%+v: %.1f points under no retries; recovered is %v", s, points, ours.Recovered)
		}
	}
	for rate, limit := range map[float64]float64{0.2: 1, 0.5: 2, 0.7: 5} {
		if points, _ := gap(retrysim.Flaky{Calls: 20_000, FailureRate: rate}, func(p *retry.Policy) { p.Budget = nil }); points > limit {
			t.Errorf("at %v: %.1f points under no budget, want at most %v", rate, points, limit)
		}
	}
}

func TestOverload(t *testing.T) {
	results := compare(t, retrysim.Overload{}, retrysim.Options{Runs: 1}, "attempts=1", "attempts=4", recommended)
	// With g calls served a second, g + 0.1 × (600 − g) is the capacity of 300.
	near(t, results[0], "useful work", results[0].UsefulWork, 240/0.9/300, 0.01)
	near(t, results[1], "useful work", results[1].UsefulWork, 0.4, 0.05)
	near(t, results[2], "attempts", results[2].AttemptsPerCall, 1.1, 0.1)
	near(t, results[2], "p99, which holds two hints", results[2].P99.Seconds(), 2.2, 0.2)
}

const recommended = "attempts=4 base=100ms jitter=full budget=adaptive"

func TestAChainWithADeadBottom(t *testing.T) {
	for d := 1; d <= 5; d++ {
		for n := 1; n <= 4; n++ {
			for signals, want := range map[retrysim.Signals]float64{
				retrysim.SignalsNone: math.Pow(float64(n), float64(d)), retrysim.SignalsDown: float64(1 + d*(n-1)),
				retrysim.SignalsUp: float64(n), retrysim.SignalsBoth: float64(n),
			} {
				r := compare(t, retrysim.Chain{Depth: d, Signals: signals, Calls: 5}, retrysim.Options{}, fmt.Sprint("attempts=", n))[0]
				near(t, r, fmt.Sprintf("requests at depth %d with signals %d", d, signals), r.AttemptsPerCall, want, 0)
			}
		}
	}
}

func TestAChainWithOtherBottoms(t *testing.T) {
	r := compare(t, retrysim.Chain{FailureRate: 0.5, Signals: retrysim.SignalsBoth, Calls: 10_000}, retrysim.Options{}, "attempts=4")[0]
	near(t, r, "success", r.SuccessRate, 1-1.0/16, 0.01)

	// Every response is too late, so only the top has time to retry.
	r = compare(t, retrysim.Chain{Latency: time.Minute, Calls: 5}, retrysim.Options{}, "jitter=none timeout=1s")[0]
	near(t, r, "requests", r.AttemptsPerCall, 4, 0)
	near(t, r, "time", r.P50.Seconds(), 4+7, 0)

	r = compare(t, retrysim.Chain{Signals: retrysim.SignalsBoth}, retrysim.Options{}, recommended)[0]
	near(t, r, "requests with a budget", r.AttemptsPerCall, 1.109, 1e-9)
}

func TestFlakyShowsItsOwnQuantiles(t *testing.T) {
	s := retrysim.Flaky{Calls: 50_000, Latency: 40 * time.Millisecond, LatencyP99: 400 * time.Millisecond}
	results := compare(t, s, retrysim.Options{}, "attempts=1", "attempts=1 timeout=40ms")
	near(t, results[0], "p99", results[0].P99.Seconds(), 0.4, 0.02)
	near(t, results[1], "success", results[1].SuccessRate, 0.4, 0.01)
}

func TestOverloadOfAPoolAgreesWithTheClosedForm(t *testing.T) {
	r := compare(t, retrysim.Overload{Latency: 100 * time.Millisecond, Workers: 30}, retrysim.Options{Runs: 1}, "attempts=1")[0]
	near(t, r, "useful work", r.UsefulWork, 240/0.9/300, 0.015)
}
