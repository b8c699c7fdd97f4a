package retrysim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/exp/stats"

	"github.com/robustretry/retry"
)

// Bounds on the settings, which keep a run in memory and its clock in range.
const (
	maxCalls   = 10_000_000
	maxClients = 1_000_000
	maxRuns    = 10_000
	minRate    = 0.01
	maxRate    = 1_000_000
	maxSpan    = 30 * 24 * time.Hour
)

func inRange[T int | float64 | time.Duration](field string, v, lo, hi T) error {
	if lo <= v && v <= hi {
		return nil
	}
	if _, isFloat := any(v).(float64); isFloat { // or ten million would be 1e+07
		return fmt.Errorf("retrysim: %s is %.12g, want %.12g to %.12g", field, float64(v), float64(lo), float64(hi))
	}
	return fmt.Errorf("retrysim: %s is %v, want %v to %v", field, v, lo, hi)
}

// Limits on one run. Compare's comment states them. To reach one takes many seconds and
// hundreds of megabytes, so the rest of this file sees them coming.
const (
	maxAttempts        = 20_000_000
	maxAttemptsPerCall = 10
	maxFruitless       = 2_000_000
	maxInProgress      = 3_000_000 // about 300 MB
	maxTime            = 100 * 365 * 24 * time.Hour
)

var errTooLarge = errors.New("the run is too large")

func attemptLimit(calls int) int { return maxAttempts + maxAttemptsPerCall*calls }

func checkAttempts(attempts float64, calls int, remedy string) error {
	if limit := attemptLimit(calls); attempts > float64(limit) {
		return fmt.Errorf("%w: it would pass its size limit of %d attempts; %s", errTooLarge, limit, remedy)
	}
	return nil
}

func checkInProgress(calls float64) error {
	if calls > maxInProgress {
		return fmt.Errorf("%w: more than %d calls would be in progress at once; lower the rate or the number of calls", errTooLarge, maxInProgress)
	}
	return nil
}

// retries reports whether p's classifier accepts a simulated failure.
func retries(p retry.Policy) bool { return p.RetryIf == nil || p.RetryIf(errFailed) }

// persistence returns about how many attempts a call makes under p if each fails at once, and
// the seconds that it waits between them. It leaves the budget aside. Both may be +Inf.
func persistence(p retry.Policy, deadline time.Duration) (attempts, waiting float64) {
	limit, horizon := float64(cmp.Or(p.MaxAttempts, 4)), math.Inf(1)
	if p.MaxAttempts == retry.Unlimited {
		limit = math.Inf(1)
	}
	if !retries(p) {
		limit = 1
	}
	for _, d := range []time.Duration{p.MaxElapsed, deadline} {
		if d > 0 {
			horizon = min(horizon, d.Seconds())
		}
	}
	p.MaxAttempts, p.MaxElapsed, p.Budget, p.Rand = retry.Unlimited, 0, nil, func() float64 { return 0.5 }
	const growing = 64 // waits, after which we take them to stay the same
	var wait time.Duration
	for attempts = 1; attempts < min(limit, growing); attempts++ {
		wait, _ = p.Next(retry.Failure{Err: errFailed, Attempt: int(attempts), LastWait: wait})
		if waiting+wait.Seconds() > horizon {
			return attempts, waiting
		}
		waiting += wait.Seconds()
	}
	each := max(wait, 1).Seconds()
	more := math.Floor(min(limit-attempts, (horizon-waiting)/each))
	return attempts + more, waiting + more*each
}

