package retrysim

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/robustretry/retry"
)

// An Overload is a server that for a while gets more calls than it can take. Calls
// arrive at random (Poisson) and share one Budget. When its queue is full the server
// sheds a request at once, with a hint, and that costs it a little work too.
//
// [Result.UsefulWork] says how much of its capacity went to calls that succeeded
// during the surge.
type Overload struct {
	Rate      float64       // calls a second, outside the surge; zero means two thirds of Capacity
	SurgeRate float64       // calls a second during it; zero means twice Capacity
	SurgeAt   time.Duration // zero means 20s; use 1ns for the very start
	SurgeFor  time.Duration // zero means 30s
	Duration  time.Duration // for how long calls arrive; zero means 90s
	Capacity  float64       // requests that the server does a second; zero means 300
	Queue     int           // requests that it holds, the one in hand included; zero means 30
	Hint      time.Duration // how long it asks a client to wait; zero means 1s
	ShedCost  float64       // the work of shedding a request, as a share of serving one; zero means 0.1
}

func (s Overload) plan() (plan, error) {
	capacity, duration := cmp.Or(s.Capacity, defaultCapacity), cmp.Or(s.Duration, 90*time.Second)
	rate, hint, cost := cmp.Or(s.Rate, capacity*2/3), cmp.Or(s.Hint, time.Second), cmp.Or(s.ShedCost, 0.1)
	at, length := cmp.Or(s.SurgeAt, 20*time.Second), cmp.Or(s.SurgeFor, 30*time.Second)
	peak := surge{from: at, until: at + length, rate: cmp.Or(s.SurgeRate, 2*capacity), capacity: capacity}
	srv, err := newServer(capacity, cmp.Or(s.Queue, 30))
	err = errors.Join(err,
		inRange("Rate", rate, minRate, maxRate),
		inRange("SurgeRate", peak.rate, minRate, maxRate),
		inRange("SurgeAt", at, 0, maxSpan),
		inRange("SurgeFor", length, 0, maxSpan),
		inRange("Duration", duration, time.Second, maxSpan),
		inRange("Hint", hint, 0, maxSpan),
		inRange("ShedCost", cost, 0, 1))
	calls := rate*(duration-length).Seconds() + peak.rate*length.Seconds()
	if err == nil {
		err = errors.Join(
			inRange("SurgeAt + SurgeFor, which must end within Duration,", peak.until, 0, duration),
			inRange("The number of calls", calls, 1, maxCalls))
	}
	errShed := retry.After(errFailed, hint)
	return plan{
		calls: int(calls), rate: rate, until: duration, surge: peak, runs: 4, step: duration / 180,
		model: func(*rand.Rand) model {
			srv := srv
			return func(now time.Duration, _ *call) (time.Duration, error) {
				if takes, err := srv.submit(now); err == nil {
					return takes, nil
				}
				// A server cannot fall further behind by refusing than by one more queue.
				srv.freeAt = min(srv.freeAt+time.Duration(cost*float64(srv.service)), now+2*(srv.backlog+srv.service))
				return 0, errShed
			}
		},
	}, err
}

// A surge is a time in which calls come at another rate. The zero value is none.
type surge struct {
	from, until    time.Duration
	rate, capacity float64
}

func (s *surge) covers(t time.Duration) bool { return s.from <= t && t < s.until }

// share returns successes during the surge as a share of what the server could do.
func (s *surge) share(successes int) float64 {
	if s.capacity == 0 {
		return 0
	}
	return float64(successes) / (s.capacity * (s.until - s.from).Seconds())
}
