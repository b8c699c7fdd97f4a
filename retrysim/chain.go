package retrysim

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/signals"
)

// A Chain is services in a row, each of which calls the next under the policy, with
// a Budget of its own. Calls arrive at the top at random (Poisson), and each request
// to the bottom fails independently. An attempt's timeout is the deadline of all
// that it set off below.
//
// [Result.AttemptsPerCall] and [Result.Load] count the requests at the bottom.
type Chain struct {
	Depth       int           // the hops that retry, at most 32; zero means 5
	FailureRate float64       // at the bottom, up to 1; zero means 1, a dead service
	Signals     Signals       // that the services pass on; zero is none
	Calls       int           // zero means 1,000
	Rate        float64       // calls a second; zero means 10
	Latency     time.Duration // of a request to the bottom; zero means 10ms
	LatencyP99  time.Duration // if not zero, those times are log-normal, with Latency as their median
}

// Signals says which of the signals of [retry.Serving] a [Chain]'s services use.
type Signals int

const (
	// SignalsNone means that each service retries by itself.
	SignalsNone Signals = iota

	// SignalsDown means that a request says whether it is a retry.
	SignalsDown

	// SignalsUp means that a response says whether retries were spent below.
	SignalsUp

	// SignalsBoth is what the library's servers do.
	SignalsBoth
)

func (s Chain) plan() (plan, error) {
	s.Depth, s.FailureRate, s.Latency = cmp.Or(s.Depth, 5), cmp.Or(s.FailureRate, 1), cmp.Or(s.Latency, 10*time.Millisecond)
	s.Calls, s.Rate = cmp.Or(s.Calls, 1000), cmp.Or(s.Rate, 10)
	p, err := Flaky{Calls: s.Calls, Rate: s.Rate, FailureRate: s.FailureRate, Latency: s.Latency, LatencyP99: s.LatencyP99}.plan()
	p.assumed, p.depth, p.signals, p.foresee = s, s.Depth, s.Signals, s.foresee
	return p, errors.Join(err, inRange("Depth", s.Depth, 1, 32), inRange("Signals", int(s.Signals), 0, int(SignalsBoth)))
}

// foresee refuses a chain whose retries multiply past the limit on attempts.
func (s Chain) foresee(p retry.Policy) error {
	if s.Signals != SignalsNone || p.Budget != nil || p.AttemptTimeout > 0 || p.MaxElapsed > 0 || !retries(p) {
		return nil
	}
	limit := float64(cmp.Or(p.MaxAttempts, 4))
	requests, fails := 1.0, s.FailureRate // of one attempt of a hop, from the bottom up
	for range s.Depth {
		attempts := limit
		if fails < 1 {
			attempts = (1 - math.Pow(fails, limit)) / (1 - fails)
		}
		requests, fails = requests*attempts, math.Pow(fails, limit)
	}
	return checkAttempts(requests*float64(s.Calls), s.Calls, "lower the depth or the attempts, or use a budget")
}

// A stack is the hops that one call of a chain has reached, from the top down.
type stack struct {
	hops []hop
	next step // what the last hop does at the call's next event
}

// A hop is one service's call of the next.
type hop struct {
	service       *service
	began         time.Duration
	deadline      time.Duration // of its caller; maxTime if there is none
	callerRetries int

	attempt  int
	lastWait time.Duration
	cause    error // the failure before this attempt
	told     bool  // the response, from below or to the caller, asks for no retry
}

// A service is one process in a chain.
type service struct {
	*retry.Policy
	burst float64
}

type step int

const (
	begin   step = iota // an attempt
	receive             // the attempt's outcome, which is in the call
	respond             // with a failure, having given up
)

