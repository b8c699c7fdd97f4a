// Package quota has models of the rate limits that servers impose, for the simulator and for
// tests. Time is an argument, counted from any origin at or before the first request, and it
// must never go back. No model is safe for concurrent use.
//
// A model's fields may be changed between requests, to model a quota that changes.
package quota

import (
	"math"
	"slices"
	"time"
)

// A Limit decides which requests a server accepts.
type Limit interface {
	// Admit takes a request that arrives at now and uses cost of the quota, which is 1 where
	// only requests are counted. It returns zero if the request is accepted. Otherwise it
	// returns how long it will be until such a request is, if no other comes first.
	Admit(now time.Duration, cost float64) (wait time.Duration)
}

// RetryAfter returns the hint that an honest Retry-After header gives for a wait: whole
// seconds, rounded up.
func RetryAfter(wait time.Duration) time.Duration {
	return (wait + time.Second - 1).Truncate(time.Second)
}

// rounding is the error in a sum of costs that the models forgive.
const rounding = 1e-9

// A Bucket is a token bucket, which starts full. With a Burst of 1 it is nginx's plain limit_req.
type Bucket struct {
	Rate  float64 // tokens a second
	Burst float64 // the most that it holds

	// CountsRefusals makes a refused request use tokens too, down to a debt of one Burst.
	CountsRefusals bool

	used float64
	at   time.Duration
}

// Admit implements [Limit].
func (b *Bucket) Admit(now time.Duration, cost float64) time.Duration {
	b.used, b.at = max(0, b.used-b.Rate*(now-b.at).Seconds()), now
	if b.used+cost <= b.Burst+rounding {
		b.used += cost
		return 0
	}
	if b.CountsRefusals {
		b.used = min(b.used+cost, 2*b.Burst)
	}
	return time.Duration(math.Ceil((b.used + cost - b.Burst) / b.Rate * float64(time.Second)))
}

// A Window allows Quota in each fixed period, as GitHub does. The first begins at time zero.
type Window struct {
	Quota  float64
	Period time.Duration

	used float64
	ends time.Duration
}

// Admit implements [Limit].
func (w *Window) Admit(now time.Duration, cost float64) time.Duration {
	if now >= w.ends {
		w.used, w.ends = 0, now.Truncate(w.Period)+w.Period
	}
	if w.used+cost > w.Quota+rounding {
		return w.ends - now
	}
	w.used += cost
	return 0
}

// A Sliding allows Quota in any stretch of time as long as Period.
type Sliding struct {
	Quota  float64
	Period time.Duration

	// CountsRefusals makes a refused request use the quota too.
	CountsRefusals bool

	used float64
	log  []use // the oldest first
}

type use struct {
	ends time.Duration
	cost float64
}

// Admit implements [Limit].
func (s *Sliding) Admit(now time.Duration, cost float64) time.Duration {
	for len(s.log) > 0 && s.log[0].ends <= now {
		s.used, s.log = s.used-s.log[0].cost, s.log[1:]
	}
	accepted := s.used+cost <= s.Quota+rounding
	if accepted || s.CountsRefusals {
		s.used, s.log = s.used+cost, append(s.log, use{now + s.Period, cost})
	}
	if accepted {
		return 0
	}
	excess := s.used + cost - s.Quota
	for _, u := range s.log {
		excess -= u.cost
		if excess <= rounding {
			return u.ends - now
		}
	}
	return s.Period // the request costs more than the whole quota
}

// A Concurrency allows Slots requests at a time. A request's cost is the seconds for which it
// holds its slot.
type Concurrency struct {
	Slots int

	ends []time.Duration // in order
}

// Admit implements [Limit].
func (c *Concurrency) Admit(now time.Duration, cost float64) time.Duration {
	over, _ := slices.BinarySearch(c.ends, now+1)
	c.ends = c.ends[over:]
	if len(c.ends) >= c.Slots {
		return c.ends[len(c.ends)-c.Slots] - now
	}
	ends := now + time.Duration(cost*float64(time.Second))
	i, _ := slices.BinarySearch(c.ends, ends)
	c.ends = slices.Insert(c.ends, i, ends)
	return 0
}
