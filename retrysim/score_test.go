package retrysim_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/robustretry/retry/retrysim"
)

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
