package retrysim_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/quota"
	"github.com/robustretry/retry/retrysim"
)

func TestAQuotaAgreesWithTheClosedForm(t *testing.T) {
	r := compare(t, retrysim.Outage{Rate: 100, RateLimit: 25, StallFor: 1}, retrysim.Options{Runs: 1}, "attempts=1")[0]
	near(t, r, "success", r.SuccessRate, 0.25, 0.01)
	near(t, r, "refused", r.Refused, 0.75, 0.01)
	near(t, r, "quota used", r.QuotaUsed, 1, 0.01)
	if r.Pace != nil {
		t.Errorf("with no pacer the pace is %v", r.Pace)
	}
}

func TestThePaceSettlesOnTheQuota(t *testing.T) {
	for _, s := range []retrysim.Outage{
		{Rate: 40, RateLimit: 20, StallFor: 1},
		{Rate: 40, RateLimit: 20, StallFor: 1, Clients: 4},
		{Rate: 0.4, RateLimit: 0.2, StallFor: 1, Duration: time.Hour, Latency: 30 * time.Second, Timeout: -1},
	} {
		results, err := retrysim.Compare(t.Context(), s, []retrysim.Candidate{{Policy: retry.RateLimited}}, retrysim.Options{Runs: 2})
		if err != nil {
			t.Fatal(err)
		}
		r := results[0]
		near(t, r, "success", r.SuccessRate, 1, 0)
		near(t, r, "quota used", r.QuotaUsed, 1, 0.2)
		near(t, r, "refused", r.Refused, 0, 0.08)
		settled := r.Pace[len(r.Pace)/2 : len(r.Pace)*3/4]
		near(t, r, "the lowest pace", slices.Min(settled)/s.RateLimit, 1, 0.4)
		near(t, r, "the highest pace", slices.Max(settled)/s.RateLimit, 1, 0.4)
	}
}

type tooMany struct{}

func (tooMany) Error() string   { return "too many requests" }
func (tooMany) StatusCode() int { return 429 }

// decorated returns the shares of calls that succeed and of requests that are refused, when the
// real decorator meets s on virtual time. s must have workers to spare and no stall.
func decorated(t *testing.T, s retrysim.Outage, p retry.Policy) (success, refused float64) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var calls, successes, requests, refusals float64
		start, bucket := time.Now(), quota.Bucket{Rate: s.RateLimit, Burst: s.RateLimit}
		p.Logger = slog.New(slog.DiscardHandler)
		get := retry.WrapVoid(func(ctx context.Context) error {
			mu.Lock()
			wait := bucket.Admit(time.Since(start), 1)
			requests++
			refusals += float64(min(wait, 1))
			mu.Unlock()
			if wait > 0 {
				return retry.After(tooMany{}, quota.RetryAfter(wait))
			}
			time.Sleep(s.Latency)
			return ctx.Err()
		}, p)

		var wg sync.WaitGroup
		random := rand.New(rand.NewPCG(1, 1))
		for ; time.Since(start) < s.Duration; calls++ {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), s.Deadline)
				defer cancel()
				if get(ctx) == nil {
					mu.Lock()
					defer mu.Unlock()
					successes++
				}
			})
			time.Sleep(seconds(random.ExpFloat64() / s.Rate))
		}
		wg.Wait()
		success, refused = successes/calls, refusals/requests
	})
	return success, refused
}

func TestTheSimulatedPacerAgreesWithTheRealOne(t *testing.T) {
	for _, deadline := range []time.Duration{3 * time.Second, 20 * time.Second, time.Hour} {
		for name, policy := range map[string]func() retry.Policy{"Recommended": retry.Recommended, "RateLimited": retry.RateLimited} {
			s := retrysim.Outage{Rate: 30, RateLimit: 10, Duration: 200 * time.Second, StallFor: 1, Latency: 200 * time.Millisecond, Deadline: deadline}
			results, err := retrysim.Compare(t.Context(), s, []retrysim.Candidate{{Name: name + " under " + deadline.String(), Policy: policy}}, retrysim.Options{Runs: 2})
			if err != nil {
				t.Fatal(err)
			}
			success, refused := decorated(t, s, policy())
			near(t, results[0], "success", results[0].SuccessRate, success, 0.02)
			near(t, results[0], "refused", results[0].Refused, refused, 0.02)
		}
	}
}
