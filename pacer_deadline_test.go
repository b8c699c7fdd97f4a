package retry_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/quota"
)

func TestATurnAfterTheDeadlineFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := pacing(), newQuotaServer(nil, 0)
		events := record(&p)
		ctx, cancel := context.WithTimeout(t.Context(), 250*ms)
		defer cancel()
		err := retry.DoVoid(ctx, p, s.call)
		equal(t, "reason, attempts and wait", []any{gaveUp(t, err).Reason, gaveUp(t, err).Attempts, time.Since(s.began)}, []any{retry.ErrDeadline, 0, 0 * ms})
		mentions(t, err.Error(), "rate limit")
		equal(t, "permanent", retry.IsPermanent(err), false)
		equal(t, "event", []any{(*events)[0].Kind, (*events)[0].Reason, (*events)[0].Pacer == p.Pacer}, []any{retry.EventGiveUp, "deadline", true})

		_ = retry.DoVoid(t.Context(), p, s.call)
		equal(t, "the turn went to the next call", s.arrivals, []time.Duration{250 * ms})
	})
}

func TestAPauseSendsAwayTheCallsThatItMakesLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := pacing(), time.Now()
		go failOnce(p, responding(429, "Retry-After", "60"))
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 30*second)
		defer cancel()
		_, err := retry.Do(ctx, p, succeed)
		matches(t, err, retry.ErrDeadline)
		equal(t, "failed after", time.Since(began), 250*ms)
	})
}

func TestTimeLimitsAndTheWaitForATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pacing()
		p.AttemptTimeout = 100 * ms
		equal(t, "AttemptTimeout excludes it", retry.DoVoid(t.Context(), p, func(ctx context.Context) error { return sleep(ctx, 99*ms) }), nil)

		p = pacing()
		p.ResetAfter, p.MaxAttempts = 100*ms, 2
		calls, _ := retry.Do(t.Context(), p, play(errThrottled, errThrottled, nil).call)
		equal(t, "so does ResetAfter: attempts", calls, 2)

		p = pacing()
		p.MaxElapsed = 100 * ms
		_, err := retry.Do(t.Context(), p, succeed)
		equal(t, "MaxElapsed does not bound a first attempt's", err, nil)

		p = rateLimited()
		p.MaxElapsed = 100 * ms
		began := time.Now()
		_, err = retry.Do(t.Context(), p, play(errThrottled).call)
		matches(t, err, retry.ErrElapsed, errThrottled)
		mentions(t, err.Error(), "rate limit")
		equal(t, "it ends a retry's at once", time.Since(began), 0)
	})
}

func TestUnderOverloadTheQuotaIsUsedAndMostFailuresComeAtOnce(t *testing.T) {
	for _, latency := range []time.Duration{0, 50 * ms, second} {
		synctest.Test(t, func(t *testing.T) {
			const rate, length = 10, 120
			s := newQuotaServer(&quota.Bucket{Rate: rate, Burst: rate}, latency)
			call, random := retry.WrapVoid(s.call, rateLimited()), rand.New(rand.NewPCG(1, 2))
			outcomes := make([]string, 4*rate*length)
			var wg sync.WaitGroup
			for i := range outcomes {
				time.Sleep(time.Duration(random.ExpFloat64() * float64(second) / (4 * rate)))
				wg.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), 3*second)
					defer cancel()
					began := time.Now()
					if err := call(ctx); err != nil {
						outcomes[i] = map[bool]string{true: "at once", false: "late"}[time.Since(began) == 0]
					}
				})
			}
			wg.Wait()
			count := func(outcome string) float64 {
				return float64(len(slices.DeleteFunc(slices.Clone(outcomes), func(o string) bool { return o != outcome })))
			}
			inRange(t, "successes as a share of the quota", count("")/(rate*length), 0.9, 1.1)
			inRange(t, "failures that came at once", count("at once")/(count("at once")+count("late")), 10.0/11, 1)
		})
	}
}
