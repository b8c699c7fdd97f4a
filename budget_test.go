package retry_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

func TestBudgetEarnsUpToItsBurst(t *testing.T) {
	b := retry.NewBudget(0.1, 2)
	b.Deposit()
	equal(t, "tokens at first", b.Available(), 2)
	equal(t, "withdrawals", []bool{b.Withdraw(), b.Withdraw(), b.Withdraw()}, []bool{true, true, false})
	for range 9 {
		b.Deposit()
	}
	equal(t, "a withdrawal after 9 successes", b.Withdraw(), false)
	b.Deposit()
	equal(t, "a withdrawal after 10", b.Withdraw(), true)
	for range 100 {
		b.Deposit()
	}
	equal(t, "tokens at last", b.Available(), 2)
}

func TestBudgetEdges(t *testing.T) {
	var none *retry.Budget
	none.Deposit()
	equal(t, "a nil budget's withdrawal", none.Withdraw(), true)
	equal(t, "a nil budget's tokens", none.Available(), math.Inf(1))

	huge := retry.NewBudget(math.MaxFloat64, math.MaxInt)
	equal(t, "a huge budget's withdrawal", huge.Withdraw(), true)
	huge.Deposit()
	equal(t, "a huge budget's tokens", huge.Available(), 1e9)

	mentions(t, panicOf(func() { retry.NewBudget(-1, 0) }), "ratio is -1, want", "burst is 0, want")
	mentions(t, panicOf(func() { retry.NewBudget(math.NaN(), 1) }), "ratio is NaN")
}

func TestADeadServerGetsOnlyTheBurst(t *testing.T) {
	p := instant()
	p.MaxAttempts, p.Budget = retry.Unlimited, retry.NewBudget(0.1, 100)
	s := play(errFlaky)
	f := retry.Wrap(s.call, p)
	var err error
	for range 10_000 {
		_, err = f(t.Context())
	}
	equal(t, "attempts", s.calls, 10_100)
	matches(t, err, retry.ErrBudget, errFlaky)
	mentions(t, err.Error(), "client's own retry budget")
}

func TestRetriesStayWithinTheBudgetsBound(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		ratio, burst, failing := r.Float64()/2, 1+r.IntN(50), 0.4+r.Float64()/2
		p := instant()
		p.Budget = retry.NewBudget(ratio, burst)
		var retries, successes atomic.Int64
		var wg sync.WaitGroup
		for worker := range uint64(8) {
			r := rand.New(rand.NewPCG(seed, worker))
			f := retry.WrapVoid(func(ctx ctxT) error {
				retries.Add(int64(min(retry.Retries(ctx), 1)))
				if r.Float64() < failing {
					return errFlaky
				}
				successes.Add(1)
				return nil
			}, p)
			wg.Go(func() {
				for range 500 {
					_ = f(t.Context())
				}
			})
		}
		wg.Wait()
		bound := float64(burst) + ratio*float64(successes.Load())
		if got := float64(retries.Load()); got > bound || got < bound/2 {
			t.Errorf("seed %d: %v retries, want most of %v and no more", seed, got, bound)
		}
	}
}

// statusError has the shape of an SDK's error.
type statusError struct{ StatusCode int }

func (e statusError) Error() string { return fmt.Sprint("status ", e.StatusCode) }

// halfSpent returns an adaptive budget with 50 of its 100 tokens.
func halfSpent() *retry.Budget {
	b := retry.NewAdaptiveBudget(100)
	for range 50 {
		b.Withdraw()
	}
	return b
}

func TestWhatTheAdaptiveBudgetEarns(t *testing.T) {
	reset, notFound := syscall.ECONNRESET, statusError{404}
	for name, c := range map[string]struct {
		errs   []error
		tenths int // the change, after paying for the retries
	}{
		"a first success":            {[]error{nil}, 1},
		"a retry that works":         {[]error{reset, nil}, 31},
		"after a 500":                {[]error{statusError{500}, nil}, 31},
		"only the last counts":       {[]error{statusError{503}, reset, nil}, 21},
		"after a 429":                {[]error{statusError{429}, nil}, 1},
		"after a timeout":            {[]error{context.DeadlineExceeded, nil}, 1},
		"after a hint":               {[]error{retry.After(reset, ms), nil}, 1},
		"after a refused stream":     {[]error{resetStream(7), nil}, 1},
		"not found":                  {[]error{notFound}, 1},
		"not found on a retry":       {[]error{reset, notFound}, 1},
		"not found, by its own word": {[]error{verdictError{notFound, false}}, 1},
		"permanent":                  {[]error{retry.Permanent(notFound)}, 0},
		"exhausted":                  {[]error{&retry.Error{Reason: retry.ErrAttempts, Err: errFlaky}}, 0},
		"cancelled":                  {[]error{fmt.Errorf("x: %w", context.Canceled)}, 0},
		"vetoed":                     {[]error{responding(503, "X-Should-Retry", "false")}, 0},
		"giving up":                  {[]error{reset}, -30},
	} {
		bubble(t, name, func(t *testing.T) {
			p := recommended()
			p.Budget = halfSpent()
			_, _ = retry.Wrap(play(c.errs...).call, p)(t.Context())
			equal(t, "tenths of a token", int(math.Round(10*(p.Budget.Available()-50))), c.tenths)
		})
	}

	plain := retry.NewBudget(0.5, 10)
	plain.Withdraw()
	plain.Reward(syscall.ECONNRESET)
	equal(t, "Reward on a plain budget", plain.Available(), 9.5)
	(*retry.Budget)(nil).Reward(errFlaky)
}

