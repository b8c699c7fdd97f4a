package retry_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

func TestValidateNamesEveryBadField(t *testing.T) {
	err := retry.Policy{
		MaxAttempts: -1, MaxElapsed: -second, AttemptTimeout: -2 * second, ResetAfter: -3 * second,
		BaseDelay: -4 * second, MaxDelay: -5 * second, Multiplier: 0.5, Jitter: 9, JitterFraction: 20,
		MaxRetryAfter: -6 * second, Budget: &retry.Budget{},
	}.Validate()
	mentions(t, fmt.Sprint(err), "MaxAttempts is -1, want", "MaxElapsed is -1s, want", "AttemptTimeout is -2s",
		"ResetAfter is -3s", "BaseDelay is -4s", "MaxDelay is -5s", "Multiplier is 0.5, want", "Jitter is 9, want",
		"FullJitter", "JitterFraction is 20, want", "MaxRetryAfter is -6s", "NewBudget")

	for want, p := range map[string]retry.Policy{
		"Multiplier is NaN":     {Multiplier: math.NaN()},
		"Multiplier is +Inf":    {Multiplier: math.Inf(1)},
		"JitterFraction is NaN": {JitterFraction: math.NaN()},
		"Jitter is -1":          {Jitter: -1},
		"BaseDelay is -1ns":     {BaseDelay: -1},
		"Multiplier is 2":       {Jitter: retry.DecorrelatedJitter, Multiplier: 2},
		"Backoff is set":        {Jitter: retry.DecorrelatedJitter, Backoff: func(int) time.Duration { return 0 }},
	} {
		mentions(t, fmt.Sprint(p.Validate()), want)
	}
}

func TestValidateAcceptsTheEdges(t *testing.T) {
	for _, p := range []retry.Policy{
		{},
		{MaxAttempts: retry.Unlimited, Multiplier: 1, JitterFraction: 1},
		{BaseDelay: minute, MaxDelay: 1},
	} {
		equal(t, "error", p.Validate(), nil)
	}
}
