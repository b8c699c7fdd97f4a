package retrysim

import "time"

const steadySeconds = 5

// A recovery looks for the first five whole seconds running, between from and
// until, that each have target successes. The zero value never finds them.
type recovery struct {
	from, until time.Duration
	target      float64

	second, count int // the second being counted, after from, and its successes
	first, last   int // the latest streak is of the seconds first ≤ s < last
	done          bool
}

func (r *recovery) success(now time.Duration) {
	if r.done || now < r.from || now >= r.until {
		return
	}
	if second := int((now - r.from) / time.Second); second != r.second {
		r.second, r.count = second, 0
	}
	if r.count++; float64(r.count) < r.target || r.last > r.second {
		return
	}
	if r.last < r.second {
		r.first = r.second
	}
	r.last = r.second + 1
	r.done = r.last-r.first == steadySeconds
}

func (r recovery) took() time.Duration { return time.Duration(r.first) * time.Second }
