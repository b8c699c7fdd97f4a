package retrysim

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// An Outage is a busy server that stalls for a while. Calls arrive at random
// (Poisson) and share one Budget. The server works through a FIFO queue, refuses
// at once when that is full, and still works on requests whose caller has gone.
//
// Recovery is the time from the end of the stall until successes stay at 80% of
// Rate for five seconds running, while calls are still arriving.
type Outage struct {
	Rate     float64       // calls a second; zero means 280
	Duration time.Duration // for how long calls arrive; zero means 180s
	Capacity float64       // requests that the server does a second; zero means 300
	Queue    int           // requests that it holds, the one in hand included; zero means 600
	StallAt  time.Duration // zero means 20s; use 1ns for the very start
	StallFor time.Duration // zero means 10s; use 1ns for no stall
	Timeout  time.Duration // of an attempt, if the policy has no AttemptTimeout; zero means 1s
}

func (s Outage) plan() (plan, error) {
	rate, duration := cmp.Or(s.Rate, 280), cmp.Or(s.Duration, 180*time.Second)
	stallAt, stallFor := cmp.Or(s.StallAt, 20*time.Second), cmp.Or(s.StallFor, 10*time.Second)
	srv, err := newServer(cmp.Or(s.Capacity, 300), cmp.Or(s.Queue, 600))
	srv.stallAt, srv.stallFor = stallAt, stallFor
	err = errors.Join(err,
		inRange("Rate", rate, minRate, maxRate),
		inRange("Duration", duration, time.Second, maxSpan),
		inRange("StallAt", stallAt, 0, maxSpan),
		inRange("StallFor", stallFor, 0, maxSpan),
		inRange("Timeout", s.Timeout, 0, maxSpan))
	calls := rate * duration.Seconds()
	if err == nil {
		err = errors.Join(
			inRange("Rate × Duration, the number of calls,", calls, 1, maxCalls),
			inRange("StallAt + StallFor, which must end within Duration,", stallAt+stallFor, 0, duration))
	}
	return plan{
		calls: int(calls), rate: rate, until: duration, timeout: cmp.Or(s.Timeout, time.Second),
		recovery: recovery{from: stallAt + stallFor, until: duration, target: 0.8 * rate},
		runs:     8, step: duration / 180,
		model: func(*rand.Rand) model {
			srv := srv
			return func(now time.Duration, _ *call) (time.Duration, error) { return srv.submit(now) }
		},
	}, err
}

// A Flaky is a server on which each attempt fails independently. Calls arrive at
// random (Poisson) and share one Budget.
type Flaky struct {
	Calls       int           // zero means 100,000
	Rate        float64       // calls a second; zero means 1,000
	FailureRate float64       // the chance that an attempt fails, up to 1; zero means 0.2
	Latency     time.Duration // of every attempt; zero means 10ms
}

func (s Flaky) plan() (plan, error) {
	calls, rate := cmp.Or(s.Calls, 100_000), cmp.Or(s.Rate, 1000)
	failureRate, latency := cmp.Or(s.FailureRate, 0.2), cmp.Or(s.Latency, 10*time.Millisecond)
	return plan{
			calls: calls, rate: rate, runs: 1, step: max(seconds(float64(calls)/rate/100), time.Millisecond),
			model: func(random *rand.Rand) model {
				return func(time.Duration, *call) (time.Duration, error) {
					if random.Float64() < failureRate {
						return latency, errFailed
					}
					return latency, nil
				}
			},
		}, errors.Join(
			inRange("Calls", calls, 1, maxCalls),
			inRange("Rate", rate, minRate, maxRate),
			inRange("FailureRate", failureRate, 0, 1),
			inRange("Latency", latency, 0, maxSpan))
}

// A Herd is a crowd of clients, each with one call and its own Budget, whose
// first attempts all fail at time zero. Their retries meet a server like an
// [Outage]'s, without the stall. [Result.Load] shows only the retries.
type Herd struct {
	Clients  int     // at most a million; zero means 1,000
	Capacity float64 // requests that the server does a second; zero means 500
	Queue    int     // requests that it holds, the one in hand included; zero means 50
}

func (s Herd) plan() (plan, error) {
	clients := cmp.Or(s.Clients, 1000)
	srv, err := newServer(cmp.Or(s.Capacity, 500), cmp.Or(s.Queue, 50))
	return plan{
		calls: clients, retriesOnly: true, runs: 10, step: 25 * time.Millisecond,
		model: func(*rand.Rand) model {
			srv := srv
			return func(now time.Duration, c *call) (time.Duration, error) {
				if c.attempt == 1 {
					return 0, errFailed
				}
				return srv.submit(now)
			}
		},
	}, errors.Join(err, inRange("Clients", clients, 1, maxClients))
}

// A Contention is a crowd of clients, each with its own Budget, that start
// together and must each update one versioned row once. An attempt is a read and
// then a write that fails if the version has moved: four network hops. It is the
// model behind AWS's article "Exponential Backoff And Jitter".
type Contention struct {
	Clients   int           // at most a million; zero means 100
	Hop       time.Duration // a hop takes |Normal(Hop, HopStdDev)|; zero means 10ms
	HopStdDev time.Duration // zero means 2ms; use 1ns for none
}

func (s Contention) plan() (plan, error) {
	clients := cmp.Or(s.Clients, 100)
	mean, stdDev := cmp.Or(s.Hop, 10*time.Millisecond), cmp.Or(s.HopStdDev, 2*time.Millisecond)
	return plan{
			calls: clients, runs: 300, step: 25 * time.Millisecond,
			model: func(random *rand.Rand) model {
				return versionedRow(func() time.Duration {
					return (mean + time.Duration(random.NormFloat64()*float64(stdDev))).Abs()
				})
			},
		}, errors.Join(
			inRange("Clients", clients, 1, maxClients),
			inRange("Hop", mean, 0, maxSpan),
			inRange("HopStdDev", stdDev, 0, maxSpan))
}

// Bounds on the settings, which keep a run in memory and its clock in range.
const (
	maxCalls   = 10_000_000
	maxClients = 1_000_000
	minRate    = 0.01
	maxRate    = 1_000_000
	maxSpan    = 30 * 24 * time.Hour
)

func inRange[T int | float64 | time.Duration](field string, v, lo, hi T) error {
	if lo <= v && v <= hi {
		return nil
	}
	return fmt.Errorf("retrysim: %s is %v, want %v to %v", field, v, lo, hi)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
