package retrysim

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"time"
)

// An Outage is a busy server that stalls for a while. Calls arrive at random
// (Poisson). The server works through a FIFO queue, refuses at once when that is
// full, and still works on requests whose caller has gone.
//
// Any two of Capacity, Latency and Workers give the third, so setting all three is
// an error.
//
// Recovery is the time from the end of the stall until successes stay at 80% of
// Rate × (1 − FailureRate) for five seconds running, while calls are still arriving.
type Outage struct {
	Rate     float64       // calls a second; zero means 280
	Duration time.Duration // for how long calls arrive; zero means 180s
	Capacity float64       // requests that the server does a second; zero means 300
	Queue    int           // requests that it holds, those in hand included; zero means 600
	StallAt  time.Duration // zero means 20s; use 1ns for the very start
	StallFor time.Duration // zero means 10s; use 1ns for no stall
	Timeout  time.Duration // of an attempt, if the policy has no AttemptTimeout; zero means 1s

	Latency     time.Duration // the median time that a worker spends on a request; zero means Workers ÷ Capacity
	LatencyP99  time.Duration // if not zero, those times are log-normal, with this 99th percentile
	Workers     int           // requests served at once; zero means 1, or with a Latency enough for Capacity
	FailureRate float64       // the chance that a request which is served fails, up to 1
	Clients     int           // processes that share the calls, each with its own Budget; zero means 1
	Deadline    time.Duration // the caller's, for a whole call; zero means none
}

// Utilization returns the rate of calls as a share of the server's capacity. Above
// 1 the server falls behind even with no stall and no retries.
func (s Outage) Utilization() float64 {
	workers, l := s.workers()
	return cmp.Or(s.Rate, defaultRate) * l.mean() / float64(workers)
}

const defaultRate, defaultCapacity = 280, 300

func (s Outage) workers() (int, latency) {
	capacity := cmp.Or(s.Capacity, defaultCapacity)
	if s.Latency == 0 {
		workers := cmp.Or(s.Workers, 1)
		return workers, latency{median: seconds(float64(workers) / capacity)}
	}
	l := newLatency(s.Latency, s.LatencyP99)
	return cmp.Or(s.Workers, int(min(math.Ceil(capacity*l.mean()-1e-9), maxClients+1)), 1), l
}

func (s Outage) plan() (plan, error) {
	rate, duration := cmp.Or(s.Rate, defaultRate), cmp.Or(s.Duration, 180*time.Second)
	stallAt, stallFor := cmp.Or(s.StallAt, 20*time.Second), cmp.Or(s.StallFor, 10*time.Second)
	srv, err := newServer(cmp.Or(s.Capacity, defaultCapacity), cmp.Or(s.Queue, 600))
	srv.stallAt, srv.stallFor = stallAt, stallFor
	err = errors.Join(err, s.checkService(),
		inRange("Rate", rate, minRate, maxRate),
		inRange("Duration", duration, time.Second, maxSpan),
		inRange("StallAt", stallAt, 0, maxSpan),
		inRange("StallFor", stallFor, 0, maxSpan),
		inRange("Timeout", s.Timeout, 0, maxSpan),
		inRange("Clients", s.Clients, 0, maxClients),
		inRange("Deadline", s.Deadline, 0, maxSpan))
	calls := rate * duration.Seconds()
	if err == nil {
		err = errors.Join(
			inRange("Rate × Duration, the number of calls,", calls, 1, maxCalls),
			inRange("StallAt + StallFor, which must end within Duration,", stallAt+stallFor, 0, duration))
	}
	return plan{
		calls: int(calls), rate: rate, until: duration, clients: s.Clients, timeout: cmp.Or(s.Timeout, time.Second), deadline: s.Deadline,
		recovery: recovery{from: stallAt + stallFor, until: duration, target: 0.8 * rate * (1 - s.FailureRate)},
		runs:     8, step: duration / 180,
		model: func(random *rand.Rand) model { return s.model(srv, random) },
	}, err
}

func (s Outage) checkService() error {
	workers, _ := s.workers()
	err := errors.Join(
		inRange("Latency", s.Latency, 0, maxSpan),
		inRange("Workers", workers, 1, maxClients),
		inRange("FailureRate", s.FailureRate, 0, 1))
	switch {
	case s.Capacity != 0 && s.Latency != 0 && s.Workers != 0:
		return errors.Join(err, errors.New("retrysim: Latency and Workers set the capacity, so leave Capacity out"))
	case s.LatencyP99 != 0 && s.Latency == 0:
		return errors.Join(err, errors.New("retrysim: LatencyP99 needs Latency, the median"))
	case s.LatencyP99 != 0:
		return errors.Join(err, inRange("LatencyP99, which cannot be below the median,", s.LatencyP99, s.Latency, maxSpan))
	}
	return err
}

func (s Outage) model(srv server, random *rand.Rand) model {
	submit := srv.submit
	if workers, l := s.workers(); s.Latency != 0 || workers > 1 {
		p := &pool{server: srv, freeAt: make(times, workers), places: cmp.Or(s.Queue, 600) - workers}
		p.service = func() time.Duration { return l.draw(random) }
		submit = p.submit
	}
	return func(now time.Duration, _ *call) (time.Duration, error) {
		takes, err := submit(now)
		if s.FailureRate > 0 && err == nil && random.Float64() < s.FailureRate {
			err = errFailed
		}
		return takes, err
	}
}
