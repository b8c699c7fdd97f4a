package retrysim

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/robustretry/retry"
)

var (
	small = Outage{Rate: 20, Duration: time.Minute, StallFor: 3 * time.Second, Latency: 40 * time.Millisecond, Workers: 2, Deadline: 3 * time.Second}
	quick = effort{search: 60_000, scout: 1, judge: 2500}
)

func search(t *testing.T, s Outage) []Result {
	t.Helper()
	results, err := tune(t.Context(), s, Options{Seed: 1}, quick)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func baseline(results []Result, name string) Result {
	return results[slices.IndexFunc(results, func(r Result) bool { return r.Tuning.Baseline == name })]
}

// rerun runs a row's text as a program would: over Recommended, and with no timeout but its own.
func rerun(t *testing.T, s Outage, text string, o Options) Result {
	t.Helper()
	s.Timeout = -1
	results, err := Compare(t.Context(), s, []Candidate{{Policy: func() retry.Policy {
		p, _ := retry.ParsePolicy(text, retry.Recommended())
		return p
	}}}, o)
	if err != nil {
		t.Fatal(err)
	}
	return results[0]
}

func TestEachRowOfTuneIsTheWholePolicy(t *testing.T) {
	flaky := small
	flaky.FailureRate = 0.2
	timed := flaky
	timed.Timeout = 500 * time.Millisecond
	for _, s := range []Outage{flaky, timed} {
		results := search(t, s)
		for _, r := range results {
			again := rerun(t, s, r.Name, Options{Seed: 1, Runs: r.Runs})
			if again.SuccessRate != r.SuccessRate || again.P99 != r.P99 {
				t.Errorf("%s has %v, and %v when it is pasted", r.Name, r.SuccessRate, again.SuccessRate)
			}
		}
		for _, name := range []string{"Recommended", "no retries"} {
			if r := baseline(results, name); policyOf(r.Name).AttemptTimeout != s.Timeout {
				t.Errorf("%s is %q, want a timeout of %v", name, r.Name, s.Timeout)
			}
		}
	}
	if !cmp.Equal(search(t, flaky), search(t, flaky)) {
		t.Error("the same seed gave another answer")
	}
}

func TestTuneKeepsRecommendedUnlessItIsBeaten(t *testing.T) {
	calm := small
	calm.StallFor = 1
	slow := Outage{Rate: 2, Latency: 8 * time.Second, LatencyP99: 40 * time.Second, Workers: 60}
	fast := Outage{Rate: 100, Duration: 10 * time.Second, StallAt: time.Second, StallFor: time.Second, Latency: time.Millisecond}
	for _, s := range []Outage{calm, slow, fast} {
		if best := search(t, s)[0]; best.Tuning.Baseline != "Recommended" || best.SuccessRate < 0.999 || best.Tuning.Verdict != "" {
			t.Errorf("%+v: the best is %q, with %v and %+v", s, best.Name, best.SuccessRate, best.Tuning)
		}
	}

	// Half of all attempts fail, so it pays to make more than four.
	flaky := Outage{Rate: 20, Duration: time.Minute, StallFor: 1, Latency: 40 * time.Millisecond, Workers: 20, FailureRate: 0.5}
	best := search(t, flaky)[0]
	fresh := rerun(t, flaky, best.Name, Options{Seed: 99}).SuccessRate - rerun(t, flaky, "", Options{Seed: 99}).SuccessRate
	if best.Tuning.Gain <= best.Tuning.Noise || math.Abs(fresh-best.Tuning.Gain) > 0.015 {
		t.Errorf("%q has %+v, and gains %v on other seeds", best.Name, best.Tuning, fresh)
	}
}

// With no budget this policy saves every call of a short stall, and a longer one buries the server.
func TestAPolicyThatCollapsesInAWorseOutageIsNotPicked(t *testing.T) {
	const fragile = "attempts=6 base=1s jitter=20% budget=none timeout=1s"
	s := Outage{Rate: 10, Duration: 100 * time.Second, Capacity: 30, Queue: 500, StallFor: 3 * time.Second, Timeout: time.Second}.filled()
	b := baselines{noRetries + " timeout=1s", recommended + " timeout=1s"}
	entries, err := b.judge(t.Context(), s, []string{fragile}, Options{Runs: 3, Progress: func(float64) {}})
	if err != nil {
		t.Fatal(err)
	}
	results := b.report(rank(entries))
	last := results[2]
	if last.Name != fragile || last.Tuning.Gain <= last.Tuning.Noise || last.Tuning.LongerStall > 0.5 ||
		!strings.HasPrefix(last.Tuning.Verdict, "never recovers in a longer stall; worse than no retries in a longer stall") {
		t.Errorf("the last is %q, with %+v", last.Name, last.Tuning)
	}
	if results[0].Tuning.Verdict != "" {
		t.Errorf("the first is %q, with %+v", results[0].Name, results[0].Tuning)
	}
}

func TestATieGoesToThePolicyThatFaresBetterInALongerStall(t *testing.T) {
	s := Outage{Rate: 10, Duration: time.Minute, StallFor: 3 * time.Second, Timeout: time.Second}.filled()
	b := baselines{noRetries + " timeout=1s", recommended + " timeout=1s"}
	entries, err := b.judge(t.Context(), s, []string{"attempts=1 timeout=4s", "attempts=1 timeout=none"}, Options{Runs: 3, Progress: func(float64) {}})
	if err != nil || rank(entries)[0].text != "attempts=1 timeout=none" {
		t.Errorf("got %q, %v", textsOf(rank(entries)), err)
	}
}

func TestTuneChoosesAPacerForAQuota(t *testing.T) {
	limited := Outage{Rate: 20, Duration: time.Minute, StallFor: 1, RateLimit: 10}
	if best := search(t, limited)[0]; policyOf(best.Name).Pacer == nil || best.SuccessRate < 0.995 {
		t.Errorf("the best is %q, with %v", best.Name, best.SuccessRate)
	}
}

func TestTuneSaysWhenNothingSurvives(t *testing.T) {
	full := small
	full.Rate = 48 // of 50
	full.Queue, full.Deadline = 5000, time.Second
	if best := search(t, full)[0]; !strings.Contains(best.Tuning.Verdict, "never recovers under a higher load") {
		t.Errorf("%q has %+v", best.Name, best.Tuning)
	}
}

func TestTuneReportsProgressAndStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen []float64
	_, err := tune(ctx, small, Options{Progress: func(done float64) {
		seen = append(seen, math.Round(1e6*done))
		if done > 0.6 {
			cancel()
		}
	}}, quick)
	if !errors.Is(err, context.Canceled) || !slices.IsSorted(seen) || len(seen) < 20 {
		t.Errorf("got %v after progress of %v", err, seen)
	}
}

func TestTuneTriesOnlyTextThatMeansTheSameOverRecommended(t *testing.T) {
	for _, text := range searchSpace(Outage{Latency: 1, Deadline: 1, RateLimit: 1}.filled(), rand.New(rand.NewPCG(0, 0))) {
		p, err := retry.ParsePolicy(text, retry.Recommended())
		keys, _, _ := strings.Cut(p.String(), " #")
		if err != nil || p.MaxAttempts > 1 && keys != policyOf(text).String() {
			t.Errorf("%q gives %s, %v", text, keys, err)
		}
	}
	if got, want := retry.Recommended().String(), policyOf(recommended).String(); !strings.HasPrefix(got, want) {
		t.Errorf("Recommended is %s, and our text for it is %s", got, want)
	}
}
