package retrysim

import (
	"errors"
	"slices"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/pace"
)

// A line is a client's pacer on simulated time. The arithmetic is the real one, and the
// queue follows [pace.Line], which needs goroutines and a clock.
type line struct {
	pace.Pace
	queue   []waiter
	armed   bool          // the agenda holds an event for the next turn
	slowest time.Duration // of the recent attempts that succeeded

	// forRefusals is the client's policy with no backoff and no budget. Policy.Next knows
	// nothing of a pacer, under which the retry of a refusal has neither.
	forRefusals retry.Policy
}

type waiter struct {
	call
	latest time.Duration // at which a turn is of use
}

type turn struct {
	pace.Turn
	at time.Duration
}

var (
	errTurnDue = errors.New("a turn is due") // marks an event that is no call
	errNoTurn  = errors.New("no turn in time")
)

func newLine(p retry.Policy) *line {
	p.Budget, p.Jitter, p.Backoff = nil, retry.NoJitter, func(int) time.Duration { return 0 }
	return &line{forRefusals: p}
}

func (l *line) succeeded(took time.Duration) { l.slowest = max(took, l.slowest/10*9) }

// latestTurn returns the last time at which a turn is of use to c, and whether the line
// expects to give it one by then.
func (r *run) latestTurn(now time.Duration, c *call) (latest time.Duration, inTime bool) {
	l, latest := c.client.line, pace.Never
	if r.plan.deadline > 0 {
		latest = c.began + r.plan.deadline - 1
		if len(l.queue) > 0 { // it leaves time for the attempt itself
			latest -= min(l.slowest, (latest-now)/4*3)
		}
	}
	if c.client.MaxElapsed > 0 && c.attempt > 0 {
		latest = min(latest, c.began+min(c.client.MaxElapsed, maxTime))
	}
	latest = max(latest, now)
	return latest, l.Forecast(now, len(l.queue)) <= latest
}

// join starts c's attempt if a turn is free, and otherwise puts c in the line or gives up.
func (r *run) join(now time.Duration, c *call) error {
	l := c.client.line
	if len(l.queue) == 0 && l.Due() <= now {
		return r.startInTurn(now, c)
	}
	latest, inTime := r.latestTurn(now, c)
	if !inTime {
		r.giveUp(now, c, 0)
		return nil
	}
	l.queue = append(l.queue, waiter{*c, latest})
	return r.giveTurns(now, c.client)
}

// giveTurns starts the attempts whose turns are due, and files an event for the next.
func (r *run) giveTurns(now time.Duration, c *client) error {
	l := c.line
	for len(l.queue) > 0 {
		w := &l.queue[0]
		late := w.latest < max(now, l.Due())
		if !late && l.Due() > now {
			break
		}
		l.queue = l.queue[1:]
		if late {
			r.giveUp(now, &w.call, 0)
		} else if err := r.startInTurn(now, &w.call); err != nil {
			return err
		}
	}
	if len(l.queue) == 0 || l.armed {
		return nil
	}
	l.armed = true
	return r.schedule(now, l.Due()-now, &call{at: now, client: c, err: errTurnDue})
}

func (r *run) startInTurn(now time.Duration, c *call) error {
	l := c.client.line
	c.at, c.turn = now, nil
	if t := l.Take(now); t != (pace.Turn{}) {
		c.turn = &turn{t, now}
		r.timeline.notePace(now, l.Rate(now)*float64(max(r.plan.clients, 1)))
	}
	return r.schedule(now, r.start(now, c), c)
}

// next is Policy.Next for a call's client, with the part that its pacer plays.
func (r *run) next(now time.Duration, c *call, f retry.Failure) (wait time.Duration, stop error) {
	l, policy := c.client.line, &c.client.Policy
	if l == nil {
		return policy.Next(f)
	}
	if hint := retry.Diagnose(f.Err).RetryAfter; hint > 0 { // every simulated hint comes with a refusal
		r.refuse(now, c, f.Err, hint)
		policy, c.cause = &l.forRefusals, nil // its retry costs no token, so there is none to earn back
	}
	if _, inTime := r.latestTurn(now, c); l.Rate(now) > 0 && !inTime {
		return 0, errNoTurn
	}
	return policy.Next(f)
}

// refuse tells the pacer of a refusal, and sends away the calls that its pause makes late.
func (r *run) refuse(now time.Duration, c *call, refusal error, hint time.Duration) {
	l := c.client.line
	probe := retry.Policy{MaxRetryAfter: c.client.MaxRetryAfter, BaseDelay: c.client.BaseDelay, MaxDelay: c.client.MaxDelay, Jitter: retry.NoJitter}
	if _, stop := probe.Next(retry.Failure{Err: refusal, Attempt: 1}); stop != nil {
		hint = 0 // it is over MaxRetryAfter, and concerns only its own call
	}
	var t pace.Turn
	if c.turn != nil {
		t = c.turn.Turn
	}
	l.Refused(now, t, hint)
	if r.plan.deadline == 0 && c.client.MaxElapsed == 0 {
		return // no call can be late, and the queue may be long
	}
	l.queue = slices.DeleteFunc(l.queue, func(w waiter) bool {
		late := w.latest < l.Due()
		if late {
			r.giveUp(now, &w.call, 0)
		}
		return late
	})
}
