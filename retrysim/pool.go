package retrysim

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"time"
)

// A pool is a server with several workers, whose requests may take different times.
// They start in the order in which they came.
type pool struct {
	server                  // for its stall
	freeAt  times           // of each worker, on the clock that stops during the stall
	waiting []time.Duration // when each request that is queued will start
	places  int             // for requests that wait
	service func() time.Duration
}

func (p *pool) submit(now time.Duration) (takes time.Duration, err error) {
	worked := p.worked(now)
	for len(p.waiting) > 0 && p.waiting[0] <= worked {
		p.waiting = p.waiting[1:]
	}
	start := max(p.freeAt[0], worked)
	if start > worked {
		if len(p.waiting) >= p.places {
			return 0, errFailed
		}
		p.waiting = append(p.waiting, start)
	}
	done := min(start+p.service(), maxTime)
	p.freeAt[0] = done
	heap.Fix(&p.freeAt, 0)
	return p.onTheWallClock(done) - now, nil
}

// times is a heap of a fixed size, with the earliest first.
type times []time.Duration

func (t times) Len() int           { return len(t) }
func (t times) Less(i, j int) bool { return t[i] < t[j] }
func (t times) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (times) Push(any)             { panic("retrysim: the number of workers is fixed") }
func (times) Pop() any             { panic("retrysim: the number of workers is fixed") }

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
