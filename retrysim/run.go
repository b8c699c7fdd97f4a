package retrysim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/quota"
)

// A client is one process that makes calls.
type client struct {
	retry.Policy
	line *line // nil if the policy has no Pacer
}

// A call is one call in progress.
type call struct {
	at       time.Duration // of its next event
	client   *client       // nil until it has arrived
	began    time.Duration
	lastWait time.Duration
	attempt  int
	cause    error // the failure before this attempt

	// Of the current attempt:
	deadline time.Duration
	err      error // errWaiting, errUnderWay or the outcome
	version  int32 // of the row, as read
	stage    int8
	stalled  bool // it fails because of an outage's stall

	hurt bool // some attempt was stalled

	turn  *turn  // of the current attempt, if it was paced
	stack *stack // in a chain
}

var errWaiting = errors.New("waiting to start")

// A tally is one run's figures.
type tally struct {
	calls, attempts, successes int
	inSurge                    int // successes
	refused                    int // attempts, by the quota
	quotaUsed                  float64
	p50, p99                   float64
	finish                     time.Duration
	recovery                   recovery
}

// A memory is what one run hands on to the next, to spare it the allocations.
type memory struct {
	agenda  agenda
	clients []client
}

func newMemory(p *plan) *memory {
	if p.rate == 0 {
		return &memory{clients: make([]client, p.calls)}
	}
	mostCalls := 2*p.calls + 100 // they arrive at random, and more clients would get none
	return &memory{clients: make([]client, min(max(p.clients, 1), mostCalls))}
}

// A run is one simulation of one policy.
type run struct {
	plan      plan
	candidate Candidate
	model     model
	timeline  *timeline

	// Apart, so that the policy's draws do not move the arrivals.
	arrivals *rand.Rand
	jitter   func() float64

	*memory
	services  []*service // of a chain
	latencies []float64
	fruitless int // attempts since a call last ended
	tally
}

func newRun(p plan, c Candidate, m *memory, t *timeline, seed, n uint64) *run {
	seeds := rand.New(rand.NewPCG(seed, n))
	stream := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), seeds.Uint64())) }
	p.attemptLimit = cmp.Or(p.attemptLimit, attemptLimit(p.calls))
	m.agenda.now = 0
	return &run{
		plan: p, candidate: c, memory: m, timeline: t, model: p.model(stream()), arrivals: stream(), jitter: stream().Float64,
		latencies: make([]float64, 0, p.calls+p.calls/50), tally: tally{recovery: p.recovery},
	}
}

// play runs until every call has ended.
func (r *run) play(ctx context.Context, progress func(done float64)) error {
	c := new(call)
	r.agenda.add(c)
	for events := 0; ; events++ {
		if events%(1<<16) == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := r.checkOutlook(c.client); err != nil {
				return err
			}
			progress(min(float64(len(r.latencies))/float64(r.plan.calls), 1))
		}
		if !r.agenda.pop(c) {
			break
		}
		if c.client == nil {
			r.arrive(c.at, c)
		}
		if err := r.handle(c.at, c); err != nil {
			return err
		}
	}
	return nil
}

func (t tally) successRate() float64 { return float64(t.successes) / float64(t.calls) }

func (r *run) newClient() client {
	c := client{Policy: r.plan.policyOf(r.candidate)}
	if c.Rand == nil {
		c.Rand = r.jitter
	}
	if c.Pacer != nil {
		c.line = newLine(c.Policy)
	}
	return c
}

// nextClient returns the client that makes the next call. They take turns.
func (r *run) nextClient() *client {
	c := &r.clients[r.calls%len(r.clients)]
	if r.calls < len(r.clients) {
		*c = r.newClient()
	}
	return c
}

// arrive begins a call, and schedules the next arrival.
func (r *run) arrive(now time.Duration, c *call) {
	c.client, c.began, c.err = r.nextClient(), now, errWaiting
	r.calls++

	next := now
	if r.plan.surge.covers(now) {
		next += seconds(r.arrivals.ExpFloat64() / r.plan.surge.rate)
	} else if r.plan.rate > 0 {
		next += seconds(r.arrivals.ExpFloat64() / r.plan.rate)
	}
	if next < r.plan.until || r.plan.until == 0 && r.calls < r.plan.calls {
		r.agenda.add(&call{at: next})
	}
}

