package retry_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

func emptyBudget() *retry.Budget {
	b := retry.NewBudget(0, 1)
	b.Withdraw()
	return b
}

// Every reason applies at first. Lifting them one by one shows their order.
func TestTheFirstReasonThatAppliesDecides(t *testing.T) {
	p := retry.Policy{
		Name: "job", MaxAttempts: 2, MaxElapsed: second, MaxRetryAfter: second, Jitter: retry.NoJitter,
		RetryIf: retry.Is(errOther), Budget: emptyBudget(),
	}
	f := retry.Failure{Err: retry.After(errFlaky, 5*second), Attempt: 2, Elapsed: second, Remaining: 5 * second}
	_, stop := p.Next(f)
	equal(t, "a refused error", stop, f.Err)

	for _, step := range []struct {
		lift func()
		want error
	}{
		{func() { p.RetryIf = nil }, retry.ErrAttempts},
		{func() { p.MaxAttempts = retry.Unlimited }, retry.ErrRetryAfter},
		{func() { p.MaxRetryAfter = 5 * second }, retry.ErrElapsed},
		{func() { p.MaxElapsed = 6 * second }, retry.ErrDeadline},
		{func() { f.Remaining++ }, retry.ErrBudget},
	} {
		step.lift()
		wait, stop := p.Next(f)
		equal(t, "wait", wait, 0)
		equal(t, "stop", *gaveUp(t, stop), retry.Error{Name: "job", Attempts: 2, Reason: step.want, Err: f.Err})
	}

	p.Budget = retry.NewBudget(0, 3)
	wait, stop := p.Next(f)
	equal(t, "wait", wait, 5*second)
	equal(t, "stop", stop, nil)
	f.Remaining = -second
	_, stop = p.Next(f)
	matches(t, stop, retry.ErrDeadline)
	equal(t, "tokens after one retry and one refusal", p.Budget.Available(), 2)
}

func TestOneAttemptReturnsTheVeryError(t *testing.T) {
	_, stop := retry.Policy{MaxAttempts: 1}.Next(retry.Failure{Err: errFlaky, Attempt: 1})
	equal(t, "stop", stop, errFlaky)
}

type throttled time.Duration

func (throttled) Error() string               { return "throttled" }
func (e throttled) RetryAfter() time.Duration { return time.Duration(e) }

func TestHints(t *testing.T) {
	says := func(d time.Duration) func(error) time.Duration { return func(error) time.Duration { return d } }
	ten := retry.After(errFlaky, 10*second)
	for name, c := range map[string]struct { // with u = 0.5, so that the backoff is 1s
		p         retry.Policy
		err       error
		remaining time.Duration
		want      time.Duration
		reason    error
	}{
		"is spread upwards":             {err: ten, want: 11 * second},
		"is never shortened by jitter":  {p: retry.Policy{Jitter: retry.FullJitter}, err: ten, want: 11 * second},
		"is exact without jitter":       {p: retry.Policy{Jitter: retry.NoJitter}, err: ten, want: 10 * second},
		"is spread with no backoff":     {p: instant(), err: ten, want: 11 * second},
		"never shortens the backoff":    {err: retry.After(errFlaky, ms), want: second},
		"is ignored if negative":        {err: retry.After(errFlaky, -second), want: second},
		"comes from any method":         {err: fmt.Errorf("x: %w", throttled(20*second)), want: 22 * second},
		"is the longest in the tree":    {err: errors.Join(throttled(0), ten, throttled(second)), want: 11 * second},
		"comes first from the policy":   {p: retry.Policy{RetryAfter: says(5 * second)}, err: ten, want: 5500 * ms},
		"falls back to the method":      {p: retry.Policy{RetryAfter: says(-1)}, err: ten, want: 11 * second},
		"loses its extra to MaxElapsed": {p: retry.Policy{MaxElapsed: 10 * second}, err: ten, want: 10 * second},
		"loses its extra to a deadline": {err: ten, remaining: 11 * second, want: 10 * second},
		"may be a minute":               {err: throttled(minute), want: 66 * second},
		"may not be more":               {err: throttled(minute + 1), reason: retry.ErrRetryAfter},
		"may be as long as MaxDelay":    {p: retry.Policy{MaxDelay: time.Hour}, err: throttled(10 * minute), want: 11 * minute},
		"saturates":                     {p: retry.Policy{MaxRetryAfter: forever}, err: throttled(forever), want: forever},
		"does not force a retry":        {p: retry.Policy{RetryIf: retry.Or()}, err: ten, reason: ten},
	} {
		c.p.Rand = fixed(0.5)
		wait, stop := c.p.Next(retry.Failure{Err: c.err, Attempt: 1, Remaining: c.remaining})
		if wait != c.want || !errors.Is(stop, c.reason) {
			t.Errorf("a hint %s: got %v, %v; want %v, %v", name, wait, stop, c.want, c.reason)
		}
	}
}

func TestNextExplainsMisuse(t *testing.T) {
	_, stop := retry.Policy{Multiplier: -1}.Next(retry.Failure{Err: errFlaky, Attempt: 1})
	mentions(t, fmt.Sprint(stop), "Multiplier is -1")
	matches(t, stop, errFlaky)

	_, stop = retry.Policy{}.Next(retry.Failure{Elapsed: -second, LastWait: -minute})
	mentions(t, fmt.Sprint(stop), "Err is nil", "Attempt is 0, want 1 or more", "Elapsed is -1s", "LastWait is -1m")
}
