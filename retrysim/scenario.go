package retrysim

import (
	"cmp"
	"errors"
	"fmt"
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
	Latency     time.Duration // of every attempt; zero means 10ms
}

func (s Flaky) plan() (plan, error) {
	calls, rate := cmp.Or(s.Calls, 100_000), cmp.Or(s.Rate, 1000)
	failureRate, latency := cmp.Or(s.FailureRate, 0.2), cmp.Or(s.Latency, 10*time.Millisecond)
	return plan{
			foresee: func(p retry.Policy) error {
				inProgress := min(float64(calls), rate*min(latency, cmp.Or(p.AttemptTimeout, latency)).Seconds())
				return checkInProgress(int(inProgress))
			},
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
			foresee: func(p retry.Policy) error { return foreseeContention(p, clients, mean, stdDev) },
			calls:   clients, runs: 300, step: 25 * time.Millisecond,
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

// foreseeContention refuses a crowd that is sure to pass the limit on attempts, which
// a run would take half a minute to find. The row takes one write at a time, and until
// it is a client's turn, that client tries again after each of its longest waits.
func foreseeContention(p retry.Policy, clients int, hop, stdDev time.Duration) error {
	if p.Budget != nil || p.MaxElapsed > 0 {
		return nil
	}
	limit := cmp.Or(p.MaxAttempts, 4)
	p.MaxAttempts, p.Rand = retry.Unlimited, func() float64 { return 0.5 }
	wait, _ := p.Next(retry.Failure{Err: errFailed, Attempt: 1000, LastWait: maxSpan})
	turn := max(2*hop-4*stdDev, 0) // between a read and its write, at the quickest
	each := float64(clients) / 2 * turn.Seconds() / (wait.Seconds() + 4*hop.Seconds())
	if attempts := float64(clients) * min(each, float64(limit)); attempts > maxAttempts+maxAttemptsPerCall*float64(clients) {
		return fmt.Errorf("%w: %d clients would make about %.0f million attempts; use fewer clients", errTooLarge, clients, attempts/1e6)
	}
	return nil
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