// foreseeCrowd refuses a crowd that would pass the limit on attempts. The server takes some
// clients at once and then one in each turn. Until it is a client's turn, that client goes on trying.
func foreseeCrowd(p retry.Policy, clients, atOnce int, turnSeconds float64, attempt time.Duration) error {
	if clients <= atOnce || p.Budget != nil || turnSeconds == 0 {
		return nil
	}
	untilTurn := min(float64(clients-atOnce)/2*turnSeconds, maxTime.Seconds()) // on average
	each, _ := persistence(p, max(seconds(untilTurn), 1))
	if attempt > 0 {
		each = min(each, untilTurn/min(attempt, cmp.Or(p.AttemptTimeout, attempt)).Seconds())
	}
	return checkAttempts(float64(clients-atOnce)*each, clients, "use fewer clients")
}

// foreseeBacklog refuses a time in which so many calls a second go unserved that too many
// would be in progress, in the server's queue or waiting to retry.
func foreseeBacklog(p retry.Policy, z sizing, deadline time.Duration, unserved float64, length time.Duration) error {
	patience := min(length, cmp.Or(p.AttemptTimeout, length), cmp.Or(deadline, length))
	queued := min(float64(z.queue), unserved*patience.Seconds())
	_, waiting := persistence(p, deadline)
	if p.Budget != nil {
		waiting = 0
	}
	return checkInProgress(max(queued, unserved*min(waiting, length.Seconds())))
}

// foreseeStall refuses an Outage whose stall alone would pass the limit on attempts.
func foreseeStall(p retry.Policy, s Outage) error {
	if p.Budget != nil || s.StallFor < 2 {
		return nil
	}
	each, _ := persistence(p, min(s.StallFor/2, cmp.Or(s.Deadline, s.StallFor)))
	refused := s.Rate*s.StallFor.Seconds() - float64(s.Queue)
	return checkAttempts(refused*each, int(s.Rate*s.Duration.Seconds()), "lower the attempts, or use a budget")
}

// foreseeBySample refuses a run of independent calls if a small sample of them shows that it
// would pass a limit.
func foreseeBySample(p plan, policy retry.Policy) error {
	const sampleCalls, sampleAttempts = 200, 300_000
	if policy.Budget != nil { // which ties the calls together, so count on first attempts only
		policy.MaxAttempts, policy.Budget = 1, nil
	}
	policy.Rand = nil
	sample := p
	sample.calls, sample.attemptLimit = min(p.calls/10+1, sampleCalls), sampleAttempts
	sample.rate = minRate // so that they come one after another
	r := newRun(sample, Candidate{Policy: func() retry.Policy { return policy }}, newMemory(&sample), &timeline{step: maxTime}, 0, 0)
	_ = r.play(context.Background(), func(float64) {}) // if it is cut short, its figures are only too low
	const margin = 0.9                                 // for the sample's error
	remedy := "lower the attempts or the calls"
	if policy.MaxAttempts == retry.Unlimited {
		remedy = "it may never end, so limit attempts or elapsed"
	}
	err := checkAttempts(margin*float64(r.attempts)/float64(r.calls)*float64(p.calls), p.calls, remedy)
	if err != nil || len(r.latencies) == 0 {
		return err
	}
	return checkInProgress(min(float64(p.calls), margin*p.rate*time.Duration(stats.Mean(r.latencies)).Seconds()))
}

// checkOutlook ends a run that has too many calls in progress, or in which none has ended for
// so long that all will use up their attempts, if that passes the limit. p is any client.
func (r *run) checkOutlook(p *client) error {
	inProgress := float64(r.calls - len(r.latencies))
	if float64(r.fruitless) <= maxFruitless+maxAttemptsPerCall*inProgress {
		return checkInProgress(inProgress)
	}
	each, _ := persistence(p.Policy, r.plan.deadline)
	if math.IsInf(each, 1) {
		return fmt.Errorf("%w and may never end: no call finished in %d attempts; limit attempts or elapsed", errTooLarge, r.fruitless)
	}
	if p.MaxElapsed > 0 || r.plan.deadline > 0 {
		each /= 2 // the attempts themselves use up some of the time
	}
	return checkAttempts(inProgress*each, r.plan.calls, "lower the attempts or elapsed, or use a budget")
}
