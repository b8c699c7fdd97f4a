package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/robustretry/retry/internal/attempt"
	"github.com/robustretry/retry/internal/meaning"
)

// This file is AttemptTimeout: the context of one attempt, and what becomes of it.

// startTimeout returns the context of an attempt under the AttemptTimeout.
func (c *Call) startTimeout(ctx context.Context) context.Context {
	c.kept = false
	if c.KeepsNothing {
		c.timed, c.cancel = context.WithTimeout(ctx, c.p.AttemptTimeout)
		return c.timed
	}
	timed := &attempt.Context{Parent: ctx, Announce: !c.Streams}
	timed.Start(c.p.AttemptTimeout)
	c.timed = timed
	return timed
}

// Keep says that the result of the attempt under way outlives it, as a stream or a body
// does. It stops the attempt's timer, and the context then lives until release is called
// or the caller's ends. Call it before [Call.Done]. Without an AttemptTimeout it does nothing.
//
// If the timer has fired already the context stays done, and Done(nil) then returns a
// permanent error that says so. To have such an attempt retried, give Done the context's error.
func (c *Call) Keep() (release func()) {
	if timed := c.keep(); timed != nil {
		return timed.Release
	}
	return releaseNothing
}

// releaseNothing has a name so that Keep is inlined. An unused release then costs no allocation.
func releaseNothing() {}

func (c *Call) keep() *attempt.Context {
	timed := c.keepable()
	if timed != nil {
		timed.Stop()
		c.kept = true
	}
	return timed
}

// Rearm undoes [Call.Keep], and gives the attempt a whole AttemptTimeout again. With Keep
// after each step, the timeout bounds each single wait of a stream and none of the time between.
func (c *Call) Rearm() {
	if timed := c.keepable(); timed != nil && c.p.AttemptTimeout > 0 {
		timed.Start(c.p.AttemptTimeout)
		c.kept = false
	}
}

// Release ends the context of the attempt under way, unless it is kept. [Call.Done] does
// that too, so Release is for a panic or an early return: defer it.
func (c *Call) Release() {
	if c.timed != nil {
		c.release()
	}
}

func (c *Call) release() {
	if c.KeepsNothing {
		c.cancel()
	} else if !c.kept {
		c.keepable().Release()
	}
	c.timed = nil
}

// timedOut reports whether the attempt's own timer is up, or will be within slack. It asks
// the clock, because a server's reply to the deadline may beat the context's timer.
func (c *Call) timedOut(slack time.Duration) bool {
	if c.timed == nil {
		return false
	}
	if timed := c.keepable(); timed != nil && timed.TimedOut() {
		return true
	}
	deadline, ok := c.timed.Deadline()
	callers, _ := c.ctx.Deadline()
	return ok && !deadline.Equal(callers) && time.Until(deadline) <= slack
}

// serverSlack is how early a server may find our deadline passed. Connect sends it
// rounded down to a millisecond.
const serverSlack = time.Millisecond

// noteTimeout makes a timeout of a failure that the attempt's timer caused but that does not
// say so, such as a subprocess's "signal: killed" or gRPC's DeadlineExceeded.
func (c *Call) noteTimeout(f *failure) {
	late := f.Has(meaning.Late) && !f.Retryable() && c.timedOut(serverSlack)
	unknown := f.Kind == meaning.Unknown && !f.Has(meaning.NotApplied) && c.timedOut(0)
	if !late && !unknown {
		return
	}
	f.err, f.Kind = &attemptTimeout{marker{f.err}}, meaning.Overloaded
	f.Facts |= meaning.Connection
	if late {
		f.Facts &^= meaning.WillNotPass
	}
	f.Settle()
}

// deadOnArrival returns the error for a result that was kept after its context had timed
// out, or nil. It is permanent because the attempt succeeded, and a retry would apply it again.
func (c *Call) deadOnArrival() error {
	if timed := c.keepable(); timed == nil || !c.kept || !timed.TimedOut() {
		return nil
	}
	return Permanent(fmt.Errorf("the result came after the AttemptTimeout of %v had ended its context: %w", c.p.AttemptTimeout, context.DeadlineExceeded))
}

// source is Attempt for a stream of ours. It always gives a context of the attempt's own,
// with which to end the source. Its timer runs for the first wait.
func (c *Call) source() (*attempt.Context, error) {
	ctx, err := c.Attempt()
	if err != nil {
		return nil, err
	}
	if c.timed == nil {
		c.timed = &attempt.Context{Parent: ctx}
	}
	return c.keepable(), nil
}

// endWait stops the timer after a wait that gave err. If the wait was cut short it returns
// the cause instead, since a source may call that anything, even a clean end. Only
// a permanent error stands.
func (c *Call) endWait(err error) error {
	timed := c.keepable()
	timed.Stop()
	switch {
	case timed.Err() == nil || IsPermanent(err):
		return err
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	}
	return fmt.Errorf("nothing came within the AttemptTimeout of %v: %w", c.p.AttemptTimeout, context.DeadlineExceeded)
}

// keepable returns the context of the attempt under way if its timer can be stopped, or nil.
func (c *Call) keepable() *attempt.Context {
	timed, _ := c.timed.(*attempt.Context)
	return timed
}
