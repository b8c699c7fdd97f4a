package retrysim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/exp/stats"

	"github.com/robustretry/retry"
)

// A plan is a scenario with its defaults filled in.
type plan struct {
	calls int           // exact, or expected if until is set
	rate  float64       // of one client's calls; zero means a client for each call, all at time zero
	until time.Duration // if not zero, calls arrive until then

	model       func(*rand.Rand) model // makes one run's
	timeout     time.Duration          // for policies that have none
	recovery    recovery
	retriesOnly bool // leave first attempts out of the timeline

	runs int           // by default
	step time.Duration // the timeline's finest
}

// Limits on one run. Compare's comment states them.
const (
	maxAttempts        = 20_000_000
	maxAttemptsPerCall = 10
	maxFruitless       = 2_000_000
	maxTime            = 100 * 365 * 24 * time.Hour
)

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
	stage    int
	version  int // of the row, as read
}

var errWaiting = errors.New("waiting to start")

// A tally is one run's figures.
type tally struct {
	calls, attempts, successes int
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
	client    *retry.Policy // of the latest call
	latencies []float64
	fruitless int // attempts since a call last ended
	tally
}

func newRun(p plan, c Candidate, t *timeline, seed, n uint64) *run {
	seeds := rand.New(rand.NewPCG(seed, n))
	stream := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), seeds.Uint64())) }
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
	slices.Sort(r.latencies) // or Quantiles would sort a copy
	q := stats.Quantiles(r.latencies, 0.5, 0.99)
	r.p50, r.p99 = q[0], q[1]
	return r.tally, nil
}

func (r *run) newClient() *retry.Policy {
	p := r.candidate.Policy()
	if p.Rand == nil {
		p.Rand = r.jitter.Float64
	}
	if p.AttemptTimeout == 0 {
		p.AttemptTimeout = r.plan.timeout
	}
	return &p
}

// arrive begins a call, and schedules the next arrival.
func (r *run) arrive(now time.Duration, c *call) {
	if r.client == nil || r.plan.rate == 0 {
		r.client = r.newClient()
	}
	c.policy, c.began, c.err = r.client, now, errWaiting
	r.calls++

	next := now
	if r.plan.rate > 0 {
		next += seconds(r.arrivals.ExpFloat64() / r.plan.rate)
	}
	if next < r.plan.until || r.plan.until == 0 && r.calls < r.plan.calls {
		r.agenda.add(&call{at: next})
	}
}

// handle takes a call one step on, and schedules its next.
func (r *run) handle(now time.Duration, c *call) error {
	var after time.Duration
	switch c.err {
	case errWaiting:
		after = r.start(now, c)
	case errUnderWay:
		c.stage++
		after = r.proceed(now, c)
	case nil:
		if c.cause == nil {
			c.policy.Budget.Deposit()
		} else {
			c.policy.Budget.Reward(c.cause)
		}
		r.successes++
		r.recovery.success(now)
		r.timeline.count(successes, now)
		r.end(now, c)
		return nil
	default:
		wait, stop := c.policy.Next(retry.Failure{Err: c.err, Attempt: c.attempt, Elapsed: now - c.began, LastWait: c.lastWait})
		after, c.lastWait, c.cause, c.err = wait, wait, c.err, errWaiting
		if stop != nil {
			r.end(now+wait, c) // an adaptive budget holds the calls that it refuses
			return nil
		}
	}

	unbounded := c.policy.MaxAttempts == retry.Unlimited && c.policy.MaxElapsed == 0
	switch limit := maxAttempts + maxAttemptsPerCall*r.plan.calls; {
	case unbounded && r.fruitless > maxFruitless+maxAttemptsPerCall*(r.calls-len(r.latencies)):
		return fmt.Errorf("the run may never end: no call finished in %d attempts; limit attempts or elapsed", r.fruitless)
	case r.attempts > limit:
		return fmt.Errorf("the run is past its size limit of %d attempts", limit)
	case after > maxTime-now:
		return errors.New("the run is past its limit of 100 simulated years")
	}
	c.at += after
	r.agenda.add(c)
	return nil
}

// start begins an attempt, and returns the time until its next event.
func (r *run) start(now time.Duration, c *call) time.Duration {
	r.attempts++
	r.fruitless++
	c.attempt, c.stage, c.deadline = c.attempt+1, 0, now+min(c.policy.AttemptTimeout, maxTime)
	if c.attempt > 1 || !r.plan.retriesOnly {
		r.timeline.count(load, now)
	}
	return r.proceed(now, c)
}

func (r *run) proceed(now time.Duration, c *call) (takes time.Duration) {
	takes, c.err = r.model(now, c)
	if c.policy.AttemptTimeout > 0 && takes > c.deadline-now {
		takes, c.err = c.deadline-now, context.DeadlineExceeded
	}
	return takes
}

func (r *run) end(now time.Duration, c *call) {
	r.finish, r.fruitless = max(r.finish, now), 0
	r.latencies = append(r.latencies, float64(now-c.began))
}
