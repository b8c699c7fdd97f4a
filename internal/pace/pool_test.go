package pace_test

import (
	"math/rand/v2"
	"time"

	"github.com/robustretry/retry/internal/pace"
	"github.com/robustretry/retry/internal/quota"
)

// This file is a pool of workers on virtual time, with no goroutines.

// A job is a number of calls that a pool makes against a limit.
type job struct {
	name    string
	limit   func() quota.Limit
	rate    float64 // the calls a second that the limit allows in the long run
	calls   int
	latency time.Duration // of an accepted request, on average

	slowRefusals bool          // a refusal takes as long, and not 20 ms at most
	variedCost   bool          // costs are from 0.1 to 5, and 1 on average
	holdsSlot    bool          // the cost is the latency
	noise        float64       // the share of requests that are refused at random
	noiseHint    time.Duration // of those refusals
	constantHint time.Duration // in place of an honest one
	processes    int           // each with a Pace of its own; zero means 1

	workers int
	hints   bool
	seed    uint64
}

type result struct {
	used     float64 // the least time in which the limit allows the job, over the time taken
	refused  float64 // the share of requests, without each worker's first
	fairness float64 // Jain's index of the calls that each process made
	failed   int     // the calls that were refused 20 times
}

type worker struct {
	process        *process
	call           request
	turn           pace.Turn
	sent, attempts int
}

type process struct {
	pace.Pace
	line  []*worker
	armed bool // an event will give out the next turn
	calls float64
}

type request struct {
	cost    float64
	latency time.Duration
}

type pool struct {
	job
	agenda
	random            *rand.Rand
	server            quota.Limit
	todo              []request
	requests, refused int
	failed            int
	finished          time.Duration
}

func (j job) run() result {
	p := &pool{job: j, random: rand.New(rand.NewPCG(j.seed, uint64(j.workers))), server: j.limit()}
	for range j.calls {
		p.todo = append(p.todo, p.newRequest())
	}
	began := p.around(time.Hour) // anywhere in a window
	least := j.leastTime(began, p.todo)

	p.now = began
	processes := make([]process, max(1, j.processes))
	for i := range j.workers {
		p.nextCall(&worker{process: &processes[i%len(processes)]})
	}
	for p.step() {
	}

	var sum, squares float64
	for i := range processes {
		sum, squares = sum+processes[i].calls, squares+processes[i].calls*processes[i].calls
	}
	return result{
		used:     least.Seconds() / (p.finished - began).Seconds(),
		refused:  float64(p.refused) / float64(p.requests),
		fairness: sum * sum / squares / float64(len(processes)),
		failed:   p.failed,
	}
}

func (p *pool) newRequest() request {
	r := request{cost: 1, latency: p.around(p.latency)}
	if p.variedCost {
		r.cost = min(5, 0.1+0.9*p.random.ExpFloat64())
	}
	if p.holdsSlot {
		r.cost = r.latency.Seconds()
	}
	return r
}

// around returns from a half to one and a half of d.
func (p *pool) around(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.5 + p.random.Float64()))
}

// leastTime is how long the calls take if each is sent at the first moment that the limit allows.
func (j job) leastTime(began time.Duration, calls []request) time.Duration {
	limit, now := j.limit(), began
	switch l := limit.(type) {
	case *quota.Bucket:
		l.CountsRefusals = false
	case *quota.Sliding:
		l.CountsRefusals = false
	}
	for _, r := range calls {
		for wait := limit.Admit(now, r.cost); wait > 0; wait = limit.Admit(now, r.cost) {
			now += wait
		}
	}
	return now - began + j.latency
}

func (p *pool) nextCall(w *worker) {
	if len(p.todo) > 0 {
		w.call, w.attempts, p.todo = p.todo[0], 0, p.todo[1:]
		p.join(w)
	}
}

func (p *pool) join(w *worker) {
	w.process.line = append(w.process.line, w)
	p.giveTurns(w.process)
}

func (p *pool) giveTurns(c *process) {
	for len(c.line) > 0 && c.Due() <= p.now {
		w := c.line[0]
		c.line, w.turn = c.line[1:], c.Take(p.now)
		p.after(p.around(min(p.latency/4, 2*time.Millisecond)), func() { p.arrive(w) })
	}
	if len(c.line) > 0 && !c.armed {
		c.armed = true
		p.after(c.Due()-p.now, func() { c.armed = false; p.giveTurns(c) })
	}
}

func (p *pool) arrive(w *worker) {
	w.sent, w.attempts, p.requests = w.sent+1, w.attempts+1, p.requests+1
	if p.noise > 0 && p.random.Float64() < p.noise {
		p.refuse(w, p.noiseHint)
		return
	}
	switch wait := p.server.Admit(p.now, w.call.cost); {
	case wait == 0:
		p.after(w.call.latency, func() { w.process.calls++; p.finished = p.now; p.nextCall(w) })
	case !p.hints:
		p.refuse(w, 0)
	case p.constantHint > 0:
		p.refuse(w, p.constantHint)
	default:
		p.refuse(w, quota.RetryAfter(wait))
	}
}

func (p *pool) refuse(w *worker, hint time.Duration) {
	if w.sent > 1 {
		p.refused++
	}
	latency := p.latency
	if !p.slowRefusals {
		latency = min(latency, 20*time.Millisecond)
	}
	p.after(p.around(latency), func() {
		w.process.Refused(p.now, w.turn, hint)
		if w.attempts == 20 {
			p.failed++
			p.nextCall(w)
			return
		}
		p.after(hint, func() { p.join(w) })
	})
}

// An agenda is a heap of what is to happen.
type agenda struct {
	now    time.Duration
	events []event
}

type event struct {
	at time.Duration
	do func()
}

func (a *agenda) after(d time.Duration, do func()) {
	a.events = append(a.events, event{a.now + d, do})
	e := a.events
	for i := len(e) - 1; i > 0 && e[i].at < e[(i-1)/2].at; i = (i - 1) / 2 {
		e[i], e[(i-1)/2] = e[(i-1)/2], e[i]
	}
}

// step makes the next event happen, and reports whether there was one.
func (a *agenda) step() bool {
	e, n := a.events, len(a.events)-1
	if n < 0 {
		return false
	}
	next := e[0]
	e[0] = e[n]
	for i, child := 0, 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && e[child+1].at < e[child].at {
			child++
		}
		if e[i].at <= e[child].at {
			break
		}
		e[i], e[child] = e[child], e[i]
	}
	a.now, a.events = next.at, e[:n]
	next.do()
	return true
}
