package retry

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"
)

// Unlimited is the [Policy.MaxAttempts] that puts no limit on the attempts.
const Unlimited = math.MaxInt

const (
	defaultAttempts       = 4
	defaultBaseDelay      = time.Second
	defaultMaxDelay       = 10 * time.Second
	defaultMultiplier     = 2
	defaultJitterFraction = 0.2
	defaultMaxRetryAfter  = time.Minute
)

// A Policy says when and how to try again. It is a plain value, to be copied
// and changed freely; copies share the Budget and the Pacer.
//
// The zero Policy retries every error three times, after about 1, 2 and 4
// seconds. The functions in a Policy run on the calling goroutine, so they
// must be safe for concurrent use if calls are concurrent.
type Policy struct {
	// Name identifies the call in logs, events and errors. Empty means the
	// function's own name, such as "billing.(*Client).Charge".
	Name string

	// MaxAttempts counts the first attempt too. Zero means 4, 1 turns
	// retries off, and [Unlimited] lifts the limit.
	MaxAttempts int

	// MaxElapsed bounds when a retry may be due, counted from the start of
	// the call. It never interrupts an attempt. Zero means no limit.
	MaxElapsed time.Duration

	// AttemptTimeout ends an attempt's context after this long. Zero means never.
	//
	// The context also ends as the attempt returns, unless the result may still use
	// it, as a channel, a function, rows, a body or a stream may. Then the timer stops,
	// and the context lives until the caller's ends. Where the result's type is such a
	// one, the context has no deadline of its own, which a server would go on enforcing.
	// A result declared as any is judged by its value, so its context does have one. Such a
	// result that comes after the timeout is dead, and is returned with a permanent error.
	AttemptTimeout time.Duration

	// ResetAfter makes an attempt that lasted this long count as a first one:
	// when it fails, the attempt count, the backoff and MaxElapsed restart. It
	// is for long-lived attempts, such as connections. Zero means never.
	//
	// If it is no longer than AttemptTimeout, every timeout restarts the count,
	// so a function that hangs is retried until the caller's context ends.
	ResetAfter time.Duration

	// BaseDelay is the delay before the first retry. Zero means 1s.
	BaseDelay time.Duration

	// MaxDelay caps the delay before jitter, and wins over BaseDelay. Zero
	// means 10s, or BaseDelay if that is longer.
	MaxDelay time.Duration

	// Multiplier is the growth of the delay from one retry to the next. It
	// is at least 1, which keeps the delay constant. Zero means 2.
	Multiplier float64

	// Backoff, if not nil, replaces BaseDelay and Multiplier: it returns the
	// delay before a retry, numbered from 1. Zero or less means no delay.
	// Jitter still applies, and MaxDelay does only if it is set.
	Backoff func(retry int) time.Duration

	// Jitter turns a delay into a random wait. Zero is [ProportionalJitter].
	Jitter Jitter

	// JitterFraction is the spread of [ProportionalJitter], up to 1. Zero
	// means 0.2. The other jitters ignore it.
	JitterFraction float64

	// Rand returns a number in [0, 1), and is called at most once for each
	// wait. Nil means [math/rand/v2.Float64].
	Rand func() float64

	// RetryIf picks the errors to retry. Nil means every error. It is never
	// asked about a [Permanent] one.
	RetryIf Classifier

	// Diagnose, if not nil, teaches the policy a client's own errors. It is asked about each
	// failure, and a zero result means that it does not know that one. The fields that it
	// sets override those of the function [Diagnose], but a veto can only be added.
	//
	// The hint, the budget and the signals across services follow the result. So do the
	// stock classifiers, also inside [Or]: RetryIf gets such an error wrapped, and the
	// caller gets it bare. Only the veto may_be_applied stays on the error, as a wrapper, so
	// that a policy further out does not repeat the request either.
	Diagnose func(error) Diagnosis

	// RetryAfter reads a server's hint, the least time to wait, from errors
	// that you cannot mark with [After]. Where it is nil or its result is
	// not positive, the hint is the longest that a method
	// "RetryAfter() time.Duration" in the error's tree returns.
	//
	// A hint gets up to 20% added at random, except under [NoJitter], so
	// that clients who were told the same time do not return together.
	RetryAfter func(error) time.Duration

	// MaxRetryAfter is the longest hint worth waiting for; a longer one ends
	// the call. Zero means 1m, or MaxDelay if that is longer.
	MaxRetryAfter time.Duration

	// Persistent is for a loop that must outlast any outage, such as a consumer's. RetryIf
	// then sees a failure without three vetoes: exhausted, server_stop and client_retried.
	// A bare [io.EOF] counts as a hang-up, and a hint over MaxRetryAfter is cut to that.
	// The policy takes no part in the signals across services (see [Serving]).
	Persistent bool

	// Budget limits the retries of all the calls that share it. Nil means
	// no limit.
	Budget *Budget

	// Pacer keeps the attempts of all the calls that share it under a rate limit, which it
	// learns from refusals. AttemptTimeout excludes the wait for a turn, and MaxElapsed bounds
	// that of a retry. Nil means no pacing.
	Pacer *Pacer

	// Logger gets a warning for each retry, an error on giving up, and a line at
	// level Debug that says why a failure is not retried. Nil
	// means [slog.Default], looked up at the time of logging.
	Logger *slog.Logger

	// Observer, if not nil, gets each [Event] with the caller's context.
	// The call waits for it.
	Observer func(context.Context, Event)
}

