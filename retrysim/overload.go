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
// sheds a request at once, with a hint, and that costs it a little work too. A Pacer
// takes that for a refusal, as it does a 429.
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

	Latency, LatencyP99 time.Duration // as in an [Outage]
	Workers             int           // as in an Outage; each one past the first adds one to the default Queue
	Deadline            time.Duration // the caller's, for a whole call; zero means none
}

func (s Overload) plan() (plan, error) {
	z := sizing{s.Capacity, s.Latency, s.LatencyP99, s.Workers, s.Queue}
	err := z.check(defaultCapacity)
	z = z.filled(defaultCapacity)
	z.queue = max(cmp.Or(z.queue, 29+z.workers), z.workers)
	s.Capacity, s.Workers, s.Queue = z.capacity, z.workers, z.queue
	s.Rate, s.SurgeRate = cmp.Or(s.Rate, z.throughput()*2/3), cmp.Or(s.SurgeRate, 2*z.throughput())
	s.SurgeAt, s.SurgeFor = cmp.Or(s.SurgeAt, 20*time.Second), cmp.Or(s.SurgeFor, 30*time.Second)
	s.Duration, s.Hint, s.ShedCost = cmp.Or(s.Duration, 90*time.Second), cmp.Or(s.Hint, time.Second), cmp.Or(s.ShedCost, 0.1)
	err = errors.Join(err,
		inRange("Rate", s.Rate, minRate, maxRate),
		inRange("SurgeRate", s.SurgeRate, minRate, maxRate),
		inRange("SurgeAt", s.SurgeAt, 0, maxSpan),
		inRange("SurgeFor", s.SurgeFor, 0, maxSpan),
		inRange("Duration", s.Duration, time.Second, maxSpan),
		inRange("Hint", s.Hint, 0, maxSpan),
		inRange("ShedCost", s.ShedCost, 0, 1),
		inRange("Deadline", s.Deadline, 0, maxSpan))
	peak := surge{from: s.SurgeAt, until: s.SurgeAt + s.SurgeFor, rate: s.SurgeRate, capacity: z.throughput()}
	calls := s.Rate*(s.Duration-s.SurgeFor).Seconds() + s.SurgeRate*s.SurgeFor.Seconds()
	if err == nil {
		err = errors.Join(
			inRange("SurgeAt + SurgeFor, which must end within Duration,", peak.until, 0, s.Duration),
			inRange("The number of calls", calls, 1, maxCalls))
	}
	errShed := retry.After(errFailed, s.Hint)
	return plan{
		assumed: s, calls: int(calls), rate: s.Rate, until: s.Duration, surge: peak, deadline: s.Deadline, runs: 4, step: s.Duration / 180,
		foresee: func(p retry.Policy) error {
			return foreseeBacklog(p, z, s.Deadline, s.SurgeRate-z.throughput(), s.SurgeFor)
		},
		model: func(random *rand.Rand) model {
			srv := z.newServer(stall{}, random)
			return func(now time.Duration, _ *call) (time.Duration, error) {
				if takes, _, err := srv.submit(now); err == nil {
					return takes, nil
				}
				srv.shed(now, s.ShedCost)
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
