package retrysim

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/robustretry/retry"
)

func TestTune(t *testing.T) {
	small := Outage{Rate: 20, Duration: time.Minute, StallFor: 3 * time.Second, Latency: 40 * time.Millisecond, Workers: 2, Deadline: 3 * time.Second}
	flaky, calm := small, small
	flaky.FailureRate, calm.StallFor = 0.2, 1
	search := func(s Outage) []Result {
		results, err := tune(t.Context(), s, Options{Seed: 1}, effort{search: 100_000, scout: 1, judge: 5000})
		if err != nil {
			t.Fatal(err)
		}
		return results
	}

	results := search(flaky)
	if !cmp.Equal(results, search(flaky)) {
		t.Error("the same seed gave another answer")
	}
	for _, text := range []string{noRetries, recommended} {
		if !slices.ContainsFunc(results, func(r Result) bool { return r.Name == text }) {
			t.Errorf("%q is not among the results", text)
		}
	}
	fresh, _ := Compare(t.Context(), flaky, candidatesOf(results[0].Name, noRetries, "attempts=4", recommended), Options{Seed: 99})
	for _, rival := range fresh[1:] {
		if fresh[0].SuccessRate < rival.SuccessRate-0.01 {
			t.Errorf("%s has %v, and %s has %v", fresh[0].Name, fresh[0].SuccessRate, rival.Name, rival.SuccessRate)
		}
	}
	if best := search(calm)[0].Name; best != noRetries {
		t.Errorf("where nothing fails the best is %q, want the simplest", best)
	}
}

func TestTuneTriesOnlyValidText(t *testing.T) {
	for _, text := range searchSpace(Outage{Latency: 1, Deadline: 1}, 1) {
		if _, err := retry.ParsePolicy(text, retry.Policy{}); err != nil {
			t.Error(err)
		}
	}
	want, _ := retry.ParsePolicy(recommended, retry.Policy{RetryIf: retry.IsRetryable, RetryAfter: retry.Recommended().RetryAfter})
	if got := retry.Recommended().String(); got != want.String() {
		t.Errorf("Recommended is %s, and our text for it is %s", got, want)
	}
}
