package retrysim_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysim"
)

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
