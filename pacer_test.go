package retry_test

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/quota"
)

var errThrottled = responding(429)

func rateLimited() retry.Policy {
	p := retry.RateLimited()
	p.Logger = silent
	return p
}

// failOnce makes one attempt under p, which fails with err.
func failOnce(p retry.Policy, err error) {
	p.MaxAttempts = 1
	_, _ = retry.Do(context.Background(), p, play(err).call)
}

// pacing returns a policy whose pacer has just begun, so its turns are due at 250 ms, 500 ms and 750 ms.
func pacing() retry.Policy {
	p := rateLimited()
	failOnce(p, errThrottled)
	return p
}

// A quotaServer notes when each request arrives, and judges it by its limit, if it has one.
type quotaServer struct {
	limit   quota.Limit
	latency time.Duration
	began   time.Time

	mu       sync.Mutex
	arrivals []time.Duration
	refused  int
}

func newQuotaServer(limit quota.Limit, latency time.Duration) *quotaServer {
	return &quotaServer{limit: limit, latency: latency, began: time.Now()}
}

func (s *quotaServer) call(ctx context.Context) error {
	s.mu.Lock()
	now := time.Since(s.began)
	s.arrivals = append(s.arrivals, now)
	if s.limit != nil && s.limit.Admit(now, 1) > 0 {
		s.refused++
		s.mu.Unlock()
		return errThrottled
	}
	s.mu.Unlock()
	return sleep(ctx, s.latency)
}

// keepCalling has so many workers call f again and again, for d.
func keepCalling(workers int, d time.Duration, f func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(d, cancel)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for ctx.Err() == nil {
				_ = f(ctx)
			}
		})
	}
	wg.Wait()
}

func inRange[T int | float64 | time.Duration](t *testing.T, what string, got, lo, hi T) {
	t.Helper()
	if got < lo || got > hi {
		t.Errorf("%s: got %v, want from %v to %v", what, got, lo, hi)
	}
}

func TestWhatStartsThePacing(t *testing.T) {
	for _, tt := range []struct {
		name   string
		err    error
		taught retry.Diagnosis
		want   bool
	}{
		{name: "429", err: errThrottled, want: true},
		{name: "403 with a hint", err: responding(403, "Retry-After", "1"), want: true},
		{name: "a hint alone", err: retry.After(errOther, second), want: true},
		{name: "gRPC's ResourceExhausted with a hint", err: retry.After(grpcCode(8), second), want: true},
		{name: "a client's own error", err: errOther, taught: retry.Diagnosis{Kind: retry.KindThrottled}, want: true},
		{name: "a client's own hint", err: errOther, taught: retry.Diagnosis{RetryAfter: second}, want: true},
		{name: "a client's own 503", err: errOther, taught: retry.Diagnosis{Kind: retry.KindOverloaded, RetryAfter: second}},
		{name: "503 with a hint", err: responding(503, "Retry-After", "1")},
		{name: "gRPC's Unavailable with a hint", err: retry.After(grpcCode(14), second)},
		{name: "a limit that will not pass", err: grpcCode(8)},
		{name: "a permanent 429", err: retry.Permanent(errThrottled)},
		{name: "429 with a server's stop", err: responding(429, "X-Should-Retry", "false")},
		{name: "an unknown error", err: errOther},
	} {
		p := rateLimited()
		p.Diagnose = func(error) retry.Diagnosis { return tt.taught }
		failOnce(p, tt.err)
		equal(t, tt.name, p.Pacer.Rate() > 0, tt.want)
	}
	equal(t, "the rate of a nil Pacer", (*retry.Pacer)(nil).Rate(), 0)
}

func TestAPoolUsesItsQuotaWithNoCallFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newQuotaServer(&quota.Bucket{Rate: 10, Burst: 10}, 100*ms)
		p := rateLimited()
		p.Pacer = new(retry.Pacer)
		call := retry.WrapVoid(s.call, p)
		keepCalling(50, 5*minute, func(ctx context.Context) error {
			if err := call(ctx); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
			return nil
		})
		inRange(t, "accepted", len(s.arrivals)-s.refused, 2850, 3010)
		inRange(t, "refused", s.refused, 1, 50+90)
		inRange(t, "rate", p.Pacer.Rate(), 9, 12)
	})
}

func TestTurnsGoInOrderAndACancelledCallMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := pacing(), time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		var got [5]time.Duration
		var wg sync.WaitGroup
		for i, ctx := range []context.Context{ctx, t.Context(), ctx, t.Context(), t.Context()} {
			wg.Go(func() {
				if err := retry.DoVoid(ctx, p, func(context.Context) error { got[i] = time.Since(began); return nil }); err != nil {
					matches(t, err, context.Canceled)
					equal(t, "cancelled after", time.Since(began), 100*ms)
				}
			})
			synctest.Wait()
		}
		time.AfterFunc(100*ms, cancel)
		wg.Wait()
		equal(t, "turns", got, [5]time.Duration{0, 250 * ms, 0, 500 * ms, 750 * ms})
	})
}

