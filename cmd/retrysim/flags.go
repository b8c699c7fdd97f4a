package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysim"
)

// A command is what the arguments ask for.
type command struct {
	name     string
	scenario retrysim.Scenario // nil for schedule and score
	policies []string          // to compare when none is given
	options  retrysim.Options
	json     bool
	svg      string
}

// recommended is retry.Recommended as text.
const recommended = "attempts=4 base=100ms jitter=full budget=adaptive"

// newCommand defines the named command's flags, which fill in the result.
func newCommand(name string, set *flag.FlagSet) (*command, error) {
	c, f := &command{name: name}, flags{set}
	switch name {
	case "schedule":
		c.policies = []string{""}
		return c, nil
	case "score":
		c.policies = []string{"attempts=1", "attempts=4", recommended}
	case "tune":
		c.scenario = f.outage()
	case "outage":
		c.scenario, c.policies = f.outage(), []string{"attempts=1", "attempts=4", "attempts=4 budget=10%", recommended}
	case "flaky":
		c.scenario, c.policies = f.flaky(), []string{"attempts=1", "attempts=2", "attempts=4", "attempts=4 budget=10%", recommended}
	case "overload":
		c.scenario, c.policies = f.overload(), []string{"attempts=1", "attempts=4", recommended}
	case "chain":
		c.scenario, c.policies = f.chain(), []string{"attempts=1", "attempts=4", recommended}
	case "herd":
		c.scenario, c.policies = f.herd(), each("attempts=6", "jitter=none", "jitter=20%", "jitter=full", "jitter=decorrelated")
	case "contention":
		c.scenario, c.policies = f.contention(), each("attempts=unlimited max=2s",
			"base=10ms jitter=none", "base=10ms jitter=equal", "base=10ms jitter=full", "base=5ms jitter=decorrelated")
	default:
		return nil, fmt.Errorf("unknown scenario %q\n%s", name, usage)
	}
	f.count(&c.options.Runs, "runs", "`number` of runs to average (default: outage 8, flaky and chain 1, overload 4, herd 10, contention 300)")
	f.Uint64Var(&c.options.Seed, "seed", 0, "the same `number` gives the same output")
	f.BoolVar(&c.json, "json", false, "print JSON instead of a table")
	if c.scenario != nil {
		f.Func("svg", "draw load and successes over time in this `file`", c.setSVG)
	}
	return c, nil
}

func each(common string, endings ...string) (policies []string) {
	for _, ending := range endings {
		policies = append(policies, common+" "+ending)
	}
	return policies
}

