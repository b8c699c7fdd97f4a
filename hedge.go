package retry

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"time"

	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/replay"
	"github.com/robustretry/retry/internal/stream"
)

// Hedging says when [Hedge] starts further attempts.
type Hedging[T any] struct {
	// After is how long a call waits for a success before it starts one more
	// attempt, and again before each further one. It is required.
	After time.Duration

	// MaxAttempts counts the first attempt too. Zero means 2.
	MaxAttempts int

	// Budget, if not nil, pays one token for each hedge and earns from each
	// call that succeeds. While it is empty there is no hedge, and no error.
	// Do not share it with a Policy, or a success would earn twice.
	Budget *Budget

	// Discard, if not nil, receives each successful result that the caller
	// does not get, to release it. It runs on the attempt's goroutine, perhaps
	// after the call has returned.
	Discard func(T)

	// Name identifies the call in logs and events. Empty means the function's
	// own name.
	Name string

	// Logger, if not nil, gets the line "hedging" at level Info for each hedge.
	Logger *slog.Logger

	// Observer, if not nil, gets an [EventRetry] as each hedge starts, and then
	// an [EventSuccess] or an [EventFailure]. A hedge's event has no Delay, and
	// its ErrorType is "slow_attempt". The call waits for the observer.
	Observer func(context.Context, Event)
}

// Hedge returns f with hedging: a slow attempt is raced against fresh ones, each
// on its own goroutine. f must be harmless to run several times at once.
//
// A call returns the first success. A failure starts nothing, which is the job
// of [Wrap]: the call returns it if it is [Permanent] or no other attempt is
// running. If the caller's context ends, the call returns ctx.Err() at once.
// Whatever error it returns carries the longest hint that any attempt got.
//
// On returning, a call cancels the losers' contexts and does not wait for them. It
// cancels the winner's too, unless the result may still use it, as a channel, rows
// or a body may. That context then lives until the caller's ends.
//
// A panic in an attempt is raised again in the caller, if the call has not yet
// returned. Either way its stack is logged, to [slog.Default] if h has no
// Logger, and so is that of a panic in Discard. Hedge itself panics if f is nil or h is invalid.
func Hedge[T any](f func(context.Context) (T, error), h Hedging[T]) func(context.Context) (T, error) {
	hedged := bindHedge(f, h)
	return func(ctx context.Context) (T, error) { return hedged.run(ctx, f) }
}

// Hedge1 is [Hedge] for a function of one argument, which all the attempts share. They
// cannot share a stream, so an argument that holds one (see [Wrap1]) gets a single attempt.
func Hedge1[A, T any](f func(context.Context, A) (T, error), h Hedging[T]) func(context.Context, A) (T, error) {
	hedged, plain := bindHedge(f, h), replay.NeedOf(reflect.TypeFor[A]()) == replay.None
	single := *hedged
	single.MaxAttempts = 1
	return func(ctx context.Context, a A) (T, error) {
		h := hedged
		if !plain && replay.HoldsStream(valueOf(a)) {
			h = &single
		}
		return h.run(ctx, func(ctx context.Context) (T, error) { return f(ctx, a) })
	}
}

// A hedger is a Hedging bound to one function.
type hedger[T any] struct {
	Hedging[T]
	mayOutlive bool // a result may go on using its attempt's context
}

func bindHedge[F, T any](f F, h Hedging[T]) *hedger[T] {
	entry := funcname.Entry(f)
	if entry == 0 {
		panic(errNilFunc)
	}
	mustPass(h.validate())
	h.MaxAttempts = cmp.Or(h.MaxAttempts, 2)
	h.Name = cmp.Or(h.Name, funcname.Of(entry))
	return &hedger[T]{h, stream.LifetimeOf(reflect.TypeFor[T]()) != stream.Data}
}

func (h *Hedging[T]) validate() error {
	var bad faults
	if h.After <= 0 {
		bad.add("After is %v, want more than 0", h.After)
	}
	if h.MaxAttempts < 0 {
		bad.add(badAttempts, h.MaxAttempts)
	}
	bad.ifUnmade(h.Budget)
	return bad.err("hedging")
}
