package retry

import (
	"math"
	"sync/atomic"
)

const (
	// token is one token in the budget's integer unit. In floating point, ten
	// deposits of 0.1 would fall short of one retry.
	token = 1_000_000_000

	maxBurst = 1_000_000_000 // keeps burst × token within an int64
)

// A Budget is a token bucket that limits the retries of all the calls to one
// dependency, so that retries ≤ burst + ratio × successes. First attempts are
// never refused.
//
// Only successes fund it, so against a dead server retries stop altogether;
// allowing a share of all requests would keep an overloaded server down.
//
// Make one with [NewBudget]. It is safe for concurrent use and has no lock,
// clock or goroutine. A nil *Budget allows every retry.
type Budget struct {
	spent  atomic.Int64 // zero when full
	burst  int64
	earned int64 // by each success
}

// NewBudget returns a full budget that holds burst tokens and earns ratio of a
// token from each success: NewBudget(0.1, 100) allows 100 retries, and one
// more for every ten successes. A burst over a billion counts as a billion.
//
// It panics if ratio is negative or not finite, or if burst is less than 1.
func NewBudget(ratio float64, burst int) *Budget {
	var bad faults
	if !within(ratio, 0, math.MaxFloat64) {
		bad.add("ratio is %v, want a finite number of 0 or more, such as 0.1", ratio)
	}
	if burst < 1 {
		bad.add("burst is %d, want 1 or more", burst)
	}
	mustPass(bad.err("budget"))
	// Rounding down keeps the bound. The nudge only undoes the binary error in
	// a decimal ratio such as 0.29.
	earned := int64(min(ratio, maxBurst)*token + 1e-6)
	return &Budget{burst: int64(min(burst, maxBurst)) * token, earned: earned}
}

// Deposit records a call that succeeded: the budget earns its ratio, up to its
// burst. While the budget is full this only reads it, so callers on many cores
// do not contend.
func (b *Budget) Deposit() {
	if b != nil && b.spent.Load() != 0 {
		b.refill()
	}
}

// refill stays out of line so that Deposit is small enough to go inline.
//
//go:noinline
func (b *Budget) refill() {
	for {
		spent := b.spent.Load()
		if b.spent.CompareAndSwap(spent, max(spent-b.earned, 0)) {
			return
		}
	}
}

// Withdraw pays one token for a retry. If there is less than one it takes
// nothing and reports false.
func (b *Budget) Withdraw() bool {
	if b == nil {
		return true
	}
	for {
		spent := b.spent.Load()
		if spent+token > b.burst {
			return false
		}
		if b.spent.CompareAndSwap(spent, spent+token) {
			return true
		}
	}
}

// Available returns the tokens in the budget, or +Inf for a nil budget.
func (b *Budget) Available() float64 {
	if b == nil {
		return math.Inf(1)
	}
	return float64(b.burst-b.spent.Load()) / token
}
