package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry/retrysim"
)

// A command is what the arguments ask for.
type command struct {
	name     string
	scenario retrysim.Scenario // nil for schedule
	policies []string          // to compare when none is given
	options  retrysim.Options
	json     bool
	svg      string
}

// newCommand defines the named command's flags, which fill in the result.
func newCommand(name string, flags *flag.FlagSet) (*command, error) {
	c := &command{name: name}
	// A zero field means "default", so a flag must never leave one there. Where
	// zero makes sense it stands for the least value above it.
	count := func(p *int, name, usage string) { flags.Func(name, usage, setter(p, strconv.Atoi, 0)) }
	number := func(p *float64, name, usage string) { flags.Func(name, usage, setter(p, parseNumber, 0)) }
	span := func(p *time.Duration, name, usage string, forZero time.Duration) {
		flags.Func(name, usage, setter(p, time.ParseDuration, forZero))
	}
	jitters := func(common string, kinds ...string) (policies []string) {
		for _, kind := range kinds {
			policies = append(policies, common+" "+kind)
		}
		return policies
	}

	switch name {
	case "schedule":
		c.policies = []string{""}
		return c, nil
	case "outage":
		s := &retrysim.Outage{}
		c.scenario, c.policies = s, []string{"attempts=1", "attempts=4", "attempts=4 budget=10%", "attempts=4 budget=adaptive"}
		number(&s.Rate, "rate", "`calls` a second (default 280)")
		span(&s.Duration, "duration", "`time` for which calls arrive (default 180s)", 0)
		number(&s.Capacity, "capacity", "`requests` that the server does a second (default 300)")
		count(&s.Queue, "queue", "`requests` that the server holds (default 600)")
		span(&s.StallAt, "stall-at", "`time` at which the server stalls (default 20s)", 1)
		span(&s.StallFor, "stall-for", "`time` for which it stalls (default 10s)", 1)
		span(&s.Timeout, "timeout", "`time` that an attempt may take, if the policy has no timeout (default 1s)", 0)
	case "flaky":
		s := &retrysim.Flaky{}
		c.scenario, c.policies = s, []string{"attempts=1", "attempts=2", "attempts=4", "attempts=4 budget=10%", "attempts=4 budget=adaptive"}
		count(&s.Calls, "calls", "`number` of calls (default 100000)")
		number(&s.Rate, "rate", "`calls` a second (default 1000)")
		flags.Func("failure-rate", "`chance` that an attempt fails, from 0 to 1 or as a percentage (default 0.2)",
			setter(&s.FailureRate, parseChance, math.SmallestNonzeroFloat64))
		span(&s.Latency, "latency", "`time` that an attempt takes (default 10ms)", 1)
	case "herd":
		s := &retrysim.Herd{}
		c.scenario, c.policies = s, jitters("attempts=6", "jitter=none", "jitter=20%", "jitter=full", "jitter=decorrelated")
		count(&s.Clients, "clients", "`number` of clients (default 1000)")
		number(&s.Capacity, "capacity", "`requests` that the server does a second (default 500)")
		count(&s.Queue, "queue", "`requests` that the server holds (default 50)")
	case "contention":
		s := &retrysim.Contention{}
		c.scenario, c.policies = s, jitters("attempts=unlimited max=2s",
			"base=10ms jitter=none", "base=10ms jitter=equal", "base=10ms jitter=full", "base=5ms jitter=decorrelated")
		count(&s.Clients, "clients", "`number` of clients (default 100)")
		span(&s.Hop, "hop", "mean `time` of a network hop (default 10ms)", 1)
		span(&s.HopStdDev, "hop-stddev", "standard deviation of that `time` (default 2ms)", 1)
	default:
		return nil, fmt.Errorf("unknown scenario %q\n%s", name, usage)
	}
	count(&c.options.Runs, "runs", "`number` of runs to average (default: outage 8, flaky 1, herd 10, contention 300)")
	flags.Uint64Var(&c.options.Seed, "seed", 0, "the same `number` gives the same output")
	flags.BoolVar(&c.json, "json", false, "print JSON instead of a table")
	flags.StringVar(&c.svg, "svg", "", "draw load and successes over time in this `file`")
	return c, nil
}

// setter returns a flag's function, which stores forZero in place of zero, and
// refuses whatever is then not above zero.
func setter[T int | float64 | time.Duration](p *T, parse func(string) (T, error), forZero T) func(string) error {
	return func(text string) (err error) {
		*p, err = parse(strings.ToLower(strings.TrimSpace(text)))
		if numErr, ok := errors.AsType[*strconv.NumError](err); ok {
			return fmt.Errorf("%w; want plain digits, and a point only where decimals make sense", numErr.Err)
		}
		if *p == 0 {
			*p = forZero
		}
		switch {
		case err != nil || *p > 0:
			return err
		case forZero > 0:
			return errors.New("want zero or more")
		default:
			return errors.New("want more than zero")
		}
	}
}

func parseNumber(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func parseChance(text string) (float64, error) {
	text, percent := strings.CutSuffix(text, "%")
	chance, err := parseNumber(strings.TrimSpace(text))
	if percent {
		chance /= 100
	}
	if err == nil && chance > 1 {
		err = errors.New("want at most 1, or 100%")
	}
	return chance, err
}
