package retry_test

import (
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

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
