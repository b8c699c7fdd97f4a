package retrysim_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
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

// The figures are those of an independent model.
func TestOutage(t *testing.T) {
	results := compare(t, retrysim.Outage{}, retrysim.Options{Runs: 3}, "attempts=1", "attempts=4 budget=10%", "attempts=4", "attempts=1 timeout=5s")
	for _, r := range results[:2] {
		near(t, r, "success", r.SuccessRate, 0.86, 0.02)
		near(t, r, "attempts", r.AttemptsPerCall, 1, 0.01)
		near(t, r, "recovery", r.Recovery.Seconds(), 17.5, 5.5)
	}
	storm := results[2]
	near(t, storm, "success", storm.SuccessRate, 0.11, 0.01)
	near(t, storm, "attempts", storm.AttemptsPerCall, 3.67, 0.03)
	if storm.Recovered {
		t.Errorf("%s recovered after %v", storm.Name, storm.Recovery)
	}
	// A caller who outwaits the whole queue wastes none of the server's work.
	near(t, results[3], "recovery", results[3].Recovery.Seconds(), 2, 1)
}

func TestRecoveryDoesNotDependOnTheRate(t *testing.T) {
	for _, rate := range []float64{0.05, 0.5, 5, 50} {
		for _, c := range []struct {
			why             string
			s               retrysim.Outage
			text            string
			want, tolerance float64 // in seconds
		}{
			{"there is no stall", retrysim.Outage{StallFor: 1}, "attempts=1", 0, 0},
			{"half fail anyway", retrysim.Outage{StallFor: 1, FailureRate: 0.5}, "attempts=1", 0, 0},
			{"the backlog is soon gone", retrysim.Outage{Capacity: 3000}, "attempts=1", 0, 1},
			{"so it is here", retrysim.Outage{Capacity: 3000, FailureRate: 0.5}, recommended, 0, 1},
			// The server gains on the backlog of 400 s at one second a second, until the wait is the timeout.
			{"half the capacity is spare", retrysim.Outage{
				Capacity: 2 * rate, Queue: 1e6, StallFor: 400 * time.Second, Duration: 1500 * time.Second, Timeout: 100 * time.Second,
			}, "attempts=1", 300, 110},
		} {
			c.s.Rate = rate
			r := compare(t, c.s, retrysim.Options{Runs: min(int(100/rate), 20)}, c.text)[0]
			if !r.Recovered || math.Abs(r.Recovery.Seconds()-c.want) > c.tolerance {
				t.Errorf("at %v a second, where %s: recovered is %v after %v, want %v s", rate, c.why, r.Recovered, r.Recovery, c.want)
			}
		}
		storm := retrysim.Outage{Rate: rate, Capacity: 1.1 * rate, StallAt: 1, StallFor: seconds(100 / rate), Duration: seconds(500 / rate), Timeout: seconds(10 / rate)}
		if r := compare(t, storm, retrysim.Options{Runs: 1}, "attempts=4")[0]; r.Recovered {
			t.Errorf("at %v a second a storm recovered after %v", rate, r.Recovery)
		}
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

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

func TestCompareNamesWhatIsWrong(t *testing.T) {
	valid := candidates("")
	for want, c := range map[string]struct {
		s    retrysim.Scenario
		cs   []retrysim.Candidate
		runs int
	}{
		"scenario is nil":     {nil, valid, 0},
		"Runs is -1":          {retrysim.Herd{}, valid, -1},
		"FailureRate is NaN":  {retrysim.Flaky{FailureRate: math.NaN()}, valid, 0},
		"Calls is 2000000000": {retrysim.Flaky{Calls: 2e9}, valid, 0},
		"number of calls":     {retrysim.Outage{Rate: 1e6}, valid, 0},
		"within Duration":     {retrysim.Outage{Duration: 25 * time.Second}, valid, 0},
		"leave Capacity out":  {retrysim.Outage{Capacity: 1, Latency: 1, Workers: 1}, valid, 0},
		"below the median":    {retrysim.Outage{Latency: 2, LatencyP99: 1}, valid, 0},
		"Depth is 33":         {retrysim.Chain{Depth: 33}, valid, 0},
		"SurgeFor":            {retrysim.Overload{Duration: time.Second}, valid, 0},
		"in progress at once": {retrysim.Flaky{Calls: 1e7, Rate: 1e6, Latency: time.Minute}, valid, 0},
		"use fewer clients":   {retrysim.Contention{Clients: 100_000}, candidates("attempts=unlimited max=2s"), 0},
		"Queue is -1":         {retrysim.Herd{Queue: -1}, valid, 0},
		"Hop is -1ns":         {retrysim.Contention{Hop: -1}, valid, 0},
		`"x" has no Policy`:   {retrysim.Herd{}, []retrysim.Candidate{{Name: "x"}}, 0},
		"MaxDelay is -1ns":    {retrysim.Herd{}, []retrysim.Candidate{{Policy: func() retry.Policy { return retry.Policy{MaxDelay: -1} }}}, 0},
		"may never end":       {retrysim.Flaky{Calls: 10, FailureRate: 1}, candidates("attempts=unlimited"), 0},
		"100 simulated years": {retrysim.Herd{}, candidates("base=2500000h"), 0},
	} {
		if _, err := retrysim.Compare(t.Context(), c.s, c.cs, retrysim.Options{Runs: c.runs}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// Each of these would take many seconds to reach its limit.
func TestARunThatWouldPassALimitIsRefusedEarly(t *testing.T) {
	const attempts, atOnce = "size limit of 2", "more than 3000000 calls"
	for _, c := range []struct {
		s          retrysim.Scenario
		text, want string
	}{
		{retrysim.Chain{Depth: 30}, "attempts=4", attempts},
		{retrysim.Chain{Depth: 30, Calls: 1}, "attempts=4", attempts},
		{retrysim.Chain{Depth: 30}, "attempts=4 base=1ms timeout=1h", attempts},
		{retrysim.Flaky{FailureRate: 1}, "attempts=1000", attempts},
		{retrysim.Flaky{FailureRate: 1}, "attempts=unlimited elapsed=1h", attempts},
		{retrysim.Flaky{FailureRate: 1, Calls: 1e7, Rate: 1e6}, "attempts=4", atOnce},
		{retrysim.Herd{Clients: 1e6, Capacity: 10}, "attempts=unlimited", "size limit of 3"},
		{retrysim.Outage{Rate: 1e6, Duration: 10 * time.Second, StallAt: 1, StallFor: 1}, "attempts=4", atOnce},
		{retrysim.Outage{Rate: 1e6, Duration: 10 * time.Second, StallAt: 1, StallFor: 9 * time.Second, Queue: 1e7, Timeout: -1}, "attempts=1", atOnce},
		{retrysim.Outage{Duration: 2 * time.Hour, StallFor: time.Hour}, "attempts=unlimited", "size limit of 4"},
		{retrysim.Overload{SurgeRate: 1e6, SurgeFor: 9 * time.Second}, "attempts=4", atOnce},
	} {
		started := false
		_, err := retrysim.Compare(t.Context(), c.s, candidates(c.text), retrysim.Options{Progress: func(float64) { started = true }})
		if started || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v under %s: started is %v, and the error is %v", c.s, c.text, started, err)
		}
	}
}

func TestPatienceInALongStallIsNotTakenForAStorm(t *testing.T) {
	s := retrysim.Outage{Rate: 1, Duration: time.Hour, StallFor: 50 * time.Minute, Queue: 1, Timeout: -1}
	r := compare(t, s, retrysim.Options{Runs: 1}, "attempts=unlimited max=2s")[0]
	near(t, r, "success", r.SuccessRate, 1, 0)
	near(t, r, "attempts", r.AttemptsPerCall, 625, 40)
}

func TestALongButBoundedRunEnds(t *testing.T) {
	r := compare(t, retrysim.Flaky{Calls: 1, FailureRate: 1}, retrysim.Options{}, "attempts=2000100 jitter=none")[0]
	near(t, r, "attempts", r.AttemptsPerCall, 2_000_100, 0)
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

// steady is a service with no stall, whose callers wait as long as it takes.
func steady(s retrysim.Outage) retrysim.Outage {
	s.StallFor, s.Timeout, s.Queue = 1, time.Hour, 1_000_000
	return s
}

func TestAnIdleServerShowsItsOwnQuantiles(t *testing.T) {
	s := steady(retrysim.Outage{Latency: 40 * time.Millisecond, LatencyP99: 400 * time.Millisecond, Workers: 1000})
	r := compare(t, s, retrysim.Options{Runs: 2}, "attempts=1")[0]
	near(t, r, "p50", r.P50.Seconds(), 0.04, 0.001)
	near(t, r, "p99", r.P99.Seconds(), 0.4, 0.015)
}

func TestAnOutagesFailureRateAgreesWithTheClosedForm(t *testing.T) {
	s := steady(retrysim.Outage{Rate: 100, Workers: 4, FailureRate: 0.5})
	for i, r := range compare(t, s, retrysim.Options{Runs: 1}, "attempts=1", "attempts=2", "attempts=3") {
		near(t, r, "success", r.SuccessRate, 1-math.Pow(0.5, float64(i+1)), 0.01)
	}
}

// A caller's deadline turns the share of successes into the distribution of the time
// in the system. For M/D/1 Erlang's formula gives that.
func TestWaitingTimesAgreeWithMD1(t *testing.T) {
	const rate, service = 70, 10 * time.Millisecond
	for _, wait := range []float64{0, 0.005, 0.015, 0.04} {
		want := 0.0
		for k := 0.0; k*service.Seconds() <= wait; k++ {
			x := rate * (k*service.Seconds() - wait)
			want += (1 - rate*service.Seconds()) * math.Pow(x, k) / math.Gamma(k+1) * math.Exp(-x)
		}
		s := steady(retrysim.Outage{Rate: rate, Duration: 1000 * time.Second, Latency: service, Workers: 1, Deadline: service + time.Duration(wait*1e9)})
		r := compare(t, s, retrysim.Options{Runs: 1}, "attempts=1")[0]
		near(t, r, fmt.Sprint("the share that waits at most ", wait), r.SuccessRate, want, 0.015)
	}
}

func TestAnyTwoSettingsGiveTheCapacity(t *testing.T) {
	for _, s := range []retrysim.Outage{{}, {Workers: 8}, {Latency: 20 * time.Millisecond}, {Latency: 20 * time.Millisecond, Workers: 6}} {
		r := compare(t, s, retrysim.Options{Runs: 1}, "attempts=1")[0]
		near(t, r, "utilization", s.Utilization(), 280.0/300, 1e-6)
		near(t, r, "success", r.SuccessRate, 0.865, 0.02)
	}
}

func TestEachClientHasItsOwnBudgetAndADeadlineEndsRetries(t *testing.T) {
	dead := retrysim.Outage{Rate: 10, Duration: 100 * time.Second, FailureRate: 1, Clients: 50}
	r := compare(t, dead, retrysim.Options{Runs: 4}, "budget=10% burst=10")[0]
	near(t, r, "attempts", r.AttemptsPerCall, 1.5, 0.03)

	dead.Deadline, dead.StallFor = 2*time.Second, 1
	r = compare(t, dead, retrysim.Options{Runs: 1}, "attempts=unlimited jitter=none")[0]
	near(t, r, "attempts", r.AttemptsPerCall, 2, 0)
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

func TestScore(t *testing.T) {
	grades, err := retrysim.Score(t.Context(), candidates("attempts=1", "attempts=4", recommended), retrysim.Options{Runs: 1})
	var got []string
	for _, g := range grades {
		if g.Verdict != "" {
			got = append(got, g.Name+", "+g.Scenario+": "+g.Verdict)
		}
	}
	if diff := cmp.Diff([]string{
		"attempts=1, flaky: gives up calls that retries would save",
		"attempts=4, outage: never recovers; multiplies load", "attempts=4, overload: multiplies load", "attempts=4, chain: multiplies load",
	}, got); diff != "" || err != nil || len(grades) != 18 {
		t.Errorf("%d grades, the error %v, and %s", len(grades), err, diff)
	}
}

func TestScoreServiceUsesThatServiceEverywhere(t *testing.T) {
	slow := retrysim.Outage{Rate: 10, Latency: 2 * time.Second, Workers: 100}
	grades, err := retrysim.ScoreService(t.Context(), slow, candidates(recommended, recommended+" timeout=1s"), retrysim.Options{Runs: 1})
	if err != nil {
		t.Fatal(err)
	}
	for i, g := range grades[:5] {
		if hasty := grades[6+i]; g.Verdict != "" || g.SuccessRate == 0 && g.Scenario != "chain" || hasty.SuccessRate > 0 {
			t.Errorf("%s: %v succeed with the verdict %q, and %v under a timeout below the latency", g.Scenario, g.SuccessRate, g.Verdict, hasty.SuccessRate)
		}
	}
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
