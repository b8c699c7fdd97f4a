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
var stockWord = regexp.MustCompile(`(?i)^\s*(recommended)(?:[\s,;]+|$)`)

// spellOut replaces the name of a stock policy with its text, which the rest of the
// argument overrides. It also returns the policy to which the text applies.
func spellOut(argument string) (text string, base retry.Policy, err error) {
	word := stockWord.FindString(argument)
	if word == "" {
		return argument, base, nil
	}
	settings := retry.Settings{recommended}
	err = settings.Set(strings.TrimPrefix(argument, word))
	return settings.String(), base, err
}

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

func parsePolicy(argument string) (c retrysim.Candidate, err error) {
	text, base, err := spellOut(argument)
	if err != nil {
		return c, err
	}
	p, err := retry.ParsePolicy(text, base)
	if err != nil {
		return c, err
	}
	// Only text that says timeout=none takes a timeout away.
	timed, _ := retry.ParsePolicy(text, retry.Policy{AttemptTimeout: 1})
	return retrysim.Candidate{Name: text, NoTimeout: timed.AttemptTimeout == 0, Policy: func() retry.Policy {
		if p.Budget == nil {
			return p
		}
		fresh, _ := retry.ParsePolicy(text, base) // for a new bucket
		return fresh
	}}, nil
}
