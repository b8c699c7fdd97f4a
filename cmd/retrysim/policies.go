package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysim"
)

// recommended is retry.Recommended as text.
const recommended = "attempts=4 base=100ms jitter=full budget=adaptive"

// stockWord matches the name of a stock policy at the start of an argument.
var stockWord = regexp.MustCompile(`(?i)^\s*(?:(recommended)|rate[-_]?limited)(?:[\s,;]+|$)`)

func parsePolicies(arguments []string) (candidates []retrysim.Candidate, err error) {
	for _, argument := range arguments {
		c, err := parsePolicy(argument)
		if err != nil {
			return nil, fmt.Errorf("policy %.200q: %w", argument, err)
		}
		candidates = append(candidates, c)
	}
	return candidates, nil
}

// parsePolicy reads policy text, which may follow the name of the stock policy that it overrides.
func parsePolicy(argument string) (c retrysim.Candidate, err error) {
	c.Name = argument
	text, base := argument, func() retry.Policy { return retry.Policy{} }
	switch word := stockWord.FindStringSubmatch(argument); {
	case word == nil:
	case word[1] == "": // RateLimited keeps its name, because text cannot express all of it
		text, base = strings.TrimPrefix(argument, word[0]), retry.RateLimited
	default:
		settings := retry.Settings{recommended}
		if err := settings.Set(strings.TrimPrefix(argument, word[0])); err != nil {
			return c, err
		}
		c.Name, text = settings.String(), settings.String()
	}
	p, err := retry.ParsePolicy(text, base())
	c.Policy = func() retry.Policy {
		if p.Budget == nil {
			return p
		}
		fresh, _ := retry.ParsePolicy(text, base()) // for a new bucket
		return fresh
	}
	// Only text that says timeout=none takes a timeout away.
	timed, _ := retry.ParsePolicy(text, retry.Policy{AttemptTimeout: 1})
	c.NoTimeout = timed.AttemptTimeout == 0
	return c, err
}
