package retry

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/robustretry/retry/internal/meaning"
	"github.com/robustretry/retry/internal/signals"
)

// This file is the ways to end an attempt that only an adapter needs.

// A Refusal is an adapter's reason not to retry a failure, whatever the policy says.
type Refusal struct {
	// MayBeApplied says that the request may have been applied and is not safe to repeat.
	// Otherwise the attempt has used up something that a retry would need, such as a body.
	MayBeApplied bool

	// Detail says why, and what the user can do about it. It goes into the log.
	Detail string

	// Level is that of the log line. Nil means [slog.LevelWarn].
	Level slog.Leveler
}

// Refuse is [Call.Done] for a failure that must not be retried. It ends the call, and
// returns the caller's error.
//
// If the policy would have retried err, the result is [Permanent], and one line in the log
// says why. Any other failure comes back as from Done, unless it may have been applied:
// that is always Permanent, because a policy further out might retry it.
func (c *Call) Refuse(err error, why Refusal) error {
	if c.state != attempting || err == nil {
		_, err = c.Done(err)
		return err
	}
	var f failure
	c.diagnose(&f, err)
	if !why.MayBeApplied {
		_, err = c.fail(&f, func() *Refusal { return &why })
		return err
	}
	c.Release()
	c.tellPacer(&f)
	if c.ctx.Err() != nil && c.onlyEchoesContext(f.err) {
		return &permanentError{marker{c.interrupted(&f)}, meaning.MayBeApplied}
	}
	reason := c.p.rejects(&f, &situation{retryIf: c.RetryIf})
	if f.Has(meaning.ServerStop) {
		c.err = &permanentError{marker{f.err}, meaning.MayBeApplied}
		f.err = c.err
		return c.stop(&f, reason)
	}
	return c.refuse(&f, &why, reason == nil)
}

// refuse ends the call with a permanent error. wanted says that the policy would have retried.
func (c *Call) refuse(f *failure, why *Refusal, wanted bool) error {
	veto, level := meaning.UsedUp, slog.LevelDebug
	if why.MayBeApplied {
		veto = meaning.MayBeApplied
	}
	if wanted {
		level = cmp.Or[slog.Leveler](why.Level, slog.LevelWarn).Level()
	}
	c.state, f.err, f.Facts = ended, &permanentError{marker{f.err}, veto}, f.Facts|veto
	c.reportFailure(f, f.veto(), level, why.Detail)
	return f.err
}

// Answer is [Call.Done] for a server's refusal that the caller gets with no error, as an
// HTTP client gets a 404. The budget earns what an answer does. The observer gets an
// [EventSuccess] with err, which describes the answer, and the reason "answer".
func (c *Call) Answer(err error) {
	if c.state != attempting {
		return
	}
	c.state = ended
	c.Release()
	c.p.Budget.answered(c.earning)
	c.reportAnswer(err)
}

// Provisional is Done(nil) for a result that may yet fail, as a body may. The observer hears
// of a success at once, but the budget earns only when settle is called with nil. Given a
// failure, settle returns it, as exhausted if the call has retried, so that a policy further out
// does not start again. Call settle at most once, from any goroutine.
func (c *Call) Provisional() (settle func(error) error) {
	if c.state != attempting {
		return misuse
	}
	if dead := c.deadOnArrival(); dead != nil {
		_, err := c.Done(dead)
		return func(error) error { return err }
	}
	ctx, budget, earning := c.ctx, c.p.Budget, c.earning
	name, attempts, remote := c.name(), c.attempt, c.remoteRetries > 0
	c.succeed()
	return func(err error) error {
		switch {
		case err == nil:
			budget.succeeded(earning)
		case attempts > 1:
			tellCaller(ctx, signals.Facts{Retried: remote})
			return &Error{Name: name, Attempts: attempts, Reason: errFailedLater, Err: err}
		}
		return err
	}
}

var errFailedLater = errors.New("the result of the last one failed afterwards")
