package retrysim

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"time"
)

// A sizing is the settings that describe a server. Any two of capacity, median and
// workers give the third.
type sizing struct {
	capacity       float64
	median, p99    time.Duration
	workers, queue int
}

// filled returns z with its workers, and with a capacity only if it has no latency.
func (z sizing) filled(defaultCapacity float64) sizing {
	z.capacity = cmp.Or(z.capacity, defaultCapacity)
	if z.median != 0 {
		enough := math.Ceil(z.capacity*z.latency().mean() - 1e-9)
		z.capacity, z.workers = 0, cmp.Or(z.workers, int(min(enough, maxClients+1)))
	}
	z.workers = cmp.Or(z.workers, 1)
	return z
}

// check is for a sizing as it was given.
func (z sizing) check(defaultCapacity float64) error {
	err := errors.Join(
		checkLatency(z.median, z.p99),
		inRange("Capacity", cmp.Or(z.capacity, defaultCapacity), minRate, maxRate),
		inRange("Workers", z.filled(defaultCapacity).workers, 1, maxClients),
		inRange("Queue", cmp.Or(z.queue, 1), 1, maxCalls))
	if z.capacity != 0 && z.median != 0 && z.workers != 0 {
		return errors.Join(err, errors.New("retrysim: Latency and Workers set the capacity, so leave Capacity out"))
	}
	return err
}

// The methods below are for a sizing that is filled.

func (z sizing) latency() latency {
	if z.median == 0 {
		return latency{median: seconds(float64(z.workers) / z.capacity)}
	}
	return newLatency(z.median, z.p99)
}

// throughput returns the requests that the server can do in a second.
func (z sizing) throughput() float64 {
	return cmp.Or(z.capacity, float64(z.workers)/z.latency().mean())
}

func (z sizing) newServer(s stall, random *rand.Rand) server {
	l := z.latency()
	if z.median == 0 && z.workers == 1 {
		return &single{stall: s, service: l.median, backlog: time.Duration(z.queue-1) * l.median}
	}
	return &pool{
		stall: s, freeAt: make(times, z.workers), places: z.queue - z.workers,
		mean: seconds(l.mean()), service: func() time.Duration { return l.draw(random) },
	}
}

func checkLatency(median, p99 time.Duration) error {
	err := inRange("Latency", median, 0, maxSpan)
	switch {
	case p99 == 0:
		return err
	case median == 0:
		return errors.New("retrysim: LatencyP99 needs Latency, the median")
	}
	return errors.Join(err, inRange("LatencyP99, which cannot be below the median,", p99, median, maxSpan))
}

// A latency is a log-normal distribution of service times. With no spread it is constant.
type latency struct {
	median time.Duration
	sigma  float64
}

func newLatency(p50, p99 time.Duration) latency {
	const z99 = 2.3263478740408408 // the 99th percentile of the standard normal distribution
	if p99 <= p50 {
		return latency{median: p50}
	}
	return latency{p50, math.Log(float64(p99)/float64(p50)) / z99}
}

// mean is in seconds.
func (l latency) mean() float64 { return l.median.Seconds() * math.Exp(l.sigma*l.sigma/2) }

func (l latency) draw(random *rand.Rand) time.Duration {
	if l.sigma == 0 {
		return l.median
	}
	return time.Duration(min(float64(l.median)*math.Exp(l.sigma*random.NormFloat64()), float64(maxSpan)))
}
