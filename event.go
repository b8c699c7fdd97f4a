package retry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strconv"
	"time"
)

// An Event tells [Policy.Observer] of a step in a call. A call sends an
// [EventRetry] before each wait and then one closing event. A call whose context
// was done before its first attempt sends nothing, and one that panics sends no
// closing event.
type Event struct {
	Kind    EventKind
	Name    string        // Policy.Name, or the function's name
	Attempt int           // the latest attempt, from 1
	Err     error         // the attempt's error for EventRetry; otherwise what the call returns
	Delay   time.Duration // the coming wait for EventRetry; otherwise zero
	Elapsed time.Duration // since the call began
}

// An EventKind says what an [Event] reports.
type EventKind int

const (
	// EventRetry reports a failed attempt, and that a wait follows.
	EventRetry EventKind = iota + 1

	// EventSuccess closes a call that succeeded.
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

// report tells the logger and the observer of a step.
func (c *call) report(ctx context.Context, r *retrier, kind EventKind, err error) {
	switch {
	case kind == EventRetry && r.logger().Enabled(ctx, slog.LevelWarn):
		c.log(ctx, r, slog.LevelWarn, "retrying", slog.Duration("delay", c.LastWait))
	case kind == EventGiveUp && r.logger().Enabled(ctx, slog.LevelError):
		// A caller who cancels knows why. One whose deadline passed may not.
		if reason := err.(*Error).Reason; !errors.Is(reason, context.Canceled) {
			c.log(ctx, r, slog.LevelError, "giving up", slog.String("reason", reason.Error()))
		}
	}
	if r.Observer != nil {
		e := Event{Kind: kind, Name: r.name(), Attempt: c.Attempt, Err: err, Elapsed: clock() - c.began}
		if kind == EventRetry {
			e.Delay = c.LastWait
		}
		r.Observer(ctx, e)
	}
}

func (r *retrier) logger() *slog.Logger {
	if r.Logger != nil {
		return r.Logger
	}
	return slog.Default()
}

func (c *call) log(ctx context.Context, r *retrier, level slog.Level, msg string, detail slog.Attr) {
	attrs := append(make([]slog.Attr, 0, 6), slog.String("name", r.name()), slog.Int("attempt", c.Attempt))
	if limit := r.maxAttempts(); limit != Unlimited {
		attrs = append(attrs, slog.Int("max_attempts", limit))
	}
	attrs = append(attrs, detail, slog.Any("error", c.Err), slog.String("error_type", errorType(c.Err)))
	r.logger().LogAttrs(ctx, level, msg, attrs...)
}

// errorType names the type of err, looking through the wrappers that say nothing
// about it: After's and fmt.Errorf's. Of several wrapped errors it takes the first.
func errorType(err error) string {
	name, inner := reflect.TypeOf(err).String(), error(nil)
	switch name {
	case "*retry.afterError", "*fmt.wrapError":
		inner = errors.Unwrap(err)
	case "*fmt.wrapErrors":
		inner = cmp.Or(err.(interface{ Unwrap() []error }).Unwrap()...)
	}
	if inner == nil {
		return name
	}
	return errorType(inner)
}
