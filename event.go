package retry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strconv"
	"time"

	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/logtext"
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

// ErrorType returns a short name for the kind of e.Err, fit to label a metric, or
// "" if there is no error. The log's error_type is the same.
//
// The name is what a method "ErrorType() string" in the error's tree returns, or
// else a status, such as "503" or gRPC's "UNAVAILABLE". Without either it is the
// error's Go type, looking through this package's wrappers, [fmt.Errorf] and
// [errors.Join] to the first error that they hold.
func (e Event) ErrorType() string {
	if e.Err == nil {
		return ""
	}
	return errorType(e.Err)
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
		// A caller who cancels needs no log line. One whose deadline passed may.
		if reason := err.(*Error).Reason; !errtree.Is(reason, context.Canceled) {
			c.log(ctx, r, slog.LevelError, "giving up", slog.String("reason", logtext.Clean(reason.Error())))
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
	attrs = append(attrs, detail, logtext.Error(c.Err), slog.String("error_type", errorType(c.Err)))
	r.logger().LogAttrs(ctx, level, msg, attrs...)
}

// errorType is [Event.ErrorType] for an error that is not nil.
func errorType(err error) (name string) {
	selfNamed := errtree.Any(err, func(err error) bool {
		if e, ok := err.(interface{ ErrorType() string }); ok {
			name = e.ErrorType()
		}
		return name != ""
	})
	if selfNamed {
		return name
	}
	switch said := clienterr.Read(err); {
	case said.Status != 0:
		return strconv.Itoa(said.Status)
	case said.GRPC.Code != 0:
		return said.GRPC.Code.String()
	}
	const maxWrappers = 1000 // an *Error can be made to wrap itself
	for i := 0; i < maxWrappers && onlyWraps(err); i++ {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			err = cmp.Or(joined.Unwrap()...)
		} else {
			err = errors.Unwrap(err)
		}
	}
	if err == nil {
		return "_OTHER"
	}
	return reflect.TypeOf(err).String()
}

// onlyWraps reports whether err's type says nothing about what went wrong.
func onlyWraps(err error) bool {
	if err == nil || errtree.IsNil(err) {
		return false
	}
	switch reflect.TypeOf(err).String() {
	case "*fmt.wrapError", "*fmt.wrapErrors", "*errors.joinError":
		return true
	}
	return ours(err)
}
