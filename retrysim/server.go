package retrysim

import (
	"container/heap"
	"time"
)

// A server works through a FIFO queue, and never drops what it has accepted.
type server interface {
	// submit returns the time until the answer, and the part of it that is the request's own work.
	submit(now time.Duration) (takes, work time.Duration, err error)

	// idle reports whether a request would start without waiting for another.
	idle(now time.Duration) bool

	// shed charges for a refusal, as a share of a request's work. A server cannot
	// fall further behind by refusing than by one more queue.
	shed(now time.Duration, share float64)
}

// A stall is a time in which a server does no work. The zero value is none.
type stall struct{ at, length time.Duration }

func (s stall) end() time.Duration { return s.at + s.length }

// worked returns the time on a clock that stops during the stall.
func (s stall) worked(now time.Duration) time.Duration {
	return now - min(max(now-s.at, 0), s.length)
}

// onTheWallClock is the reverse of worked.
func (s stall) onTheWallClock(worked time.Duration) time.Duration {
	if worked > s.at {
		return worked + s.length
	}
	return worked
}

// A single is a server that does requests one at a time, each in the same time. So it
// need only know when it will be free.
type single struct {
	stall
	service time.Duration
	backlog time.Duration // the most work that may be ahead of a new request
	freeAt  time.Duration // on the clock that stops during the stall
}

func (s *single) submit(now time.Duration) (takes, work time.Duration, err error) {
	worked := s.worked(now)
	if s.freeAt-worked > s.backlog {
		return 0, 0, errFailed
	}
	s.freeAt = min(max(s.freeAt, worked)+s.service, maxTime)
	return s.onTheWallClock(s.freeAt) - now, s.service, nil
}

func (s *single) idle(now time.Duration) bool { return s.freeAt <= s.worked(now) }

func (s *single) shed(now time.Duration, share float64) {
	s.freeAt = min(s.freeAt+time.Duration(share*float64(s.service)), now+2*(s.backlog+s.service))
}

// A pool is a server with several workers, whose requests may take different times.
type pool struct {
	stall
	freeAt  times           // of each worker, on the clock that stops during the stall
	waiting []time.Duration // when each request that is queued will start
	places  int             // for requests that wait
	mean    time.Duration   // of service
	service func() time.Duration
}

func (p *pool) submit(now time.Duration) (takes, work time.Duration, err error) {
	worked := p.worked(now)
	for len(p.waiting) > 0 && p.waiting[0] <= worked {
		p.waiting = p.waiting[1:]
	}
	start := max(p.freeAt[0], worked)
	if start > worked {
		if len(p.waiting) >= p.places {
			return 0, 0, errFailed
		}
		p.waiting = append(p.waiting, start)
	}
	work = p.service()
	done := min(start+work, maxTime)
	p.freeAt[0] = done
	heap.Fix(&p.freeAt, 0)
	return p.onTheWallClock(done) - now, work, nil
}

func (p *pool) idle(now time.Duration) bool { return p.freeAt[0] <= p.worked(now) }

func (p *pool) shed(now time.Duration, share float64) {
	queues := float64(p.places)/float64(len(p.freeAt)) + 1 // of requests, for each worker
	if (p.freeAt[0] - now).Seconds() < 2*queues*p.mean.Seconds() {
		p.freeAt[0] += time.Duration(share * float64(p.mean))
		heap.Fix(&p.freeAt, 0)
	}
}

// times is a heap of a fixed size, with the earliest first.
type times []time.Duration

func (t times) Len() int           { return len(t) }
func (t times) Less(i, j int) bool { return t[i] < t[j] }
func (t times) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (times) Push(any)             { panic("retrysim: the number of workers is fixed") }
func (times) Pop() any             { panic("retrysim: the number of workers is fixed") }
