package retry

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// A Jitter turns a delay into a random wait, so that clients that failed
// together do not retry together. Below, d is the capped delay and u is one
// draw of [Policy.Rand].
type Jitter int

const (
	// ProportionalJitter waits d × (1 − f + 2f·u), where f is
	// [Policy.JitterFraction]. It is the only jitter that can pass MaxDelay,
	// by at most f: clamping it would pile clients up on the cap.
	ProportionalJitter Jitter = iota

	// FullJitter waits d × u. It spreads clients the most.
	FullJitter

	// EqualJitter waits d/2 + d/2 × u.
	EqualJitter

	// DecorrelatedJitter waits base + (min(cap, 3 × last) − base) × u, where
	// last is the previous wait and at least base. It is invalid with
	// [Policy.Backoff] or [Policy.Multiplier].
	DecorrelatedJitter

	// NoJitter waits d.
	NoJitter
)

var jitterNames = [...]string{"ProportionalJitter", "FullJitter", "EqualJitter", "DecorrelatedJitter", "NoJitter"}

// String returns the name of the constant, such as "FullJitter".
func (j Jitter) String() string {
	if !j.known() {
		return "Jitter(" + strconv.Itoa(int(j)) + ")"
	}
	return jitterNames[j]
}

func (j Jitter) known() bool { return ProportionalJitter <= j && j <= NoJitter }

const (
	forever    = time.Duration(math.MaxInt64)
	hintSpread = 0.2 // the most that is added to a hint, as a share of it
)

// waits returns the least wait before a retry that the backoff and the hint
// allow, and the wait to prefer, which has the hint spread out.
func (p *Policy) waits(retry int, last, hint time.Duration) (least, preferred time.Duration) {
	d := p.delay(retry)
	if p.Jitter == NoJitter || d == 0 && hint == 0 {
		return max(d, hint), max(d, hint)
	}
	u := p.draw()
	least = max(p.jitter(d, last, u), hint)
	return least, max(least, scale(hint, 1+hintSpread*u))
}

// delay returns the capped delay before a retry, which is never negative.
func (p *Policy) delay(retry int) time.Duration {
	if p.Backoff != nil {
		return min(max(p.Backoff(retry), 0), orDefault(p.MaxDelay, forever))
	}
	return min(scale(p.baseDelay(), p.growth(retry-1)), p.maxDelay())
}

// growth returns the multiplier to the power of n. Doubling is spared math.Pow, which
// shows in the cost of a retry.
func (p *Policy) growth(n int) float64 {
	multiplier := orDefault(p.Multiplier, defaultMultiplier)
	if multiplier == 2 && uint(n) < 63 {
		return float64(int64(1) << n)
	}
	return math.Pow(multiplier, float64(n))
}

func (p *Policy) jitter(d, last time.Duration, u float64) time.Duration {
	switch p.Jitter {
	case FullJitter:
		return between(0, d, u)
	case EqualJitter:
		return between(d/2, d, u)
	case DecorrelatedJitter:
		base := p.baseDelay()
		return between(base, min(p.maxDelay(), scale(max(last, base), 3)), u)
	default:
		f := orDefault(p.JitterFraction, defaultJitterFraction)
		return scale(d, 1-f+2*f*u)
	}
}

// draw returns a number in [0, 1], whatever p.Rand returns.
func (p *Policy) draw() float64 {
	if p.Rand == nil {
		return rand.Float64()
	}
	if u := p.Rand(); u > 0 {
		return min(u, 1)
	}
	return 0
}

// between returns the point that is u of the way from lo to hi.
func between(lo, hi time.Duration, u float64) time.Duration {
	return lo + min(scale(hi-lo, u), hi-lo)
}

// scale returns d × x, or forever if that is too long for a Duration.
func scale(d time.Duration, x float64) time.Duration {
	if product := math.Round(float64(d) * x); product < float64(forever) {
		return time.Duration(product)
	}
	return forever
}
