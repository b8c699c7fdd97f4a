package main

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"

	"github.com/robustretry/retry"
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
func newCommand(name string, set *flag.FlagSet) (*command, error) {
	c, f := &command{name: name}, &flags{FlagSet: set}
	f.BoolVar(&c.json, "json", false, "print JSON instead of a table")
	switch name {
	case "schedule":
		c.policies = []string{""}
		return c, nil
	case "score":
		c.scenario, c.policies = f.define(retrysim.Outage{}), []string{"attempts=1", "attempts=4", recommended}
	case "tune":
		c.scenario = f.define(retrysim.Outage{})
	case "outage":
		c.scenario, c.policies = f.define(retrysim.Outage{}), []string{"attempts=1", "attempts=4", "attempts=4 budget=10%", recommended}
	case "flaky":
		c.scenario, c.policies = f.define(retrysim.Flaky{}), []string{"attempts=1", "attempts=2", "attempts=4", "attempts=4 budget=10%", recommended}
	case "overload":
		c.scenario, c.policies = f.define(retrysim.Overload{}), []string{"attempts=1", "attempts=4", recommended}
	case "chain":
		c.scenario, c.policies = f.define(retrysim.Chain{}), []string{"attempts=1", "attempts=4", recommended}
	case "herd":
		c.scenario, c.policies = f.define(retrysim.Herd{}), each("attempts=6", "jitter=none", "jitter=20%", "jitter=full", "jitter=decorrelated")
	case "contention":
		c.scenario, c.policies = f.define(retrysim.Contention{}), each("attempts=unlimited max=2s",
			"base=10ms jitter=none", "base=10ms jitter=equal", "base=10ms jitter=full", "base=5ms jitter=decorrelated")
	default:
		return nil, fmt.Errorf("unknown scenario %q\n%s", name, usage)
	}
	f.count(&c.options.Runs, "runs", "`number` of runs to average (default: outage 8, flaky and chain 1, overload 4, herd 10, contention 300)")
	f.add("seed", "the same `number` gives the same output (default 0)", func(text string) (err error) {
		c.options.Seed, err = parseSeed(text)
		return err
	}, func() string { return strconv.FormatUint(c.options.Seed, 10) })
	if name != "score" {
		f.Func("svg", "draw load and successes over time in this `file`", c.setSVG)
	}
	return c, nil
}

// typicalPolicies returns the policies to compare when none is given.
func (c *command) typicalPolicies() []string {
	if s, ok := c.scenario.(*retrysim.Outage); ok && s.RateLimit > 0 {
		return []string{"attempts=1", recommended, "ratelimited"}
	}
	return c.policies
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
	looksLikePolicy := file != "" && notPolicy == nil || stockWord.FindString(file) == file && file != "" || strings.Contains(file, "=") && !strings.ContainsAny(file, `./\`)
	if strings.HasPrefix(file, "-") || looksLikePolicy && !strings.HasSuffix(file, ".svg") {
		return errors.New("want the name of a file, such as chart.svg")
	}
	c.svg = file
	return nil
}
