package retrysim

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"
)

// A Grade is how one candidate fared in one of the standard scenarios.
type Grade struct {
	Scenario string // such as "outage"
	Result

	// Verdict is "" if nothing is amiss. Otherwise it is one or more of "never
	// recovers", "gives up calls that retries would save" and "multiplies load",
	// joined by "; ". It is "never ends" if the run passed a limit, and the Result
	// then has only its Name and Assumed.
	Verdict string
}

// Score runs each candidate through every standard scenario: the zero [Outage],
// [Flaky], [Overload], [Herd] and [Contention], and a [Chain] of three hops with a
// dead bottom and no signals. It returns the grades by candidate, and then by
// scenario. A poor verdict is not an error.
func Score(ctx context.Context, cs []Candidate, o Options) ([]Grade, error) {
	return score(ctx, []Scenario{Outage{}, Flaky{}, Overload{}, Chain{Depth: 3}, Herd{}, Contention{}}, cs, o)
}

// ScoreService is [Score] for the service that s describes. The outage is s, and the other
// scenarios take its rate, latency, capacity and deadline where they have such a setting.
// Each grade's [Result.Assumed] says what was run.
func ScoreService(ctx context.Context, s Outage, cs []Candidate, o Options) ([]Grade, error) {
	if _, err := s.plan(); err != nil {
		return nil, err
	}
	queue := s.Queue // as given, because each scenario has a default of its own
	s.Timeout = cmp.Or(s.Timeout, noTimeout)
	s = s.filled()
	l, capacity := s.sizing().latency(), s.sizing().throughput()

	// A surge must last for many requests of a slow service, and stay small for a large one.
	surge := seconds(math.Ceil(max(min(30, 100_000/capacity), 20*l.mean(), 1)))
	return score(ctx, []Scenario{
		s,
		Flaky{Rate: s.Rate, Latency: l.median, LatencyP99: s.LatencyP99, Deadline: s.Deadline},
		Overload{
			Rate: s.Rate, SurgeRate: min(2*capacity, maxRate), SurgeAt: (surge * 2 / 3).Round(time.Second), SurgeFor: surge, Duration: 3 * surge,
			Capacity: s.Capacity, Latency: s.Latency, LatencyP99: s.LatencyP99, Workers: s.Workers, Queue: queue, Deadline: s.Deadline,
		},
		Chain{Depth: 3, Rate: s.Rate, Latency: l.median, LatencyP99: s.LatencyP99},
		Herd{Capacity: s.Capacity, Latency: s.Latency, LatencyP99: s.LatencyP99, Workers: s.Workers, Queue: queue},
		Contention{},
	}, cs, o)
}

// The scenarios of a score, in order, and what counts as a poor result in each. A herd and
// contention have no verdict: most policies lose calls there, and only comparing helps.
var standard = []struct {
	name       string
	minSuccess float64
	maxLoad    float64 // attempts per call
}{
	{name: "outage", maxLoad: 1.2},
	{name: "flaky", minSuccess: 0.98},
	{name: "overload", maxLoad: 1.2},
	{name: "chain", maxLoad: 2},
	{name: "herd"},
	{name: "contention"},
}

func score(ctx context.Context, scenarios []Scenario, cs []Candidate, o Options) ([]Grade, error) {
	for _, s := range scenarios {
		if _, err := prepare(s, nil, o); err != nil {
			return nil, err
		}
	}
	if _, err := prepare(Contention{Clients: 1}, cs, o); err != nil { // which no policy makes too large
		return nil, err
	}
	var grades []Grade
	for _, c := range cs {
		for i, s := range standard {
			part, all := o, float64(len(cs)*len(standard))
			part.Progress = o.span(float64(len(grades))/all, float64(len(grades)+1)/all)
			results, err := Compare(ctx, scenarios[i], []Candidate{c}, part)
			if errors.Is(err, errTooLarge) {
				p, _ := scenarios[i].plan()
				grades = append(grades, Grade{s.name, Result{Name: c.Name, Assumed: p.assumed}, "never ends"})
				continue
			}
			if err != nil {
				return nil, err
			}
			r := results[0]
			var faults []string
			if s.name == "outage" && !r.Recovered {
				faults = append(faults, "never recovers")
			}
			if r.SuccessRate < s.minSuccess {
				faults = append(faults, "gives up calls that retries would save")
			}
			if s.maxLoad > 0 && r.AttemptsPerCall > s.maxLoad {
				faults = append(faults, "multiplies load")
			}
			grades = append(grades, Grade{s.name, r, strings.Join(faults, "; ")})
		}
	}
	return grades, nil
}
