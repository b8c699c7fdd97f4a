package main

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysim"
)

// A setting is a flag, with the value that a run had for it.
type setting struct{ name, value string }

// settingsOf returns the flags that repeat a result. They come from the same definitions
// as the command's, so no flag can be missed.
func (c *command) settingsOf(r retrysim.Result) (settings []setting) {
	f := &flags{FlagSet: flag.NewFlagSet("", flag.ContinueOnError)}
	f.define(r.Assumed)
	for _, name := range f.names {
		if text := f.Lookup(name).Value.(value).show(); text != "" {
			settings = append(settings, setting{name, text})
		}
	}
	if r.Runs > 0 {
		settings = append(settings, setting{"runs", strconv.Itoa(r.Runs)})
	}
	return append(settings, setting{"seed", strconv.FormatUint(c.options.Seed, 10)})
}

func (c *command) flagsOf(r retrysim.Result) string {
	var words []string
	for _, s := range c.settingsOf(r) {
		words = append(words, "-"+s.name, s.value)
	}
	return strings.Join(words, " ")
}

// modelOf says what a scenario assumes that no flag changes.
func modelOf(s retrysim.Scenario) string {
	switch s := s.(type) {
	case retrysim.Outage:
		text := fmt.Sprintf("Calls arrive at random and use %.0f%% of the capacity. The server has one FIFO queue, refuses at once "+
			"when that is full, and still works on requests whose caller has gone.", percentUsed(s))
		if s.RateLimit > 0 {
			text += fmt.Sprintf(" The quota is a token bucket of %.4g, and a request over it gets a 429 with a hint in whole seconds.", max(s.RateLimit, 1))
		}
		return text
	case retrysim.Flaky:
		return "Calls arrive at random and share one budget. Attempts fail independently, and the server is never too busy."
	case retrysim.Overload:
		return "Calls arrive at random and share one budget. The server has one FIFO queue, and sheds with a 429 and a hint when that is full."
	case retrysim.Chain:
		return "Each service has its own budget and is never too busy. Attempts are counted at the bottom."
	case retrysim.Herd:
		return "Each client has its own budget, and all first attempts fail at once. The load is the retries alone."
	}
	return "Each client has its own budget, and must read and then write one versioned row."
}

func percentUsed(s retrysim.Outage) float64 { return math.Ceil(100*s.Utilization() - 1e-3) }

// policyIn returns the policy that was run for a result, and whether its timeout came from -timeout.
func policyIn(r retrysim.Result) (p retry.Policy, lent bool) {
	c, _ := parsePolicy(r.Name) // it has been read before
	p = c.Policy()
	if s, ok := r.Assumed.(retrysim.Outage); ok && s.Timeout > 0 && p.AttemptTimeout == 0 && !c.NoTimeout {
		p.AttemptTimeout, lent = s.Timeout, true
	}
	return p, lent
}

// assumptions returns paragraphs that state all that the figures depend on.
func (c *command) assumptions(results []retrysim.Result) []string {
	paragraphs := []string{"Assumed: " + c.flagsOf(results[0]), modelOf(results[0].Assumed), keysLeftOut(results[0].Assumed)}
	if slices.ContainsFunc(results, func(r retrysim.Result) bool { return stockWord.MatchString(r.Name) }) {
		paragraphs = append(paragraphs, aboutRateLimited)
	}
	return paragraphs
}

const aboutRateLimited = "ratelimited is retry.RateLimited(): attempts=20 base=100ms jitter=full budget=adaptive pace=adaptive # MaxRetryAfter 2m"

// quotaOf returns the rate limit under which a result was run, or zero.
func quotaOf(r retrysim.Result) float64 {
	s, _ := r.Assumed.(retrysim.Outage)
	return s.RateLimit
}

// keysLeftOut says what a policy gets for the keys that it does not name.
func keysLeftOut(s retrysim.Scenario) string {
	p, _ := policyIn(retrysim.Result{Assumed: s})
	return fmt.Sprintf("Keys that a policy leaves out: %v burst=100 pace=none", p)
}

// notes points out settings that are likely to be mistakes.
func notes(results []retrysim.Result) (notes []string) {
	s, ok := results[0].Assumed.(retrysim.Outage)
	if !ok {
		return nil
	}
	if percentUsed(s) > 100 {
		notes = append(notes, fmt.Sprintf("the rate is %.0f%% of the capacity, so the server falls behind under any policy; see -rate", percentUsed(s)))
	}
	if s.RateLimit > 0 && s.Rate > s.RateLimit {
		notes = append(notes, fmt.Sprintf("the rate is %.0f%% of the quota, so under any policy calls fail or wait ever longer; see -rate and -deadline", math.Ceil(100*s.Rate/s.RateLimit)))
	}
	lent := slices.ContainsFunc(results, func(r retrysim.Result) bool { _, lent := policyIn(r); return lent })
	work := max(s.Latency, s.LatencyP99).Seconds()
	if s.Capacity > 0 {
		work = float64(s.Workers) / s.Capacity
	}
	if lent && work >= s.Timeout.Seconds() {
		notes = append(notes, fmt.Sprintf("attempts time out after %v, which requests can take even on an idle server; see -timeout", s.Timeout))
	}
	return notes
}