// Recommended returns the policy to start from for remote calls. It makes up to
// four attempts, for the errors that [IsRetryable] accepts, with [FullJitter] from
// 100 ms. It obeys the hints in the errors of real clients, and has an adaptive
// budget of 100 (see [NewAdaptiveBudget]).
//
// Each call makes a new budget, so call it once for each dependency. There is no
// AttemptTimeout, because only you know how long an attempt should take.
func Recommended() Policy {
	return Policy{
		RetryIf:    IsRetryable,
		RetryAfter: hintIn,
		BaseDelay:  100 * time.Millisecond,
		Jitter:     FullJitter,
		Budget:     NewAdaptiveBudget(defaultBurst),
	}
}

// Forever returns the policy for a consumer, a watch or a wait at start-up. It is
// [Recommended], but [Policy.Persistent], with [Unlimited] attempts and no budget. Its waits
// grow to 30 s, or to an hour if a hint says so, and start afresh after an attempt that
// lasted a minute.
//
// It still ends on a [Permanent] error, an answer such as 401, an unknown error, and the
// end of its context.
func Forever() Policy {
	p := Recommended()
	p.MaxAttempts, p.Budget, p.Persistent = Unlimited, nil, true
	p.MaxDelay, p.ResetAfter, p.MaxRetryAfter = 30*time.Second, time.Minute, time.Hour
	return p
}

// Validate returns nil if p can be used. Otherwise its error names every bad
// field, with the value given and what is accepted.
func (p Policy) Validate() error { return p.validate() }

// validate passes the usual policy in a few instructions, because Do and Begin ask on every call.
func (p *Policy) validate() error {
	signs := time.Duration(p.MaxAttempts) | p.MaxElapsed | p.AttemptTimeout | p.ResetAfter | p.BaseDelay | p.MaxDelay | p.MaxRetryAfter
	usual := p.Multiplier == 0 && p.JitterFraction == 0 && p.Jitter.known() && p.Jitter != DecorrelatedJitter
	if signs >= 0 && usual && (p.Budget == nil || p.Budget.burst != 0) {
		return nil
	}
	return p.faults()
}

func (p *Policy) faults() error {
	var bad faults
	if p.MaxAttempts < 0 {
		bad.add(badAttempts, p.MaxAttempts)
	}
	bad.ifNegative("MaxElapsed", p.MaxElapsed)
	bad.ifNegative("AttemptTimeout", p.AttemptTimeout)
	bad.ifNegative("ResetAfter", p.ResetAfter)
	bad.ifNegative("BaseDelay", p.BaseDelay)
	bad.ifNegative("MaxDelay", p.MaxDelay)
	if p.Multiplier != 0 && !within(p.Multiplier, 1, math.MaxFloat64) {
		bad.add("Multiplier is %v, want a finite number of at least 1, or 0 for the default", p.Multiplier)
	}
	if !p.Jitter.known() {
		bad.add("Jitter is %d, want one of %s", p.Jitter, strings.Join(jitterNames[:], ", "))
	}
	if p.Jitter == DecorrelatedJitter && p.Multiplier != 0 {
		bad.add("Multiplier is %v, want 0 with DecorrelatedJitter, which has its own growth", p.Multiplier)
	}
	if p.Jitter == DecorrelatedJitter && p.Backoff != nil {
		bad.add("Backoff is set, want nil with DecorrelatedJitter, which has its own growth")
	}
	if !within(p.JitterFraction, 0, 1) {
		bad.add("JitterFraction is %v, want up to 1, or 0 for the default", p.JitterFraction)
	}
	bad.ifNegative("MaxRetryAfter", p.MaxRetryAfter)
	bad.ifUnmade(p.Budget)
	return bad.err("policy")
}

// orDefault returns v, or fallback if v is zero. cmp.Or does the same, but its
// loop over a slice makes a retry measurably slower.
func orDefault[T int | float64 | time.Duration](v, fallback T) T {
	if v == 0 {
		return fallback
	}
	return v
}

func (p *Policy) maxAttempts() int { return orDefault(p.MaxAttempts, defaultAttempts) }

// timed reports whether the policy ever asks how long a call has taken.
func (p *Policy) timed() bool { return p.MaxElapsed > 0 || p.ResetAfter > 0 || p.Observer != nil }

func (p *Policy) baseDelay() time.Duration {
	return min(orDefault(p.BaseDelay, defaultBaseDelay), p.maxDelay())
}

func (p *Policy) maxDelay() time.Duration {
	return orDefault(p.MaxDelay, max(defaultMaxDelay, p.BaseDelay))
}

func (p *Policy) maxRetryAfter() time.Duration {
	return orDefault(p.MaxRetryAfter, max(defaultMaxRetryAfter, p.maxDelay()))
}

// faults collects what is wrong with some settings, so that one message can
// name it all. It allocates nothing while there are none.
type faults []string

const badAttempts = "MaxAttempts is %d, want 1 or more, Unlimited, or 0 for the default"

func (f *faults) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f *faults) ifNegative(field string, d time.Duration) {
	if d < 0 {
		f.add("%s is %v, want 0 or more", field, d)
	}
}

func (f *faults) ifUnmade(b *Budget) {
	if b != nil && b.burst == 0 {
		f.add("Budget is a zero Budget, want one from NewBudget or NewAdaptiveBudget, or nil")
	}
}

func (f *faults) err(what string) error {
	if len(*f) == 0 {
		return nil
	}
	return fmt.Errorf("retry: invalid %s: %s", what, strings.Join(*f, "; "))
}

// within reports whether lo ≤ x ≤ hi, which NaN never is.
func within(x, lo, hi float64) bool { return lo <= x && x <= hi }

// mustPass panics on a failed check. It is for misuse that shows at start-up.
func mustPass(err error) {
	if err != nil {
		panic(err)
	}
}
