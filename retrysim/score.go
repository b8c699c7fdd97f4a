package retrysim

import (
	"context"
	"errors"
	"strings"
)

// A Grade is how one candidate fared in one of the standard scenarios.
type Grade struct {
	Scenario string // such as "outage"
	Result

	// Verdict is "" if nothing is amiss. Otherwise it is one or more of "never
	// recovers", "gives up calls that retries would save" and "multiplies load",
	// joined by "; ". It is "never ends" if the run passed a limit, and the Result
	// then has only its Name.
	Verdict string
}

// The standard scenarios, and what counts as a poor result in each. A herd and
// contention have no verdict: most policies lose calls there, and only comparing helps.
var standard = []struct {
	name       string
	scenario   Scenario
	minSuccess float64
	maxLoad    float64 // attempts per call
}{
	{name: "outage", scenario: Outage{}, maxLoad: 1.2},
	{name: "flaky", scenario: Flaky{}, minSuccess: 0.98},
	{name: "overload", scenario: Overload{}, maxLoad: 1.2},
	{name: "chain", scenario: Chain{Depth: 3}, maxLoad: 2},
	{name: "herd", scenario: Herd{}},
	{name: "contention", scenario: Contention{}},
}

// Score runs each candidate through every standard scenario: the zero [Outage],
// [Flaky], [Overload], [Herd] and [Contention], and a [Chain] of three hops with a
// dead bottom and no signals. It returns the grades by candidate, and then by
// scenario. A poor verdict is not an error.
func Score(ctx context.Context, cs []Candidate, o Options) ([]Grade, error) {
	if _, err := prepare(Flaky{}, cs, o); err != nil {
		return nil, err
	}
	var grades []Grade
	for _, c := range cs {
		for _, s := range standard {
			part, all := o, float64(len(cs)*len(standard))
			part.Progress = o.span(float64(len(grades))/all, float64(len(grades)+1)/all)
			results, err := Compare(ctx, s.scenario, []Candidate{c}, part)
			if errors.Is(err, errTooLarge) {
				grades = append(grades, Grade{s.name, Result{Name: c.Name}, "never ends"})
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
