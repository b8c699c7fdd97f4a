package retrysim

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/robustretry/retry"
)

// A Flaky is a server on which each attempt fails independently. Calls arrive at
// random (Poisson) and share one Budget.
type Flaky struct {
	Calls       int           // zero means 100,000
	Rate        float64       // calls a second; zero means 1,000
	FailureRate float64       // the chance that an attempt fails, up to 1; zero means 0.2
	Latency     time.Duration // of an attempt; zero means 10ms
	LatencyP99  time.Duration // if not zero, those times are log-normal, with Latency as their median
	Deadline    time.Duration // the caller's, for a whole call; zero means none
}

func (s Flaky) plan() (plan, error) {
	s.Calls, s.Rate = cmp.Or(s.Calls, 100_000), cmp.Or(s.Rate, 1000)
	s.FailureRate, s.Latency = cmp.Or(s.FailureRate, 0.2), cmp.Or(s.Latency, 10*time.Millisecond)
	l := newLatency(s.Latency, s.LatencyP99)
	return plan{
			assumed: s, calls: s.Calls, rate: s.Rate, deadline: s.Deadline, independent: true,
			runs: 1, step: max(seconds(float64(s.Calls)/s.Rate/100), time.Millisecond),
			model: func(random *rand.Rand) model {
				return func(time.Duration, *call) (time.Duration, error) {
					if random.Float64() < s.FailureRate {
						return l.draw(random), errFailed
					}
					return l.draw(random), nil
				}
			},
		}, errors.Join(
			inRange("Calls", s.Calls, 1, maxCalls),
			inRange("Rate", s.Rate, minRate, maxRate),
			inRange("FailureRate", s.FailureRate, 0, 1),
			inRange("Deadline", s.Deadline, 0, maxSpan),
			checkLatency(s.Latency, s.LatencyP99))
}

// A Herd is a crowd of clients, each with one call and its own Budget, whose
// first attempts all fail at time zero. Their retries meet a server like an
// [Outage]'s, without the stall. [Result.Load] shows only the retries.
type Herd struct {
	Clients  int     // at most a million; zero means 1,000
	Capacity float64 // requests that the server does a second; zero means 500
	Queue    int     // requests that it holds, the one in hand included; zero means 50

	Latency, LatencyP99 time.Duration // as in an Outage
	Workers             int           // as in an Outage; each one past the first adds one to the default Queue
}

func (s Herd) plan() (plan, error) {
	const defaultCapacity = 500
	z := sizing{s.Capacity, s.Latency, s.LatencyP99, s.Workers, s.Queue}
	err := z.check(defaultCapacity)
	z = z.filled(defaultCapacity)
	z.queue = max(cmp.Or(z.queue, 49+z.workers), z.workers)
	s.Clients, s.Capacity, s.Workers, s.Queue = cmp.Or(s.Clients, 1000), z.capacity, z.workers, z.queue
	return plan{
		assumed: s, calls: s.Clients, retriesOnly: true, runs: 10, step: 25 * time.Millisecond,
		foresee: func(p retry.Policy) error { return foreseeCrowd(p, s.Clients, z.queue, 1/z.throughput(), 0) },
		model: func(random *rand.Rand) model {
			srv := z.newServer(stall{}, random)
			return func(now time.Duration, c *call) (time.Duration, error) {
				if c.attempt == 1 {
					return 0, errFailed
				}
				takes, _, err := srv.submit(now)
				return takes, err
			}
		},
	}, errors.Join(err, inRange("Clients", s.Clients, 1, maxClients))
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
	s.Clients, s.Hop, s.HopStdDev = cmp.Or(s.Clients, 100), cmp.Or(s.Hop, 10*time.Millisecond), cmp.Or(s.HopStdDev, 2*time.Millisecond)
	turn := max(2*s.Hop-4*s.HopStdDev, 0) // between a read and its write, at the quickest
	return plan{
			assumed: s, calls: s.Clients, runs: 300, step: 25 * time.Millisecond,
			foresee: func(p retry.Policy) error { return foreseeCrowd(p, s.Clients, 0, turn.Seconds(), 4*s.Hop) },
			model: func(random *rand.Rand) model {
				return versionedRow(func() time.Duration {
					return (s.Hop + time.Duration(random.NormFloat64()*float64(s.HopStdDev))).Abs()
				})
			},
		}, errors.Join(
			inRange("Clients", s.Clients, 1, maxClients),
			inRange("Hop", s.Hop, 0, maxSpan),
			inRange("HopStdDev", s.HopStdDev, 0, maxSpan))
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
