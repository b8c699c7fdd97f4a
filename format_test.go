package retry_test

import (
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

func TestPolicyString(t *testing.T) {
	const limits = " timeout=none elapsed=none"
	for want, p := range map[string]retry.Policy{
		"attempts=4 base=1s max=10s multiplier=2 jitter=20%" + limits + " budget=none":                                                               {},
		"attempts=4 base=100ms max=10s multiplier=2 jitter=full" + limits + " budget=adaptive burst=100 # RetryIf retry.IsRetryable, RetryAfter set": retry.Recommended(),
		`attempts=unlimited base=1s max=1s jitter=decorrelated timeout=2s elapsed=1m0s budget=29% burst=7 # Name "a\nb=c", ResetAfter 1s`: {
			Name: "a\nb=c", MaxAttempts: retry.Unlimited, BaseDelay: minute, MaxDelay: second, Jitter: retry.DecorrelatedJitter,
			AttemptTimeout: 2 * second, MaxElapsed: minute, ResetAfter: second, Budget: retry.NewBudget(0.29, 7),
		},
		"attempts=4 jitter=none" + limits + " budget=none # Backoff retry_test.linear": {Backoff: linear, Jitter: retry.NoJitter},
	} {
		equal(t, "text", p.String(), want)
	}

	var logs strings.Builder
	slog.New(slog.NewJSONHandler(&logs, nil)).Info("starting", "policy", retry.Recommended())
	mentions(t, logs.String(), `"policy":"attempts=4 base=100ms`)
}

func linear(retry int) time.Duration { return time.Duration(retry) * minute }

func randomPolicy(r *rand.Rand) retry.Policy {
	span := func() time.Duration { return time.Duration(r.IntN(2)) * time.Duration(r.Int64N(1<<r.IntN(50))) }
	p := retry.Policy{
		Name: strings.Repeat("#\n=", r.IntN(3)*1000), MaxAttempts: []int{0, 1, 7, retry.Unlimited}[r.IntN(4)],
		BaseDelay: span(), MaxDelay: span(), MaxElapsed: span(), AttemptTimeout: span(), ResetAfter: span(), MaxRetryAfter: span(),
		Jitter: retry.Jitter(r.IntN(5)), JitterFraction: []float64{0, 0.07, 1, r.Float64()}[r.IntN(4)], Rand: fixed(r.Float64()),
	}
	if p.Jitter != retry.DecorrelatedJitter {
		p.Multiplier = float64(r.IntN(2)) * (1 + 3*r.Float64())
		if r.IntN(5) == 0 {
			p.Backoff = linear
		}
	}
	burst := 1 + r.IntN(5)
	p.Budget = []*retry.Budget{nil, retry.NewAdaptiveBudget(burst), retry.NewBudget(0, burst), retry.NewBudget(r.Float64(), burst)}[r.IntN(4)]
	return p
}

func TestAPolicySurvivesItsOwnText(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		p := randomPolicy(r)
		text := p.String()
		q := must(retry.ParsePolicy(text, p))
		equal(t, text+": timeout", q.AttemptTimeout, p.AttemptTimeout)
		equal(t, text+": the budget is fresh", p.Budget == nil || q.Budget != p.Budget, true)
		for attempt := 1; attempt < 9; attempt++ {
			f := retry.Failure{Err: retry.After(errFlaky, time.Duration(r.IntN(2))*time.Duration(r.Int64N(1<<38))), Attempt: attempt, LastWait: second}
			wantWait, wantStop := p.Next(f)
			wait, stop := q.Next(f)
			p.Budget.Deposit()
			q.Budget.Deposit()
			if (wait-wantWait).Abs() > 1 || (stop == nil) != (wantStop == nil) || q.Budget.Available() != p.Budget.Available() {
				t.Fatalf("%s: attempt %d gives %v, %v; want %v, %v", text, attempt, wait, stop, wantWait, wantStop)
			}
		}
		if keys, _, _ := strings.Cut(text, " #"); p.Backoff == nil {
			equal(t, "over a zero policy", must(retry.ParsePolicy(text, retry.Policy{})).String(), keys)
		}
	}
}
