package retry

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"time"
)

// Hedging says when [Hedge] starts further attempts.
type Hedging[T any] struct {
	// After is required. One more attempt starts each time that it passes
	// without a success.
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
}

// Hedge returns f with hedging: a slow attempt is raced against fresh ones, each
// on its own goroutine. f must be harmless to run several times at once.
//
// A call returns the first success. A failure starts nothing, which is the job
// of [Wrap]: the call returns it if it is [Permanent] or no other attempt is
// running. If the caller's context ends, the call returns ctx.Err() at once.
//
// On returning, a call cancels every attempt's context, the winner's too, so
// the result must not depend on it. It does not wait for the losers.
//
// A panic in an attempt is raised again in the caller, if the call has not yet
// returned. Either way its stack is logged to [slog.Default]. Hedge itself panics
// if f is nil or h is invalid.
func Hedge[T any](f func(context.Context) (T, error), h Hedging[T]) func(context.Context) (T, error) {
	if f == nil {
		panic(errNilFunc)
	}
	mustPass(h.validate())
	h.MaxAttempts = cmp.Or(h.MaxAttempts, 2)
	return func(ctx context.Context) (T, error) { return h.race(ctx, f) }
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

// An outcome is how one attempt ended.
type outcome[T any] struct {
	value    T
	err      error
	returned bool // false after a panic or runtime.Goexit
	panicked any
}

func (h *Hedging[T]) race(ctx context.Context, f Func[T]) (zero T, err error) {
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ticker := time.NewTicker(h.After)
	defer ticker.Stop()

	// Unbuffered, so that each outcome has one owner: the call or its attempt.
	outcomes := make(chan outcome[T])
	go h.attempt(ctx, f, outcomes)
	for started, running := 1, 1; ; {
		select {
		case <-ctx.Done():
			return zero, ctx.Err()
		case <-ticker.C:
			if started == h.MaxAttempts {
				ticker.Stop()
			} else if ctx.Err() == nil && h.Budget.Withdraw() {
				started, running = started+1, running+1
				go h.attempt(ctx, f, outcomes)
			}
		case o := <-outcomes:
			running--
			switch permanent, _ := marks(o.err); {
			case o.panicked != nil:
				panic(o.panicked)
			case !o.returned:
				runtime.Goexit()
			case o.err == nil:
				h.Budget.Deposit()
				return o.value, nil
			case permanent || running == 0:
				return o.value, o.err
			}
		}
	}
}

// attempt runs f and hands its outcome to the call, unless that has ended.
func (h *Hedging[T]) attempt(ctx context.Context, f Func[T], outcomes chan<- outcome[T]) {
	var o outcome[T]
	defer func() {
		if o.panicked = recover(); o.panicked != nil {
			slog.ErrorContext(ctx, "hedged attempt panicked", "panic", o.panicked, "stack", string(debug.Stack()))
		}
		select {
		case outcomes <- o:
		case <-ctx.Done():
			if o.returned && o.err == nil && h.Discard != nil {
				h.Discard(o.value)
			}
		}
	}()
	o.value, o.err = f(ctx)
	o.returned = true
}
