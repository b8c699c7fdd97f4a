package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/robustretry/retry/internal/policytext"
	"github.com/robustretry/retry/retrysim"
)

// flags defines the flags of the scenarios. A zero field means "default", so a flag
// must never leave one there. Where zero makes sense, it stands for the least value
// above it.
type flags struct {
	*flag.FlagSet
	names []string // in the order of their definition
}

// define defines the flags of s, and returns a pointer to the copy of it that they set.
func (f *flags) define(s retrysim.Scenario) retrysim.Scenario {
	switch s := s.(type) {
	case retrysim.Outage:
		f.outage(&s)
		return &s
	case retrysim.Flaky:
		f.flaky(&s)
		return &s
	case retrysim.Overload:
		f.overload(&s)
		return &s
	case retrysim.Chain:
		f.chain(&s)
		return &s
	case retrysim.Herd:
		f.herd(&s)
		return &s
	case retrysim.Contention:
		f.contention(&s)
		return &s
	}
	panic(fmt.Sprintf("retrysim: no flags for %T", s))
}

func (f *flags) outage(s *retrysim.Outage) {
	f.rate(&s.Rate, "rate", "`calls` a second (default 280)")
	f.span(&s.Duration, "duration", "`time` for which calls arrive (default 180s)", 0)
	f.server(&s.Capacity, &s.Latency, &s.LatencyP99, &s.Workers, 300)
	f.count(&s.Queue, "queue", "`requests` that the server holds, those in hand included (default 600)")
	f.span(&s.StallAt, "stall-at", "`time` at which the server stalls (default 20s)", 1)
	f.span(&s.StallFor, "stall-for", "`time` for which it stalls (default 10s)", 1)
	f.limit(&s.Timeout, "timeout", "`time` that an attempt may take if the policy does not say, or none (default 1s; none for tune, and for score on your own service)", -1)
	f.deadline(&s.Deadline)
	f.chance(&s.FailureRate, "failure-rate", "`chance` that a request fails, from 0 to 1 or as a percentage (default 0)", 0)
	f.add("rate-limit", "the server's quota, in `requests` a second, or such as 600/min (default none)",
		orNone(&s.RateLimit, 0, setter(&s.RateLimit, parseRate, 0)), func() string {
			if s.RateLimit == 0 {
				return "none"
			}
			return showNumber(s.RateLimit)
		})
	f.count(&s.Clients, "clients", "`processes` that share the calls, each with its own budget and pacer (default 1)")
}

func (f *flags) flaky(s *retrysim.Flaky) {
	f.count(&s.Calls, "calls", "`number` of calls (default 100000)")
	f.rate(&s.Rate, "rate", "`calls` a second (default 1000)")
	f.chance(&s.FailureRate, "failure-rate", "`chance` that an attempt fails, from 0 to 1 or as a percentage (default 0.2)", leastChance)
	f.latency(&s.Latency, &s.LatencyP99, "`time` that an attempt takes (default 10ms)", 1)
	f.deadline(&s.Deadline)
}

func (f *flags) overload(s *retrysim.Overload) {
	f.server(&s.Capacity, &s.Latency, &s.LatencyP99, &s.Workers, 300)
	f.rate(&s.Rate, "rate", "`calls` a second outside the surge (default two thirds of the capacity)")
	f.rate(&s.SurgeRate, "surge-rate", "`calls` a second during it (default twice the capacity)")
	f.span(&s.SurgeAt, "surge-at", "`time` at which the surge begins (default 20s)", 1)
	f.span(&s.SurgeFor, "surge-for", "`time` for which it lasts (default 30s)", 0)
	f.span(&s.Duration, "duration", "`time` for which calls arrive (default 90s)", 0)
	f.count(&s.Queue, "queue", "`requests` that the server holds, those in hand included (default 29 more than the workers)")
	f.span(&s.Hint, "hint", "`time` that the server asks a client to wait (default 1s)", 1)
	f.chance(&s.ShedCost, "shed-cost", "work of shedding a request, as a `share` of serving one (default 0.1)", leastChance)
	f.deadline(&s.Deadline)
}

