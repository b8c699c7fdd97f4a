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
		return fmt.Sprintf("Calls arrive at random and use %.0f%% of the capacity. The server has one FIFO queue, refuses at once "+
			"when that is full, and still works on requests whose caller has gone.", percentUsed(s))
	case retrysim.Flaky:
		return "Calls arrive at random and share one budget. Attempts fail independently, and the server is never too busy."
	case retrysim.Overload:
		return "Calls arrive at random and share one budget. The server has one FIFO queue, and sheds with a hint when that is full."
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
	return []string{"Assumed: " + c.flagsOf(results[0]), modelOf(results[0].Assumed), keysLeftOut(results[0].Assumed)}
}

// keysLeftOut says what a policy gets for the keys that it does not name.
func keysLeftOut(s retrysim.Scenario) string {
	p, _ := policyIn(retrysim.Result{Assumed: s})
	return fmt.Sprintf("Keys that a policy leaves out: %v burst=100", p)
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
	lent := slices.ContainsFunc(results, func(r retrysim.Result) bool { _, lent := policyIn(r); return lent })
	work := s.Utilization() / s.Rate * float64(s.Workers) // in seconds, on average
	if lent && max(work, s.LatencyP99.Seconds()) >= s.Timeout.Seconds() {
		notes = append(notes, fmt.Sprintf("attempts time out after %v, which is less than requests take on an idle server; see -timeout", s.Timeout))
	}
	return notes
}
