package retrysim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/exp/stats"

	"github.com/robustretry/retry"
)

// A plan is a scenario with its defaults filled in.
type plan struct {
	assumed Scenario

	calls   int           // exact, or expected if until is set
	rate    float64       // of one client's calls; zero means a client for each call, all at time zero
	until   time.Duration // if not zero, calls arrive until then
	surge   surge
	clients int // among which the calls are shared; zero means 1

	foresee      func(retry.Policy) error // if not nil, refuses a run that is sure to pass a limit
	independent  bool                     // the model treats each call alike, whatever the others do
	attemptLimit int                      // of one run

	deadline time.Duration // of each call; zero means none
	depth    int           // of a chain; zero in any other scenario
	signals  Signals

	model       func(*rand.Rand) model // makes one run's
	timeout     time.Duration          // for policies that have none
	recovery    recovery
	retriesOnly bool // leave first attempts out of the timeline

	runs int           // by default
	step time.Duration // the timeline's finest
}

// policyOf returns a new policy of c's, as it runs under the plan.
func (p *plan) policyOf(c Candidate) retry.Policy {
	policy := c.Policy()
	if policy.AttemptTimeout == 0 && !c.NoTimeout {
		policy.AttemptTimeout = p.timeout
	}
	return policy
}

// A call is one call in progress.
type call struct {
	at       time.Duration // of its next event
	policy   *retry.Policy // nil until it has arrived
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

	stack *stack // in a chain
}

var errWaiting = errors.New("waiting to start")

// A tally is one run's figures.
type tally struct {
	calls, attempts, successes int
	inSurge                    int // successes
	p50, p99                   float64
	finish                     time.Duration
	recovery                   recovery
}

// A run is one simulation of one policy.
type run struct {
	plan      plan
	candidate Candidate
	model     model
	timeline  *timeline

	// Apart, so that the policy's draws do not move the arrivals.
	arrivals, jitter *rand.Rand

	agenda    agenda
	clients   []*retry.Policy
	turn      int        // among the clients
	services  []*service // of a chain
	latencies []float64
	fruitless int // attempts since a call last ended
	tally
}

func newRun(p plan, c Candidate, t *timeline, seed, n uint64) *run {
	seeds := rand.New(rand.NewPCG(seed, n))
	stream := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), seeds.Uint64())) }
	p.attemptLimit = cmp.Or(p.attemptLimit, attemptLimit(p.calls))
	return &run{
		plan: p, candidate: c, timeline: t, model: p.model(stream()), arrivals: stream(), jitter: stream(),
		latencies: make([]float64, 0, p.calls+p.calls/50), tally: tally{recovery: p.recovery},
	}
}

// play runs until every call has ended.
func (r *run) play(ctx context.Context, progress func(done float64)) (tally, error) {
	c := new(call)
	r.agenda.add(c)
	for events := 0; ; events++ {
		if events%(1<<16) == 0 {
			if err := ctx.Err(); err != nil {
				return tally{}, err
			}
			if err := r.checkOutlook(c.policy); err != nil {
				return tally{}, err
			}
			progress(min(float64(len(r.latencies))/float64(r.plan.calls), 1))
		}
		if !r.agenda.pop(c) {
			break
		}
		if c.policy == nil {
			r.arrive(c.at, c)
		}
		if err := r.handle(c.at, c); err != nil {
			return tally{}, err
		}
	}
	return r.tally, nil
}

func (t tally) successRate() float64 { return float64(t.successes) / float64(t.calls) }

func (t *tally) setQuantiles(latencies []float64) {
	slices.Sort(latencies) // or Quantiles would sort a copy
	q := stats.Quantiles(latencies, 0.5, 0.99)
	t.p50, t.p99 = q[0], q[1]
}

func (r *run) newClient() *retry.Policy {
	p := r.plan.policyOf(r.candidate)
	if p.Rand == nil {
		p.Rand = r.jitter.Float64
	}
	return &p
}

// nextClient returns the client that makes the next call. They take turns.
func (r *run) nextClient() *retry.Policy {
	if r.plan.rate == 0 {
		return r.newClient()
	}
	if r.turn >= max(r.plan.clients, 1) {
		r.turn = 0
	}
	if r.turn == len(r.clients) {
		r.clients = append(r.clients, r.newClient())
	}
	r.turn++
	return r.clients[r.turn-1]
}

// arrive begins a call, and schedules the next arrival.
func (r *run) arrive(now time.Duration, c *call) {
	c.policy, c.began, c.err = r.nextClient(), now, errWaiting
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
		after = r.start(now, c)
	case errUnderWay:
		c.stage++
		after = r.proceed(now, c)
	case nil:
		earn(c.policy.Budget, c.cause)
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
		wait, stop := c.policy.Next(failure)
		if stop != nil {
			r.recovery.callEnded(now, c.hurt)
			r.end(now+min(wait, maxTime), c) // an adaptive budget holds the calls that it refuses
			return nil
		}
		after, c.lastWait, c.cause, c.err = wait, wait, c.err, errWaiting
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
	r.fruitless++
	c.attempt, c.stage, c.deadline = c.attempt+1, 0, math.MaxInt64
	if c.policy.AttemptTimeout > 0 {
		c.deadline = now + min(c.policy.AttemptTimeout, maxTime)
	}
	if r.plan.deadline > 0 {
		c.deadline = min(c.deadline, c.began+r.plan.deadline)
	}
	if c.attempt > 1 || !r.plan.retriesOnly {
		r.timeline.count(load, now)
	}
	return r.proceed(now, c)
}

func (r *run) proceed(now time.Duration, c *call) (takes time.Duration) {
	takes, c.err = r.model(now, c)
	if takes > c.deadline-now {
		takes, c.err = c.deadline-now, context.DeadlineExceeded
	}
	return takes
}

func (r *run) end(now time.Duration, c *call) {
	r.finish, r.fruitless = max(r.finish, now), 0
	r.latencies = append(r.latencies, float64(now-c.began))
}