func TestAHedgeThatWinsEarnsItsTokenBack(t *testing.T) {
	for want, hedge := range map[float64]runner{50.1: {takes: ms}, 49.1: {takes: time.Hour}} {
		synctest.Test(t, func(t *testing.T) {
			b := halfSpent()
			_, _ = retry.Hedge(inTurn(runner{takes: minute}, hedge), retry.Hedging[int]{After: second, Budget: b})(t.Context())
			equal(t, "tokens", b.Available(), want)
		})
	}
}

func TestARefusedCallIsHeldAsItsRetryWouldHaveBeen(t *testing.T) {
	for name, c := range map[string]struct {
		err          error
		cancel, want time.Duration
	}{
		"the backoff":       {errFlaky, time.Hour, second},
		"a hint":            {retry.After(errFlaky, 5*second), time.Hour, 5 * second},
		"up to the cap":     {retry.After(errFlaky, minute), time.Hour, 10 * second},
		"up to the context": {errFlaky, ms, ms},
	} {
		bubble(t, name, func(t *testing.T) {
			p := retry.Policy{Jitter: retry.NoJitter, Budget: retry.NewAdaptiveBudget(1), Logger: silent}
			p.Budget.Withdraw()
			events, start := record(&p), time.Now()
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(c.cancel, cancel).Stop()
			_, err := retry.Do(ctx, p, play(c.err).call)
			equal(t, "reason", gaveUp(t, err).Reason, retry.ErrBudget)
			equal(t, "time", time.Since(start), c.want)
			equal(t, "events", len(*events), 1)

			wait, stop := p.Next(retry.Failure{Err: c.err, Attempt: 1})
			matches(t, stop, retry.ErrBudget)
			equal(t, "Next's wait", wait, max(c.want, second))
		})
	}
}

// traffic makes calls, evenly over a span, and returns how many failed and how many
// attempts they made.
func traffic(t *testing.T, p retry.Policy, calls int, span time.Duration, server func(call int) error) (failed, attempts int) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	f := retry.WrapVoid1(func(_ ctxT, call int) error {
		mu.Lock()
		defer mu.Unlock()
		attempts++
		return server(call)
	}, p)
	for call := range calls {
		time.Sleep(span / time.Duration(calls))
		wg.Go(func() {
			_, gaveUp := f(t.Context(), call).(*retry.Error)
			mu.Lock()
			defer mu.Unlock()
			if gaveUp {
				failed++
			}
		})
	}
	wg.Wait()
	return failed, attempts
}

func TestOneAdaptiveBudgetServesEverySituation(t *testing.T) {
	bubble(t, "a dead server", func(t *testing.T) {
		_, attempts := traffic(t, recommended(), 5000, 24*time.Hour, func(int) error { return syscall.ECONNREFUSED })
		equal(t, "attempts", attempts, 5000+100+50) // the burst, and one in a hundred of the refused
	})
	bubble(t, "twice the load, shed with a hint", func(t *testing.T) {
		var free time.Time // the server takes 100 calls a second
		_, attempts := traffic(t, recommended(), 12_000, minute, func(int) error {
			if time.Until(free) > 100*ms {
				return retry.After(statusError{429}, second)
			}
			free = time.Now().Add(max(time.Until(free), 0) + 10*ms)
			return nil
		})
		if t.Logf("%.2f attempts a call", float64(attempts)/12_000); attempts > 14_400 {
			t.Error("want at most 1.2")
		}
	})
	bubble(t, "a worker that calls a dead server in a loop", func(t *testing.T) {
		requests := func(p retry.Policy) (n float64) {
			for start := time.Now(); time.Since(start) < 5*minute; {
				_ = retry.DoVoid(t.Context(), p, func(ctxT) error { n++; time.Sleep(ms); return syscall.ECONNREFUSED })
			}
			return n
		}
		unlimited := recommended()
		unlimited.Budget = nil
		ratio := requests(recommended()) / requests(unlimited)
		if t.Logf("%.2f times the requests", ratio); ratio > 2 {
			t.Error("want at most 2")
		}
	})
	bubble(t, "nearly every answer is not found", func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 2))
		failed, attempts := traffic(t, recommended(), 20_000, minute, func(int) error {
			if r.IntN(50) == 0 {
				return syscall.ECONNRESET
			}
			return statusError{404}
		})
		equal(t, "blips that were given up on", failed, 0)
		equal(t, "more blips than the burst", attempts > 20_300, true)
	})
	bubble(t, "one replica in three is dead", func(t *testing.T) {
		tries := map[int]int{}
		failed, _ := traffic(t, recommended(), 10_000, minute, func(call int) error {
			if tries[call]++; (call+tries[call])%3 == 0 {
				return syscall.ECONNREFUSED
			}
			return nil
		})
		equal(t, "calls lost", failed, 0)
	})
}
