package retrysim_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/robustretry/retry/retrysim"
)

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
