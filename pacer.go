package retry

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry/internal/meaning"
	"github.com/robustretry/retry/internal/pace"
)

// A Pacer keeps all the calls that share it just under one rate limit. It learns the rate from
// refusals, with nothing to configure. Use one for each quota.
//
// A refusal is a failure of [KindThrottled], such as a 429, or a hint that comes with no status
// or gRPC code. It is not one if it is [Permanent], a server's stop, or will not pass.
//
// From the first refusal on, every attempt waits for a turn. Turns are evenly spaced and given
// in the order of arrival, and a hint pauses them all. The retry of a refusal waits for its hint
// and its turn, with no backoff, and costs no token. A call whose turn would come too late for its
// deadline fails with [ErrDeadline], at once if that is clear. The pacing stops two minutes after
// the last refusal and its pause, or later if the calls are still using most of the turns.
//
// The zero Pacer is a new one. A Pacer is safe for concurrent use, has no goroutine, and must
// not be copied. Until its first refusal it costs a call one atomic load.
type Pacer struct{ line pace.Line }

// NewPacer returns a pacer that has seen no refusal.
func NewPacer() *Pacer { return new(Pacer) }

// Rate returns the attempts a second that p allows. It returns 0 if p is nil or is not pacing.
func (p *Pacer) Rate() float64 {
	if !p.pacing() {
		return 0
	}
	return p.line.Rate()
}

func (p *Pacer) pacing() bool { return p != nil && p.line.Pacing() }

// RateLimited returns the policy for a service with a quota. It is [Recommended] with a [Pacer],
// 20 attempts and a MaxRetryAfter of two minutes.
//
// Each call makes a new pacer and a new budget, so call it once for each quota.
func RateLimited() Policy {
	p := Recommended()
	p.Pacer, p.MaxAttempts, p.MaxRetryAfter = NewPacer(), 20, 2*time.Minute
	return p
}

// A turn is the context of a paced attempt. It lets a policy further in that has the same
// pacer use this turn for its first attempt, which is the same request.
type turn struct {
	context.Context
	pace.Turn
	line     *pace.Line // also the key by which it is found
	handedOn atomic.Bool
	refused  bool // and the pacer has been told
}

func (t *turn) Value(key any) any {
	if key == t.line {
		return t
	}
	return t.Context.Value(key)
}

// attemptInTurn is the end of Attempt while the pacer is pacing.
func (c *Call) attemptInTurn() (context.Context, error) {
	t := &turn{Context: c.ctx, line: &c.p.Pacer.line}
	verdict := pace.InTime
	if !c.inheritTurn(t) {
		t.Turn, verdict = t.line.Wait(c.ctx.Done(), c.bounds())
	}
	switch {
	case verdict != pace.InTime || c.ctx.Err() != nil:
		return nil, c.missTurn(verdict)
	case c.state == retrying:
		t.Context = c.advance()
	case c.p.ResetAfter > 0:
		c.startedAt = clock() - c.began
	}
	c.turn = t
	return c.open(t), nil
}

// inheritTurn gives t the unused turn of an enclosing attempt, unless a refusal has come since.
func (c *Call) inheritTurn(t *turn) bool {
	outer, ok := c.ctx.Value(t.line).(*turn)
	if !ok || outer.handedOn.Swap(true) || !t.line.Current(outer.Turn) {
		return false
	}
	t.Turn = outer.Turn
	return true
}

// bounds returns how long the coming attempt can wait for its turn.
func (c *Call) bounds() pace.Bounds {
	b := pace.Bounds{Start: pace.Never, End: orDefault(c.remaining(), pace.Never)}
	if c.p.MaxElapsed > 0 && c.state != beginning {
		b.Start = c.p.MaxElapsed - c.elapsed()
	}
	return b
}

// brokenLimit returns the reason to give up for a turn that comes too late, or nil.
func brokenLimit(verdict pace.Verdict) error {
	switch verdict {
	case pace.PastStart:
		return ErrElapsed
	case pace.PastEnd:
		return ErrDeadline
	}
	return nil
}

var errNoTurn = errors.New("the call was waiting for a turn under the rate limit")

// missTurn ends a call that got no turn.
func (c *Call) missTurn(verdict pace.Verdict) error {
	reason := brokenLimit(verdict)
	switch {
	case c.state == beginning:
		c.attempt, c.err = 0, errNoTurn
	case reason != nil:
		c.blameRateLimit()
	}
	return c.giveUp(reason)
}

func (c *Call) blameRateLimit() {
	c.err = fmt.Errorf("no turn in time under the rate limit, after: %w", c.err)
}

// scheduleInTurn is Policy.schedule while the pacer is pacing. To give up now and not in
// Attempt saves the token and the wait, and lets an adapter hand over the last response.
func (c *Call) scheduleInTurn(f *failure, s *situation) (wait time.Duration, reason error) {
	s.noTurn = brokenLimit(c.p.Pacer.line.Forecast(c.bounds()))
	wait, reason = c.p.schedule(f, s)
	if reason != nil && reason == s.noTurn {
		c.blameRateLimit()
	}
	return wait, reason
}

// tellPacer lets the pacer learn from f, if that is a refusal. Of several failures of one
// attempt, as a batch has, the first counts and the others can only lengthen the pause.
func (c *Call) tellPacer(f *failure) {
	if c.p.Pacer == nil {
		return
	}
	hint := c.p.hint(f)
	f.paced = f.isRefusal(hint)
	if !f.paced {
		return
	}
	c.earning = firstTry // its retry costs no token, so there is none to earn back
	if hint > c.p.maxRetryAfter() {
		hint = 0 // it concerns only its own call
	}
	switch line := &c.p.Pacer.line; {
	case c.turn == nil:
		line.Refused(pace.Turn{}, hint)
	case c.turn.refused:
		line.Lengthen(hint)
	default:
		c.turn.refused = true
		line.Refused(c.turn.Turn, hint)
	}
}

// isRefusal reports whether f says that a quota is used up for now.
func (f *failure) isRefusal(hint time.Duration) bool {
	switch {
	case f.Has(meaning.Permanent | meaning.ServerStop | meaning.WillNotPass):
		return false
	case f.Kind == meaning.Throttled:
		return true
	case f.taught && f.Kind == meaning.Overloaded: // as a 503 is, in the words of Policy.Diagnose
		return false
	}
	return hint > 0 && f.Status == 0 && !f.Has(meaning.GRPCCode)
}

// noteDuration tells the pacer how long a paced attempt took to succeed.
func (t *turn) noteDuration() {
	if t.Turn != (pace.Turn{}) {
		t.line.Succeeded(t.Turn)
	}
}
