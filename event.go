package retry

import (
	"log/slog"
	"strconv"
	"time"

	"github.com/robustretry/retry/internal/logtext"
)

// An Event tells [Policy.Observer] of a step in a call. A call sends an
// [EventRetry] before each wait and then one closing event. A call whose context
// was done before its first attempt sends nothing, and one that panics sends no
// closing event.
type Event struct {
	Kind    EventKind
	Name    string        // Policy.Name, or the function's name
	Attempt int           // the latest attempt, from 1; 0 if the call never had a turn
	Err     error         // the attempt's error for EventRetry; otherwise what the call returns
	Delay   time.Duration // the coming wait for EventRetry, without that for a turn; otherwise zero
	Elapsed time.Duration // since the call began

	// MaxAttempts is the limit in force, for "attempt 2 of 4". It may be [Unlimited].
	MaxAttempts int

	// Pacer is the policy's, or nil. Its Rate is the pace in force.
	Pacer *Pacer

	// Reason says why there was no retry, in one word. With [EventFailure] it is the
	// failure's veto (see [Diagnosis]), or else the first of these that applies:
	//
	//	retries_off  MaxAttempts is 1
	//	answer       the failure is of [KindAnswer]
	//	unknown      it is of [KindUnknown]
	//	retry_if     [IsRetryable] accepts it, but RetryIf does not
	//
	// With [EventGiveUp] it names the [Error]'s Reason: attempts, retry_after, elapsed,
	// deadline, budget, caller_retrying, server_stop, canceled or deadline_exceeded. The last
	// two also come with an EventFailure whose error is only the context's.
	Reason string
}

// ErrorType returns a short name for the kind of e.Err, fit to label a metric, or
// "" if there is no error. The log's error_type is the same.
//
// The name is what a method "ErrorType() string" in the error's tree returns, or
// else a status, such as "503", gRPC's "UNAVAILABLE" or an SQLSTATE. Otherwise it is the
// error's Go type, looking through this package's wrappers, [fmt.Errorf] and
// [errors.Join] to the first error that they hold.
func (e Event) ErrorType() string {
	if e.Err == nil {
		return ""
	}
	var f failure
	f.read(e.Err)
	return f.Name()
}

// An EventKind says what an [Event] reports.
type EventKind int

const (
	// EventRetry reports a failed attempt, and that a wait follows.
	EventRetry EventKind = iota + 1

	// EventSuccess closes a call that returns no error. If that is with an answer such as
	// HTTP's 404, Err describes the answer and Reason is "answer".
	EventSuccess

	// EventFailure closes a call that returns an error as the function gave it.
	EventFailure

	// EventGiveUp closes a call that returns an [*Error] of its own.
	EventGiveUp
)

// String returns "retry", "success", "failure" or "give_up".
func (k EventKind) String() string {
	if k < EventRetry || k > EventGiveUp {
		return "EventKind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{"retry", "success", "failure", "give_up"}[k-EventRetry]
}

// observeRetry tells the observer of the coming wait. That is left to Attempt, so that an
// adapter has let go of the failed attempt's response or locks by then.
//
//go:noinline
func (c *Call) observeRetry() { c.observe(Event{Kind: EventRetry, Err: c.err, Delay: c.lastWait}) }

// logRetry is a function of its own to keep its attribute off the stack of a waiting call.
//
//go:noinline
func (c *Call) logRetry(f *failure) {
	c.log(slog.LevelWarn, "retrying", f, slog.Duration("delay", c.lastWait))
}

// reportGiveUp tells the logger and the observer that the call returns err. f is the reading of err.Err, or nil.
func (c *Call) reportGiveUp(f *failure, err *Error) {
	// A caller who cancels needs no log line. One whose deadline passed may.
	if c.logs(slog.LevelError) && whyGaveUp(err.Reason) != "canceled" {
		if f == nil {
			f = new(failure)
			f.read(err.Err)
		}
		c.log(slog.LevelError, "giving up", f, slog.String("reason", logtext.Clean(err.Reason.Error())))
	}
	if c.p.Observer != nil {
		c.observe(Event{Kind: EventGiveUp, Err: err, Reason: whyGaveUp(err.Reason)})
	}
}

// reportFailure tells them that the call returns f.err, which is not retried.
func (c *Call) reportFailure(f *failure, reason string, level slog.Level, detail string) {
	c.logRefusal(f, reason, level, detail)
	if c.p.Observer != nil {
		c.observe(Event{Kind: EventFailure, Err: f.err, Reason: reason})
	}
}

// reportAnswer tells them that the call ends with an answer and no error.
func (c *Call) reportAnswer(answer error) {
	if answer != nil && c.logs(slog.LevelDebug) {
		var f failure
		f.read(answer)
		c.logRefusal(&f, KindAnswer.String(), slog.LevelDebug, "")
	}
	if c.p.Observer != nil {
		c.observe(Event{Kind: EventSuccess, Err: answer, Reason: KindAnswer.String()})
	}
}

func (c *Call) logRefusal(f *failure, reason string, level slog.Level, detail string) {
	if !c.logs(level) {
		return
	}
	attrs := append(make([]slog.Attr, 0, 5), slog.String("name", c.name()), slog.String("reason", reason))
	if detail != "" {
		attrs = append(attrs, slog.String("detail", logtext.Clean(detail)))
	}
	attrs = append(attrs, logtext.Error(f.err), slog.String("error_type", f.Name()))
	c.logger().LogAttrs(c.ctx, level, "not retrying", attrs...)
}

func (c *Call) log(level slog.Level, msg string, f *failure, detail slog.Attr) {
	attrs := append(make([]slog.Attr, 0, 6), slog.String("name", c.name()), slog.Int("attempt", c.attempt))
	if limit := c.p.maxAttempts(); limit != Unlimited {
		attrs = append(attrs, slog.Int("max_attempts", limit))
	}
	attrs = append(attrs, detail, logtext.Error(f.err), slog.String("error_type", f.Name()))
	c.logger().LogAttrs(c.ctx, level, msg, attrs...)
}

func (c *Call) logs(level slog.Level) bool { return c.logger().Enabled(c.ctx, level) }

func (c *Call) logger() *slog.Logger {
	if c.p.Logger != nil {
		return c.p.Logger
	}
	return slog.Default()
}

// observe fills in what every event has, and sends e.
func (c *Call) observe(e Event) {
	e.Name, e.Attempt, e.MaxAttempts, e.Elapsed = c.name(), c.attempt, c.p.maxAttempts(), clock()-c.began
	e.Pacer = c.p.Pacer
	c.p.Observer(c.ctx, e)
}