func TestTheRetryOfARefusalJoinsAtTheBackAndIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pacing()
		p.BaseDelay, p.Jitter, p.Budget = time.Hour, retry.NoJitter, retry.NewAdaptiveBudget(1)
		p.Budget.Withdraw()
		order := make(chan string, 3)
		var wg sync.WaitGroup
		for _, name := range []string{"refused", "second"} {
			wg.Go(func() {
				_ = retry.DoVoid(t.Context(), p, func(ctx context.Context) error {
					order <- name
					if name == "refused" && retry.Retries(ctx) == 0 {
						return errThrottled
					}
					return nil
				})
			})
			synctest.Wait()
		}
		time.Sleep(2 * second)
		equal(t, "attempts", len(order), 3)
		wg.Wait()
		equal(t, "order", []string{<-order, <-order, <-order}, []string{"refused", "second", "refused"})
		equal(t, "tokens", p.Budget.Available(), 0.2)
	})
}

func TestOtherFailuresKeepTheirBackoffAndTheirCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := pacing(), time.Now()
		p.BaseDelay, p.Jitter, p.MaxAttempts = 5*second, retry.NoJitter, 2
		_, err := retry.Do(t.Context(), p, play(responding(503)).call)
		matches(t, err, retry.ErrAttempts)
		equal(t, "took", time.Since(began), 5250*ms)
		equal(t, "tokens", p.Budget.Available(), 99)
	})
}

func TestNextDecidesAsIfThereWereNoPacer(t *testing.T) {
	p := rateLimited()
	p.Jitter = retry.NoJitter
	wait, stop := p.Next(retry.Failure{Err: errThrottled, Attempt: 1})
	equal(t, "wait, stop, tokens and rate", []any{wait, stop, p.Budget.Available(), p.Pacer.Rate()}, []any{100 * ms, nil, 99.0, 0.0})
}

func TestAHintPausesEveryoneOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := rateLimited(), newQuotaServer(nil, 0)
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				time.Sleep(time.Duration(i/20) * second)
				_ = retry.DoVoid(t.Context(), p, func(ctx context.Context) error {
					if i < 20 && retry.Retries(ctx) == 0 { // these left together, and come back one by one
						time.Sleep(time.Duration(i+1) * 40 * ms)
						return responding(429, "Retry-After", "60")
					}
					return s.call(ctx)
				})
			})
		}
		wg.Wait()
		equal(t, "calls", len(s.arrivals), 100)
		equal(t, "the first", s.arrivals[0], minute+40*ms)
		inRange(t, "the tenth", s.arrivals[9], minute+second, minute+30*second)
		inRange(t, "the last", s.arrivals[99], minute, minute+30*second)
	})
}

func TestABadHintDoesNotStallThePool(t *testing.T) {
	for _, err := range []error{
		retry.After(errThrottled, 2*minute+1), retry.After(errThrottled, math.MaxInt64), retry.After(errThrottled, math.MinInt64),
		responding(429, "Retry-After", "99999999999999999999"), responding(429, "Retry-After", "-5"), responding(429, "Retry-After", "soon"),
		responding(429, "Retry-After", "Fri, 31 Dec 9999 23:59:59 GMT"), responding(429, "Retry-After", "NaN"),
	} {
		synctest.Test(t, func(t *testing.T) {
			p, s := rateLimited(), newQuotaServer(nil, 0)
			_, got := retry.Do(t.Context(), p, play(err, nil).call)
			equal(t, "the hint ended its own call", errors.Is(got, retry.ErrRetryAfter), retry.Diagnose(err).RetryAfter > 0)
			_ = retry.DoVoid(t.Context(), p, s.call)
			inRange(t, "the next call", s.arrivals[0], 250*ms, 500*ms)
		})
	}
}

func TestAServerThatAlwaysRefusesIsSpared(t *testing.T) {
	for _, err := range []error{errThrottled, responding(429, "Retry-After", "1")} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, got := retry.Do(t.Context(), rateLimited(), play(err).call)
			matches(t, got, retry.ErrAttempts)
			inRange(t, "one call took", time.Since(began), 65*second, 10*minute)

			var requests atomic.Int64
			keepCalling(50, 5*minute, retry.WrapVoid(func(context.Context) error { requests.Add(1); time.Sleep(20 * ms); return err }, rateLimited()))
			inRange(t, "requests of 50 workers", int(requests.Load()), 50, 200)
		})
	}
}

func TestOneStrayRefusalCostsLittleAndIsForgotten(t *testing.T) {
	for _, err := range []error{errThrottled, responding(429, "Retry-After", "1")} {
		synctest.Test(t, func(t *testing.T) {
			const perSecond = 500
			p, s := rateLimited(), newQuotaServer(nil, 100*ms)
			failOnce(p, err)
			keepCalling(50, 10*second, retry.WrapVoid(s.call, p))
			inRange(t, "seconds lost", 10-float64(len(s.arrivals))/perSecond, 0, 3.5)

			keepCalling(2, 109*second, retry.WrapVoid(s.call, p))
			equal(t, "pacing just before two minutes", p.Pacer.Rate() > 0, true)
			keepCalling(2, 3*second, retry.WrapVoid(s.call, p))
			equal(t, "the rate after them", p.Pacer.Rate(), 0)
			failOnce(p, err)
			equal(t, "the rate after another refusal", p.Pacer.Rate(), 4)
		})
	}
}

func TestASlowLimitStaysPacedBetweenItsRareRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newQuotaServer(&quota.Bucket{Rate: 0.1, Burst: 3}, second)
		keepCalling(50, 2*time.Hour, retry.WrapVoid(s.call, rateLimited()))
		inRange(t, "accepted", len(s.arrivals)-s.refused, 680, 723)
		inRange(t, "refused", s.refused, 1, 50+50)
	})
}