// handleChain is handle for a call of a chain.
func (r *run) handleChain(now time.Duration, c *call) error {
	if c.stack == nil {
		c.stack = &stack{hops: make([]hop, 1, r.plan.depth)}
		c.stack.hops[0] = hop{service: r.service(0), began: now, deadline: maxTime}
	}
	s := c.stack
	var after time.Duration
	for after == 0 && len(s.hops) > 0 && r.attempts <= r.plan.attemptLimit {
		after = r.stepChain(now, c)
		if s.next == begin {
			break // so that a chain with no waits still meets the run's checks
		}
	}
	if len(s.hops) == 0 {
		if c.err == nil {
			r.succeed(now)
		}
		r.end(now, c)
		return nil
	}

	// An attempt that times out takes everything below it along, and hears no signal.
	for i := 1; i <= len(s.hops); i++ {
		if deadline := s.attemptDeadline(i, c); deadline < maxTime && after > deadline-now {
			s.hops, s.next, after = s.hops[:i], receive, deadline-now
			s.hops[i-1].told, c.err = false, context.DeadlineExceeded
		}
	}
	return r.schedule(now, after, c)
}

// attemptDeadline returns when the attempt of the hop above index i times out.
func (s *stack) attemptDeadline(i int, c *call) time.Duration {
	switch {
	case i < len(s.hops):
		return s.hops[i].deadline
	case s.next == receive:
		return c.deadline
	}
	return maxTime // that hop is waiting
}

// stepChain takes the last hop one step on, and returns the time until the next.
func (r *run) stepChain(now time.Duration, c *call) (after time.Duration) {
	s := c.stack
	h := &s.hops[len(s.hops)-1]
	switch {
	case s.next == begin:
		return r.descend(now, c)
	case s.next == receive && c.err == nil:
		earn(h.service.Budget, h.cause)
	case s.next == receive:
		return r.failHop(now, c, h)
	}
	s.hops, s.next = s.hops[:len(s.hops)-1], receive
	if len(s.hops) > 0 {
		s.hops[len(s.hops)-1].told = h.told && r.plan.signals&SignalsUp != 0
	}
	return 0
}

// descend starts an attempt of the last hop, and first attempts of all below it.
func (r *run) descend(now time.Duration, c *call) (takes time.Duration) {
	s := c.stack
	for {
		h := &s.hops[len(s.hops)-1]
		h.attempt, h.told = h.attempt+1, false
		c.deadline = h.deadline
		if timeout := h.service.AttemptTimeout; timeout > 0 {
			c.deadline = min(c.deadline, now+min(timeout, maxTime))
		}
		if len(s.hops) == r.plan.depth {
			break
		}
		below := hop{service: r.service(len(s.hops)), began: now, deadline: c.deadline}
		if r.plan.signals&SignalsDown != 0 {
			below.callerRetries = h.callerRetries + h.attempt - 1
		}
		s.hops = append(s.hops, below)
	}
	r.attempts++
	r.fruitless++
	r.timeline.count(load, now)
	s.next = receive
	takes, c.err = r.model(now, c)
	return takes
}

// failHop decides what follows a hop's failure, and returns the wait.
func (r *run) failHop(now time.Duration, c *call, h *hop) (wait time.Duration) {
	facts := signals.Facts{CallerRetries: h.callerRetries, ServerStop: h.told, Retried: h.attempt > 1}
	if h.service.Budget != nil {
		facts.BudgetFill = h.service.Budget.Available() / h.service.burst
	}
	if ruling := signals.Rule(facts); !ruling.ServerStop && !ruling.CallerRetrying {
		failure := retry.Failure{Err: c.err, Attempt: h.attempt, Elapsed: now - h.began, LastWait: h.lastWait}
		if h.deadline < maxTime {
			failure.Remaining = cmp.Or(h.deadline-now, -1)
		}
		var stop error
		wait, stop = h.service.Next(failure)
		if stop == nil {
			h.lastWait, h.cause, c.stack.next = wait, c.err, begin
			return wait
		}
		facts.BudgetRefused = errors.Is(stop, retry.ErrBudget)
	}
	h.told, c.stack.next, c.err = signals.Rule(facts).TellCaller, respond, errFailed
	return wait
}

func (r *run) service(depth int) *service {
	for len(r.services) <= depth {
		p := r.newClient()
		r.services = append(r.services, &service{&p.Policy, p.Budget.Available()})
	}
	return r.services[depth]
}