// setSVG refuses what was meant as the next argument, after a forgotten file name.
func (c *command) setSVG(file string) error {
	_, notPolicy := retry.ParsePolicy(file, retry.Policy{})
	looksLikePolicy := file != "" && notPolicy == nil || isRecommended(file) || strings.Contains(file, "=") && !strings.ContainsAny(file, `./\`)
	if strings.HasPrefix(file, "-") || looksLikePolicy && !strings.HasSuffix(file, ".svg") {
		return errors.New("want the name of a file, such as chart.svg")
	}
	c.svg = file
	return nil
}

// flags defines the flags of the scenarios. A zero field means "default", so a flag
// must never leave one there. Where zero makes sense, it stands for the least value
// above it.
type flags struct{ *flag.FlagSet }

func (f flags) outage() *retrysim.Outage {
	s := &retrysim.Outage{}
	f.number(&s.Rate, "rate", "`calls` a second (default 280)")
	f.span(&s.Duration, "duration", "`time` for which calls arrive (default 180s)", 0)
	f.number(&s.Capacity, "capacity", "`requests` that the server does a second (default 300, or what -latency and -workers give)")
	f.count(&s.Queue, "queue", "`requests` that the server holds (default 600)")
	f.span(&s.StallAt, "stall-at", "`time` at which the server stalls (default 20s)", 1)
	f.span(&s.StallFor, "stall-for", "`time` for which it stalls (default 10s)", 1)
	f.span(&s.Timeout, "timeout", "`time` that an attempt may take, if the policy has no timeout (default 1s)", 0)
	f.Func("latency", "`time` that a worker spends on a request: 40ms, or p50=40ms,p99=400ms", func(text string) (err error) {
		s.Latency, s.LatencyP99, err = parseLatency(text)
		return err
	})
	f.count(&s.Workers, "workers", "`requests` served at once (default 1, or with -latency enough for the capacity)")
	f.chance(&s.FailureRate, "failure-rate", "`chance` that a request fails, from 0 to 1 or as a percentage (default 0)")
	f.count(&s.Clients, "clients", "`processes` that share the calls, each with its own budget (default 1)")
	f.span(&s.Deadline, "deadline", "the caller's `time` for a whole call (default none)", 0)
	return s
}

func (f flags) flaky() *retrysim.Flaky {
	s := &retrysim.Flaky{}
	f.count(&s.Calls, "calls", "`number` of calls (default 100000)")
	f.number(&s.Rate, "rate", "`calls` a second (default 1000)")
	f.chance(&s.FailureRate, "failure-rate", "`chance` that an attempt fails, from 0 to 1 or as a percentage (default 0.2)")
	f.span(&s.Latency, "latency", "`time` that an attempt takes (default 10ms)", 1)
	return s
}

func (f flags) overload() *retrysim.Overload {
	s := &retrysim.Overload{}
	f.number(&s.Capacity, "capacity", "`requests` that the server does a second (default 300)")
	f.number(&s.Rate, "rate", "`calls` a second outside the surge (default two thirds of the capacity)")
	f.number(&s.SurgeRate, "surge-rate", "`calls` a second during it (default twice the capacity)")
	f.span(&s.SurgeAt, "surge-at", "`time` at which the surge begins (default 20s)", 1)
	f.span(&s.SurgeFor, "surge-for", "`time` for which it lasts (default 30s)", 0)
	f.span(&s.Duration, "duration", "`time` for which calls arrive (default 90s)", 0)
	f.count(&s.Queue, "queue", "`requests` that the server holds (default 30)")
	f.span(&s.Hint, "hint", "`time` that the server asks a client to wait (default 1s)", 1)
	f.chance(&s.ShedCost, "shed-cost", "work of shedding a request, as a `share` of serving one (default 0.1)")
	return s
}

func (f flags) chain() *retrysim.Chain {
	s := &retrysim.Chain{}
	f.count(&s.Depth, "depth", "`hops` that retry (default 5)")
	f.chance(&s.FailureRate, "failure-rate", "`chance` that a request to the bottom fails (default 1, a dead service)")
	f.Func("signals", "the `signals` that the services use: none, down, up or both (default none)", func(text string) error {
		names := map[string]retrysim.Signals{"none": retrysim.SignalsNone, "down": retrysim.SignalsDown, "up": retrysim.SignalsUp, "both": retrysim.SignalsBoth}
		signals, ok := names[strings.ToLower(strings.TrimSpace(text))]
		if !ok {
			return errors.New("want none, down, up or both")
		}
		s.Signals = signals
		return nil
	})
	f.count(&s.Calls, "calls", "`number` of calls (default 1000)")
	f.number(&s.Rate, "rate", "`calls` a second (default 10)")
	f.span(&s.Latency, "latency", "`time` that a request to the bottom takes (default 10ms)", 1)
	return s
}

func (f flags) herd() *retrysim.Herd {
	s := &retrysim.Herd{}
	f.count(&s.Clients, "clients", "`number` of clients (default 1000)")
	f.number(&s.Capacity, "capacity", "`requests` that the server does a second (default 500)")
	f.count(&s.Queue, "queue", "`requests` that the server holds (default 50)")
	return s
}

func (f flags) contention() *retrysim.Contention {
	s := &retrysim.Contention{}
	f.count(&s.Clients, "clients", "`number` of clients (default 100)")
	f.span(&s.Hop, "hop", "mean `time` of a network hop (default 10ms)", 1)
	f.span(&s.HopStdDev, "hop-stddev", "standard deviation of that `time` (default 2ms)", 1)
	return s
}

func (f flags) count(p *int, name, usage string) { f.Func(name, usage, setter(p, strconv.Atoi, 0)) }

func (f flags) number(p *float64, name, usage string) { f.Func(name, usage, setter(p, parseNumber, 0)) }

func (f flags) chance(p *float64, name, usage string) {
	f.Func(name, usage, setter(p, parseChance, math.SmallestNonzeroFloat64))
}

func (f flags) span(p *time.Duration, name, usage string, forZero time.Duration) {
	f.Func(name, usage, setter(p, parseDuration, forZero))
}
