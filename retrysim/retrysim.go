// Package retrysim shows what a retry policy will do to a service, by running it
// against a model on simulated time.
//
// Every decision comes from the real [retry.Policy.Next], [retry.Budget] and
// arithmetic of [retry.Pacer].
// Results are deterministic: the same scenario, policies and [Options] give the
// same figures. The command retrysim prints them as a table, JSON or a chart.
//
// [Tune] finds the best policy for a service, [Score] grades policies in the standard
// scenarios, and [Compare] runs any one scenario.
//
// Every simulated failure satisfies [retry.IsRetryable], and all but the refusals of a rate
// limit satisfy [retry.IsTransient]. A policy's ResetAfter, Logger and Observer play no part.
package retrysim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/exp/stats"

	"github.com/robustretry/retry"
)

// A Scenario is an [Outage], a [Flaky], an [Overload], a [Chain], a [Herd] or a
// [Contention]. Their zero values work.
type Scenario interface {
	plan() (plan, error)
}

// A Candidate is a policy to try.
type Candidate struct {
	// Name labels the Result.
	Name string

	// Policy is called once for each client of each run, so that each can get
	// a fresh Budget. Leave its Rand nil to have it seeded. Its Pacer only says
	// that the client has one, and is left as it is.
	Policy func() retry.Policy

	// NoTimeout says that a policy with no AttemptTimeout is to run with none,
	// whatever [Outage.Timeout] says.
	NoTimeout bool
}

// Options adjust [Compare]. The zero value works.
type Options struct {
	// Runs is the number of runs to average, at most 10,000. Zero means 8 for
	// an Outage, 1 for a Flaky or a Chain, 4 for an Overload, 10 for a Herd and
	// 300 for a Contention.
	Runs int

	// Seed picks the random numbers. Every candidate meets the same arrivals.
	Seed uint64

	// Progress, if not nil, is called now and then with the share of the work
	// that is done, from 0 to 1.
	Progress func(done float64)
}

// A Result is how one candidate fared. Each figure is a mean over the runs.
type Result struct {
	Name string // the Candidate's
	Runs int

	// Assumed is the scenario that was run, with every default filled in.
	Assumed Scenario

	SuccessRate     float64 // the share of calls that succeeded, from 0 to 1
	AttemptsPerCall float64

	// P50 and P99 are quantiles of the time from a call's start until it
	// succeeded or gave up.
	P50, P99 time.Duration

	// Finish is when the last call ended.
	Finish time.Duration

	// Recovered reports whether the scenario is an Outage and every run
	// recovered from it. Only then is Recovery set.
	Recovered bool
	Recovery  time.Duration

	// UsefulWork is set for an Overload: the calls that succeeded during the surge,
	// as a share of what the server could have done.
	UsefulWork float64

	// QuotaUsed and Refused are set for an Outage with a RateLimit. They are the requests that
	// it accepted as a share of those that it could have until the last one came, and the share
	// of all requests that it refused.
	QuotaUsed, Refused float64

	// Load and Successes are the attempts that started and the calls that
	// succeeded, per second, in each Step of time from zero. All the results of
	// one comparison have the same Step and length.
	Step            time.Duration
	Load, Successes []float64

	// Pace is the attempts a second that the clients' pacers allowed together in each Step, and
	// zero while they were not pacing. It is nil if they never were.
	Pace []float64

	// Tuning is set only by [Tune].
	Tuning *Tuning
}

// Compare runs s with each candidate, and returns their results in order.
//
// It returns an error that names the cause if a setting or a policy is invalid, or if a
// run passes a limit or is seen to be heading past one: 10 million calls; 3 million in
// progress at once; 20 million attempts, plus 10 for each call; or 100 simulated years.
// If ctx ends it returns ctx.Err().
func Compare(ctx context.Context, s Scenario, cs []Candidate, o Options) ([]Result, error) {
	p, err := prepare(s, cs, o)
	if err != nil {
		return nil, err
	}
	runs := cmp.Or(o.Runs, p.runs)
	all := make([]*series, len(cs))
	for i, c := range cs {
		progress := o.span(float64(i)/float64(len(cs)), float64(i+1)/float64(len(cs)))
		all[i], err = playSeries(ctx, p, c, Options{Runs: runs, Seed: o.Seed, Progress: progress})
		if err != nil {
			return nil, err
		}
	}
	return resultsOf(all), nil
}

// A series is all the runs of one candidate.
type series struct {
	Result   // without its figures over time
	tallies  []tally
	timeline timeline
}

func playSeries(ctx context.Context, p plan, c Candidate, o Options) (*series, error) {
	s := &series{tallies: make([]tally, o.Runs), timeline: timeline{step: p.step}}
	m := newMemory(&p)
	for n := range s.tallies {
		r := newRun(p, c, m, &s.timeline, o.Seed, uint64(n))
		err := r.play(ctx, o.span(float64(n)/float64(o.Runs), float64(n+1)/float64(o.Runs)))
		if err != nil {
			return nil, cmp.Or(ctx.Err(), fmt.Errorf("retrysim: policy %q: %w", c.Name, err))
		}
		r.p50, r.p99 = quantile(r.latencies, 0.5), quantile(r.latencies, 0.99)
		s.tallies[n] = r.tally
	}
	s.Result = average(c.Name, s.tallies, &p)
	return s, nil
}

// resultsOf adds the figures over time, which all have one step and length.
func resultsOf(all []*series) []Result {
	results, timelines := make([]Result, len(all)), make([]timeline, len(all))
	for i, s := range all {
		results[i], timelines[i] = s.Result, s.timeline
	}
	align(timelines)
	for i, t := range timelines {
		r := &results[i]
		r.Step, r.Load, r.Successes = t.step, t.rates(load, r.Runs), t.rates(successes, r.Runs)
		r.Pace = t.pace()
	}
	return results
}

// span returns a Progress for the work between two shares of the whole.
func (o Options) span(from, to float64) func(float64) {
	return func(done float64) {
		if o.Progress != nil {
			o.Progress(from + done*(to-from))
		}
	}
}

func average(name string, tallies []tally, p *plan) Result {
	mean := func(figure func(tally) float64) float64 {
		values := make([]float64, len(tallies))
		for i, t := range tallies {
			values[i] = figure(t)
		}
		return stats.Mean(values)
	}
	r := Result{
		Name:            name,
		Runs:            len(tallies),
		Assumed:         p.assumed,
		SuccessRate:     mean(tally.successRate),
		AttemptsPerCall: mean(func(t tally) float64 { return float64(t.attempts) / float64(t.calls) }),
		P50:             time.Duration(mean(func(t tally) float64 { return t.p50 })),
		P99:             time.Duration(mean(func(t tally) float64 { return t.p99 })),
		Finish:          time.Duration(mean(func(t tally) float64 { return float64(t.finish) })),
		UsefulWork:      mean(func(t tally) float64 { return p.surge.share(t.inSurge) }),
		QuotaUsed:       mean(func(t tally) float64 { return t.quotaUsed }),
		Refused:         mean(func(t tally) float64 { return float64(t.refused) / float64(t.attempts) }),
		Recovered:       !slices.ContainsFunc(tallies, func(t tally) bool { return !t.recovery.done() }),
	}
	if r.Recovered {
		r.Recovery = time.Duration(mean(func(t tally) float64 { return float64(t.recovery.took()) }))
	}
	return r
}
