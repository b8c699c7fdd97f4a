package retry

import (
	"math"
	"sync/atomic"

	"github.com/robustretry/retry/internal/meaning"
)

const (
	// token is one token in the budget's integer unit. In floating point, ten
	// deposits of 0.1 would fall short of one retry.
	token = 1_000_000_000

	maxBurst = 1_000_000_000 // keeps burst × token within an int64
)

// A Budget is a token bucket that limits the retries of all the calls to one
// dependency. Each retry takes a token. First attempts are never refused.
//
// Only calls that go well fund it, so against a dead server retries stop
// altogether; allowing a share of all requests would keep an overloaded server down.
//
// Make one with [NewAdaptiveBudget] or [NewBudget]. It is safe for concurrent use
// and has no lock, clock or goroutine. A nil *Budget allows every retry.
type Budget struct {
	spent    atomic.Int64  // zero when full
	refused  atomic.Uint32 // retries, by an adaptive budget
	burst    int64
	earned   int64 // by each success
	adaptive bool
}

// NewBudget returns a full budget that holds burst tokens and earns ratio of a
// token from each success, so that retries ≤ burst + ratio × successes.
// NewBudget(0.1, 100) allows 100 retries, and one more for every ten successes.
// A burst over a billion counts as a billion.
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
	return &Budget{burst: int64(min(burst, maxBurst)) * token, earned: inTokenUnits(ratio)}
}

// inTokenUnits rounds down, which keeps a budget's bound. The nudge only undoes the
// binary error in a decimal ratio such as 0.29.
func inTokenUnits(ratio float64) int64 { return int64(min(ratio, maxBurst)*token + 1e-6) }

// NewAdaptiveBudget returns a full budget of burst tokens, in which retries that
// work pay for more. So it keeps retrying a server that is merely flaky, and still
// spares one that is overloaded or dead. A call earns:
//
//   - 0.1 if its first attempt succeeds;
//   - 4.1 if a retry succeeds, or 1.1 if the failure before was a sign of overload,
//     such as a timeout, a hint, 429, 503 or gRPC's Unavailable;
//   - 0.1 for an answer or an unknown failure that RetryIf refuses, such as "not found",
//     or 1.1 on a retry;
//   - nothing for any other failure.
//
// While it is empty it lets one refused retry in a hundred through. Otherwise it would
// never fill again where first attempts always fail and retries work, as with a standby.
//
// A call that it refuses still waits as its retry would have, up to the cap on
// delays, before it returns [ErrBudget]. Otherwise a worker that calls in a loop
// would send a dead server more requests with a budget than without.
//
// It panics if burst is less than 1.
func NewAdaptiveBudget(burst int) *Budget {
	b := NewBudget(adaptiveRatio, burst)
	b.adaptive = true
	return b
}

const (
	adaptiveRatio = 0.1
	adaptiveBonus = 3 * token // for a retry that worked, beyond its own token
)

// Deposit records a call that succeeded: the budget earns its ratio, up to its
// burst. While the budget is full this only reads it, so callers on many cores
// do not contend.
func (b *Budget) Deposit() {
	if b != nil && b.spent.Load() != 0 {
		b.refill(0)
	}
}

// Reward records a call that succeeded on a retry, in place of [Budget.Deposit].
// cause is the failure before that retry. For a budget from [NewBudget] it is the
// same as Deposit. The decorators call it; it is for callers of [Policy.Next].
func (b *Budget) Reward(cause error) {
	if !b.adapts() || b.spent.Load() == 0 {
		b.Deposit()
		return
	}
	var f failure
	f.read(cause)
	b.succeeded(earningAfter(&f))
}

// An earning says what an adaptive budget gets if the attempt under way succeeds.
type earning uint8

const (
	firstTry      earning = iota // the ratio
	afterOverload                // and the retry's own token
	afterBlip                    // and a bonus too
)

// earningAfter returns the earning of a retry of f.
func earningAfter(f *failure) earning {
	if f.Kind == meaning.Overloaded || f.Kind == meaning.Throttled || f.Hint > 0 {
		return afterOverload
	}
	return afterBlip
}

// showsHealth reports whether a failure that is not retried shows that the server is
// well, as "not found" does.
func showsHealth(f *failure) bool {
	if f.Has(meaning.Permanent | meaning.Exhausted | meaning.ClientRetried | meaning.Canceled | meaning.ServerStop | meaning.TooLarge) {
		return false
	}
	return f.Kind == meaning.Answer || f.Kind == meaning.Unknown && !f.Has(meaning.NotApplied)
}

// succeeded records a call that succeeded.
func (b *Budget) succeeded(e earning) {
	switch {
	case e == firstTry || !b.adapts():
		b.Deposit()
	case e == afterOverload:
		b.refill(token)
	default:
		b.refill(token + adaptiveBonus)
	}
}

// answered records a call that ended in an answer such as "not found".
func (b *Budget) answered(e earning) { b.succeeded(min(e, afterOverload)) }

// repay gives an adaptive budget back what the retries before some progress cost. They
// worked, and otherwise a long stream would in the end spend the whole budget.
func (b *Budget) repay(retries int) (repaid bool) {
	if b.adapts() {
		b.refill(int64(min(retries, maxBurst))*token - b.earned)
	}
	return b.adapts()
}

// allowsRetry is Withdraw, but an empty adaptive budget lets a few retries through.
func (b *Budget) allowsRetry() bool {
	const oneIn = 100
	return b.Withdraw() || b.adaptive && b.refused.Add(1)%oneIn == 0
}

func (b *Budget) adapts() bool { return b != nil && b.adaptive }

// refill adds what a success earns, and extra. It stays out of line so that
// Deposit is small enough to be inlined.
//
//go:noinline
func (b *Budget) refill(extra int64) {
	for {
		spent := b.spent.Load()
		if b.spent.CompareAndSwap(spent, max(spent-b.earned-extra, 0)) {
			return
		}
	}
}

// fill returns the share of its burst that b holds, or 0 for a nil budget.
func (b *Budget) fill() float64 {
	if b == nil {
		return 0
	}
	return float64(b.burst-b.spent.Load()) / float64(b.burst)
}

// sameKind reports whether two budgets were made alike.
func (b *Budget) sameKind(other *Budget) bool {
	return b != nil && other != nil && b.burst == other.burst && b.earned == other.earned && b.adaptive == other.adaptive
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