func (f *flags) chain(s *retrysim.Chain) {
	f.count(&s.Depth, "depth", "`hops` that retry (default 5)")
	f.chance(&s.FailureRate, "failure-rate", "`chance` that a request to the bottom fails (default 1, a dead service)", leastChance)
	names := []string{retrysim.SignalsNone: "none", retrysim.SignalsDown: "down", retrysim.SignalsUp: "up", retrysim.SignalsBoth: "both"}
	f.add("signals", "the `signals` that the services use: none, down, up or both (default none)", func(text string) error {
		if !slices.Contains(names, text) {
			return errors.New("want none, down, up or both")
		}
		s.Signals = retrysim.Signals(slices.Index(names, text))
		return nil
	}, func() string { return names[s.Signals] })
	f.count(&s.Calls, "calls", "`number` of calls (default 1000)")
	f.rate(&s.Rate, "rate", "`calls` a second (default 10)")
	f.latency(&s.Latency, &s.LatencyP99, "`time` that a request to the bottom takes (default 10ms)", 1)
}

func (f *flags) herd(s *retrysim.Herd) {
	f.count(&s.Clients, "clients", "`number` of clients (default 1000)")
	f.server(&s.Capacity, &s.Latency, &s.LatencyP99, &s.Workers, 500)
	f.count(&s.Queue, "queue", "`requests` that the server holds, those in hand included (default 49 more than the workers)")
}

func (f *flags) contention(s *retrysim.Contention) {
	f.count(&s.Clients, "clients", "`number` of clients (default 100)")
	f.span(&s.Hop, "hop", "mean `time` of a network hop (default 10ms)", 1)
	f.span(&s.HopStdDev, "hop-stddev", "standard deviation of that `time` (default 2ms)", 1)
}

func (f *flags) server(capacity *float64, p50, p99 *time.Duration, workers *int, defaultCapacity int) {
	f.rate(capacity, "capacity", fmt.Sprintf("`requests` that the server does a second (default %d, or what -latency and -workers give)", defaultCapacity))
	f.latency(p50, p99, "`time` that a worker spends on a request", 0)
	f.count(workers, "workers", "`requests` served at once (default 1, or with -latency enough for the capacity)")
}

func (f *flags) deadline(p *time.Duration) {
	f.limit(p, "deadline", "the caller's `time` for a whole call (default none)", 0)
}

// The methods below each define one flag, of one kind of value.

func (f *flags) add(name, usage string, set func(string) error, show func() string) {
	f.Var(value{set, show}, name, usage)
	f.names = append(f.names, name)
}

func (f *flags) count(p *int, name, usage string) {
	f.add(name, usage, setter(p, parseCount, 0), func() string { return strconv.Itoa(*p) })
}

func (f *flags) rate(p *float64, name, usage string) {
	f.add(name, usage, setter(p, parseRate, 0), func() string {
		if *p == 0 {
			return ""
		}
		return showNumber(*p)
	})
}

func (f *flags) chance(p *float64, name, usage string, forZero float64) {
	f.add(name, usage, orNone(p, forZero, func(text string) error {
		err := setter(p, parseChance, leastChance)(text)
		if *p == leastChance {
			*p = forZero
		}
		return err
	}), func() string { return showNumber(*p) })
}

func (f *flags) span(p *time.Duration, name, usage string, forZero time.Duration) {
	set := setter(p, policytext.Duration, forZero)
	if forZero > 0 && name != "stall-at" && name != "surge-at" { // where "none" would not mean time zero
		set = orNone(p, forZero, set)
	}
	f.add(name, usage, set, func() string { return showSpan(*p, forZero) })
}

func showSpan(d, forZero time.Duration) string {
	if d == forZero {
		return "0"
	}
	return d.String()
}

// limit defines a time that may be "none", for which it stores none.
func (f *flags) limit(p *time.Duration, name, usage string, none time.Duration) {
	f.add(name, usage, orNone(p, none, setter(p, policytext.Duration, 0)), func() string {
		if *p <= 0 {
			return "none"
		}
		return p.String()
	})
}

func (f *flags) latency(p50, p99 *time.Duration, usage string, forZero time.Duration) {
	f.add("latency", usage+": 40ms, or p50=40ms,p99=400ms", func(text string) (err error) {
		*p50, *p99, err = parseLatency(text, forZero)
		return err
	}, func() string {
		switch {
		case *p50 == 0:
			return ""
		case *p99 == 0:
			return showSpan(*p50, forZero)
		}
		return fmt.Sprintf("p50=%v,p99=%v", *p50, *p99)
	})
}
