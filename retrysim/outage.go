package retrysim

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/quota"
)

// An Outage is a busy server that stalls for a while. Calls arrive at random
// (Poisson). The server works through a FIFO queue, refuses at once when that is
// full, and still works on requests whose caller has gone.
//
// Any two of Capacity, Latency and Workers give the third, so setting all three is
// an error.
//
// Recovery is the time from the end of the stall until it no longer costs calls: the end
// of the last second in which over a fifth of the calls that ended were lost to the stall
// or to the backlog that it left. Failures that would have happened anyway do not count.
// A run never recovers if that goes on for as long as calls arrive.
type Outage struct {
	Rate     float64       // calls a second; zero means 280
	Duration time.Duration // for how long calls arrive; zero means 180s
	Capacity float64       // requests that the server does a second; zero means 300
	Queue    int           // requests that it holds, those in hand included; zero means 600
	StallAt  time.Duration // zero means 20s; use 1ns for the very start
	StallFor time.Duration // zero means 10s; use 1ns for no stall

	// Timeout ends each attempt of a policy that has no AttemptTimeout. Negative means
	// none. Zero means 1s for [Compare], and none for [Tune] and [ScoreService].
	Timeout time.Duration

	Latency     time.Duration // the median time that a worker spends on a request; zero means Workers ÷ Capacity
	LatencyP99  time.Duration // if not zero, those times are log-normal, with this 99th percentile
	Workers     int           // requests served at once; zero means 1, or with a Latency enough for Capacity
	FailureRate float64       // the chance that a request which is served fails, up to 1
	Clients     int           // processes that share the calls, each with its own Budget; zero means 1
	Deadline    time.Duration // the caller's, for a whole call; zero means none

	// RateLimit is a quota, in requests a second, that all the clients share; zero means none.
	// It is a token bucket that holds a second's worth, or one request if that is more. A
	// request over it gets a 429 at once, with a hint in whole seconds.
	RateLimit float64
}

// Utilization returns the rate of calls, up to any RateLimit, as a share of the server's
// capacity. Above 1 the server falls behind even with no stall and no retries.
func (s Outage) Utilization() float64 {
	s = s.filled()
	return s.admitted() / s.sizing().throughput()
}

// admitted returns the calls a second that get past the rate limit.
func (s Outage) admitted() float64 { return min(s.Rate, cmp.Or(s.RateLimit, s.Rate)) }

const (
	defaultRate, defaultCapacity = 280, 300

	noTimeout = -1
)

func (s Outage) sizing() sizing {
	return sizing{s.Capacity, s.Latency, s.LatencyP99, s.Workers, s.Queue}
}

func (s Outage) filled() Outage {
	z := s.sizing().filled(defaultCapacity)
	s.Capacity, s.Workers, s.Queue = z.capacity, z.workers, max(cmp.Or(s.Queue, 600), z.workers)
	s.Rate, s.Duration = cmp.Or(s.Rate, defaultRate), cmp.Or(s.Duration, 180*time.Second)
	s.StallAt, s.StallFor = cmp.Or(s.StallAt, 20*time.Second), cmp.Or(s.StallFor, 10*time.Second)
	s.Timeout, s.Clients = cmp.Or(s.Timeout, time.Second), cmp.Or(s.Clients, 1)
	return s
}

func (s Outage) plan() (plan, error) {
	err := s.sizing().check(defaultCapacity)
	s = s.filled()
	err = errors.Join(err,
		inRange("FailureRate", s.FailureRate, 0, 1),
		inRange("Rate", s.Rate, minRate, maxRate),
		inRange("RateLimit", cmp.Or(s.RateLimit, minRate), minRate, maxRate),
		inRange("Duration", s.Duration, time.Second, maxSpan),
		inRange("StallAt", s.StallAt, 0, maxSpan),
		inRange("StallFor", s.StallFor, 0, maxSpan),
		inRange("Timeout", max(s.Timeout, 0), 0, maxSpan),
		inRange("Clients", s.Clients, 1, maxClients),
		inRange("Deadline", s.Deadline, 0, maxSpan))
	if err != nil {
		return plan{}, err
	}
	return s.uncheckedPlan(), errors.Join(
		inRange("Rate × Duration, the number of calls,", s.Rate*s.Duration.Seconds(), 1, maxCalls),
		inRange("StallAt + StallFor, which must end within Duration,", s.StallAt+s.StallFor, 0, s.Duration))
}

// uncheckedPlan is for an Outage that is filled.
func (s Outage) uncheckedPlan() plan {
	return plan{
		assumed: s, calls: int(s.Rate * s.Duration.Seconds()), rate: s.Rate, until: s.Duration, clients: s.Clients,
		timeout: max(s.Timeout, 0), deadline: s.Deadline, quota: quota.Bucket{Rate: s.RateLimit, Burst: max(s.RateLimit, 1)},
		recovery: newRecovery(s.StallAt+s.StallFor, s.Duration, s.Rate),
		runs:     8, step: s.Duration / 180, model: s.model,
		foresee: func(p retry.Policy) error {
			inLine := 0.0
			if p.Pacer != nil {
				inLine = (s.Rate - s.admitted()) * min(s.Duration, cmp.Or(s.Deadline, s.Duration)).Seconds()
			}
			return cmp.Or(checkInProgress(inLine), foreseeStall(p, s),
				foreseeBacklog(p, s.sizing(), s.Deadline, s.admitted(), s.StallFor),
				foreseeBacklog(p, s.sizing(), s.Deadline, s.admitted()-s.sizing().throughput(), s.Duration))
		},
	}
}

func (s Outage) model(random *rand.Rand) model {
	stall := stall{s.StallAt, s.StallFor}
	srv := s.sizing().newServer(stall, random)
	behind := false // the server has not been idle since the stall, or since a retry that the stall caused
	return func(now time.Duration, c *call) (time.Duration, error) {
		behind = c.hurt || behind && !srv.idle(now)
		takes, work, err := srv.submit(now)
		if stall.length > 1 && now < stall.end() && now+takes >= stall.at {
			behind = true
		}
		allowed := c.deadline - now
		c.stalled = behind && (err != nil || takes > allowed && work <= allowed)
		c.hurt = c.hurt || c.stalled
		if s.FailureRate > 0 && err == nil && random.Float64() < s.FailureRate {
			err = errFailed
		}
		return takes, err
	}
}
