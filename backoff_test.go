package retry_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

const forever = time.Duration(math.MaxInt64)

var jitters = []retry.Jitter{
	retry.ProportionalJitter, retry.FullJitter, retry.EqualJitter, retry.DecorrelatedJitter, retry.NoJitter,
}

func waitAfter(t *testing.T, p retry.Policy, attempt int, last time.Duration) time.Duration {
	t.Helper()
	p.MaxAttempts = retry.Unlimited
	wait, stop := p.Next(retry.Failure{Err: errFlaky, Attempt: attempt, LastWait: last})
	if stop != nil {
		t.Fatalf("Next stopped: %v", stop)
	}
	return wait
}

func TestFormulas(t *testing.T) {
	linear := func(retry int) time.Duration { return time.Duration(retry) * minute }
	none := retry.NoJitter
	for name, c := range map[string]struct { // the wait after attempt 3, with u = 0.25
		p          retry.Policy
		last, want time.Duration
	}{
		"proportional":                  {p: retry.Policy{}, want: 3600 * ms},
		"proportional, wide":            {p: retry.Policy{JitterFraction: 1}, want: 2 * second},
		"full":                          {p: retry.Policy{Jitter: retry.FullJitter}, want: second},
		"equal":                         {p: retry.Policy{Jitter: retry.EqualJitter}, want: 2500 * ms},
		"none":                          {p: retry.Policy{Jitter: none}, want: 4 * second},
		"decorrelated, first":           {p: retry.Policy{Jitter: retry.DecorrelatedJitter}, want: 1500 * ms},
		"decorrelated, later":           {p: retry.Policy{Jitter: retry.DecorrelatedJitter}, last: 3 * second, want: 3 * second},
		"decorrelated, capped":          {p: retry.Policy{Jitter: retry.DecorrelatedJitter}, last: minute, want: 3250 * ms},
		"decorrelated, cap below base":  {p: retry.Policy{Jitter: retry.DecorrelatedJitter, MaxDelay: ms}, want: ms},
		"multiplier":                    {p: retry.Policy{Jitter: none, Multiplier: 1.5}, want: 2250 * ms},
		"constant":                      {p: retry.Policy{Jitter: none, Multiplier: 1}, want: second},
		"the cap wins over the base":    {p: retry.Policy{Jitter: none, MaxDelay: ms}, want: ms},
		"a long base lifts the cap":     {p: retry.Policy{Jitter: none, BaseDelay: minute}, want: minute},
		"1ns":                           {p: retry.Policy{Jitter: none, BaseDelay: 1}, want: 4},
		"Backoff has no default cap":    {p: retry.Policy{Jitter: none, Backoff: linear}, want: 3 * minute},
		"Backoff is capped, then drawn": {p: retry.Policy{Jitter: retry.FullJitter, Backoff: linear, MaxDelay: minute}, want: 15 * second},
		"a negative Backoff is zero":    {p: retry.Policy{Backoff: func(int) time.Duration { return -1 }}, want: 0},
	} {
		c.p.Rand = fixed(0.25)
		equal(t, name, waitAfter(t, c.p, 3, c.last), c.want)
	}
}

func TestLongRunsSaturate(t *testing.T) {
	for _, jitter := range jitters {
		for _, limit := range []time.Duration{10 * second, forever} {
			for _, attempt := range []int{35, 64, 1025, math.MaxInt} {
				p := retry.Policy{Jitter: jitter, MaxDelay: limit, Rand: fixed(0.99)}
				if wait := waitAfter(t, p, attempt, limit); wait < limit/10*9 {
					t.Errorf("%v, cap %v, attempt %d: the wait fell to %v", jitter, limit, attempt, wait)
				}
			}
		}
	}
}

func TestWaitsStaySpreadOutAtTheCap(t *testing.T) {
	for _, jitter := range jitters[:4] {
		p := retry.Policy{Jitter: jitter, Rand: rand.New(rand.NewPCG(1, 2)).Float64}
		perTenth := map[time.Duration]int{}
		for range 1000 {
			perTenth[waitAfter(t, p, 50, 10*second).Truncate(100*ms)]++
		}
		for at, n := range perTenth {
			if n > 50 {
				t.Errorf("%v: %d of 1000 waits are within 100ms of %v", jitter, n, at)
			}
		}
	}
}

func TestDefaultRandVaries(t *testing.T) {
	seen := map[time.Duration]bool{}
	for range 100 {
		seen[waitAfter(t, retry.Policy{}, 1, 0)] = true
	}
	if len(seen) < 90 {
		t.Errorf("only %d of 100 waits differ", len(seen))
	}
}

func TestJitterString(t *testing.T) {
	equal(t, "names", fmt.Sprint(jitters, retry.Jitter(7)),
		"[ProportionalJitter FullJitter EqualJitter DecorrelatedJitter NoJitter] Jitter(7)")
}

// FuzzWait checks every wait against bounds worked out in floating point, which
// cannot wrap around. Its seeds are the property test.
func FuzzWait(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	anySize := func() int64 { return r.Int64() >> r.IntN(64) }
	for i := range 500 {
		f.Add(uint8(i), anySize(), anySize(), anySize(), anySize()*int64(i%2), 1+r.IntN(1<<r.IntN(30)), 1+3*r.Float64(), r.Float64(), r.Float64())
	}
	for _, u := range []float64{math.NaN(), -1, 2} {
		f.Add(uint8(1), int64(1), int64(1), int64(0), int64(0), 1, 1.0, 1.0, u)
	}
	f.Fuzz(func(t *testing.T, kind uint8, base, limit, last, hint int64, attempt int, multiplier, fraction, u float64) {
		p := retry.Policy{
			MaxAttempts: retry.Unlimited, MaxRetryAfter: forever, Jitter: jitters[int(kind)%len(jitters)], Rand: fixed(u),
			BaseDelay: time.Duration(base), MaxDelay: time.Duration(limit), Multiplier: multiplier, JitterFraction: fraction,
		}
		if p.Jitter == retry.DecorrelatedJitter {
			p.Multiplier = 0
		}
		wait, stop := p.Next(retry.Failure{Err: retry.After(errFlaky, time.Duration(hint)), Attempt: attempt, LastWait: time.Duration(last)})
		if valid := p.Validate() == nil && attempt > 0 && last >= 0; valid != (stop == nil) {
			t.Fatalf("valid is %v, yet stop is %v", valid, stop)
		}
		if stop != nil || base == 0 || limit == 0 || multiplier == 0 || fraction == 0 {
			return // zeros stand for defaults, which TestFormulas covers
		}
		d := min(float64(limit), float64(base)*math.Pow(multiplier, float64(attempt-1)))
		bounds := map[retry.Jitter][2]float64{
			retry.ProportionalJitter: {d * (1 - fraction), d * (1 + fraction)},
			retry.FullJitter:         {0, d},
			retry.EqualJitter:        {d / 2, d},
			retry.DecorrelatedJitter: {float64(min(base, limit)), min(float64(limit), 3*float64(max(base, last)))},
			retry.NoJitter:           {d, d},
		}[p.Jitter]
		lo, hi := bounds[0]*(1-1e-9)-1, max(bounds[1], 1.2*float64(hint))*(1+1e-9)+1
		if wait < 0 || wait < time.Duration(hint) || float64(wait) < lo || float64(wait) > hi {
			t.Errorf("%v: wait is %d, want %.0f to %.0f and at least the hint of %d", p.Jitter, wait, lo, hi, hint)
		}
	})
}