// handle takes a call one step on, and schedules its next.
func (r *run) handle(now time.Duration, c *call) error {
	if r.plan.depth > 0 {
		return r.handleChain(now, c)
	}
	var after time.Duration
	switch c.err {
	case errWaiting:
		if c.client.line != nil {
			return r.join(now, c)
		}
		after = r.start(now, c)
	case errTurnDue:
		c.client.line.armed = false
		return r.giveTurns(now, c.client)
	case errUnderWay:
		c.stage++
		after = r.proceed(now, c)
	case nil:
		earn(c.client.Budget, c.cause)
		if c.turn != nil {
			c.client.line.succeeded(now - c.turn.at)
		}
		r.succeed(now)
		r.end(now, c)
		return nil
	default:
		if c.stalled {
			r.recovery.attemptLost(now)
		}
		failure := retry.Failure{Err: c.err, Attempt: c.attempt, Elapsed: now - c.began, LastWait: c.lastWait}
		if r.plan.deadline > 0 {
			failure.Remaining = cmp.Or(r.plan.deadline-failure.Elapsed, -1)
		}
		c.cause, c.err = c.err, errWaiting
		wait, stop := r.next(now, c, failure)
		if stop != nil {
			r.giveUp(now, c, wait)
			return nil
		}
		after, c.lastWait = wait, wait
	}
	return r.schedule(now, after, c)
}

// earn does what the loop does for a success. cause is nil on a first attempt.
func earn(b *retry.Budget, cause error) {
	if cause == nil {
		b.Deposit()
	} else {
		b.Reward(cause)
	}
}

func (r *run) succeed(now time.Duration) {
	r.successes++
	r.recovery.succeeded(now)
	r.timeline.count(successes, now)
	if r.plan.surge.covers(now) {
		r.inSurge++
	}
}

// schedule files c's next event, unless the run has passed a limit.
func (r *run) schedule(now, after time.Duration, c *call) error {
	switch {
	case r.attempts > r.plan.attemptLimit:
		return fmt.Errorf("%w: it is past its size limit of %d attempts", errTooLarge, r.plan.attemptLimit)
	case after > maxTime-now:
		return fmt.Errorf("%w: it is past its limit of 100 simulated years", errTooLarge)
	}
	c.at += after
	r.agenda.add(c)
	return nil
}

// start begins an attempt, and returns the time until its next event.
func (r *run) start(now time.Duration, c *call) time.Duration {
	r.attempts++
	if now >= r.recovery.from { // until then it is no surprise that no call ends
		r.fruitless++
	}
	c.attempt, c.stage, c.deadline = c.attempt+1, 0, math.MaxInt64
	if c.client.AttemptTimeout > 0 {
		c.deadline = now + min(c.client.AttemptTimeout, maxTime)
	}
	if r.plan.deadline > 0 {
		c.deadline = min(c.deadline, c.began+r.plan.deadline)
	}
	if c.attempt > 1 || !r.plan.retriesOnly {
		r.timeline.count(load, now)
	}
	if hint := r.askQuota(now); hint > 0 {
		c.err, c.stalled = retry.After(errRateLimited{}, hint), false
		return 0
	}
	return r.proceed(now, c)
}

// askQuota returns zero if a request is accepted, and otherwise the hint of its refusal.
func (r *run) askQuota(now time.Duration) (hint time.Duration) {
	q := &r.plan.quota
	if q.Rate == 0 {
		return 0
	}
	wait := q.Admit(now, 1)
	if wait > 0 {
		r.refused++
	}
	r.quotaUsed = float64(r.attempts-r.refused) / (q.Burst + q.Rate*now.Seconds())
	return quota.RetryAfter(wait)
}

func (r *run) proceed(now time.Duration, c *call) (takes time.Duration) {
	takes, c.err = r.model(now, c)
	if takes > c.deadline-now {
		takes, c.err = c.deadline-now, context.DeadlineExceeded
	}
	return takes
}

// giveUp ends a call that has failed, after the time for which an adaptive budget holds it.
func (r *run) giveUp(now time.Duration, c *call, hold time.Duration) {
	r.recovery.callEnded(now, c.hurt)
	r.end(now+min(hold, maxTime), c)
}

func (r *run) end(now time.Duration, c *call) {
	r.finish, r.fruitless = max(r.finish, now), 0
	r.latencies = append(r.latencies, float64(now-c.began))
}
