package retry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/robustretry/retry/internal/logtext"
	"github.com/robustretry/retry/internal/meaning"
	"github.com/robustretry/retry/internal/signals"
)

// A race is one hedged call.
type race[T any] struct {
	*hedger[T]
	caller context.Context
	began  time.Duration // by clock; zero without an Observer

	started int             // attempts
	shared  context.Context // of all the attempts, unless a result may outlive the call
	cancels []context.CancelFunc

	stop *failure      // one whose server asked for no retry
	hint time.Duration // the longest that a failure has carried
}

// An outcome is how one attempt ended.
type outcome[T any] struct {
	value    T
	err      error
	index    int  // of the attempt, from 0
	returned bool // false after a panic or runtime.Goexit
	panicked any
}

// run starts attempts until it has the outcome that the caller is to get.
func (h *hedger[T]) run(ctx context.Context, f Func[T]) (zero T, _ error) {
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	r := race[T]{hedger: h, caller: ctx}
	if h.Observer != nil {
		r.began = clock()
	}
	if !h.mayOutlive {
		shared, cancel := context.WithCancel(ctx)
		defer cancel()
		r.shared = shared
	}
	defer r.cancelAttempts()
	ticker := time.NewTicker(h.After)
	defer ticker.Stop()

	// Unbuffered, so that each outcome has one owner: the call or its attempt.
	outcomes := make(chan outcome[T])
	r.start(f, outcomes)
	for failed := 0; ; {
		select {
		case <-ctx.Done():
			return zero, r.fail(r.read(ctx.Err()), firstTry)
		case <-ticker.C:
			if r.started == h.MaxAttempts {
				ticker.Stop()
			} else if r.mayHedge() {
				r.start(f, outcomes)
				r.reportHedge()
			}
		case o := <-outcomes:
			o.passOnPanic()
			if o.err == nil {
				r.succeed(o)
				return o.value, nil
			}
			failed++
			if last := r.read(o.err); last.Has(permanent) || failed == r.started {
				return o.value, r.fail(last, o.earning())
			}
		}
	}
}

func (o *outcome[T]) passOnPanic() {
	if o.panicked != nil {
		panic(o.panicked)
	}
	if !o.returned {
		runtime.Goexit()
	}
}

// earning takes slowness for a sign of overload.
func (o *outcome[T]) earning() earning {
	if o.index > 0 {
		return afterOverload
	}
	return firstTry
}

func (r *race[T]) start(f Func[T], outcomes chan<- outcome[T]) {
	ctx := r.shared
	if ctx == nil {
		own, cancel := context.WithCancel(r.caller)
		ctx, r.cancels = own, append(r.cancels, cancel)
	}
	go r.attempt(ctx, f, r.started, outcomes)
	r.started++
}

func (r *race[T]) cancelAttempts() {
	for _, cancel := range r.cancels {
		cancel()
	}
}

// mayHedge pays for one more attempt. There is none once a server has asked for no retry,
// or while the request being served is itself a retry.
func (r *race[T]) mayHedge() bool {
	return r.caller.Err() == nil && r.stop == nil && !callerRetrying(r.caller, r.Budget) && r.Budget.Withdraw()
}

// read takes in one attempt's failure.
func (r *race[T]) read(err error) *failure {
	f := new(failure)
	f.read(err)
	r.hint = max(r.hint, f.Hint)
	if f.Has(meaning.ServerStop) {
		r.stop = f
	}
	return f
}

// succeed ends the call with its winner.
func (r *race[T]) succeed(winner outcome[T]) {
	r.Budget.succeeded(winner.earning())
	handedOver := false
	defer func() {
		if !handedOver { // the observer has panicked
			r.discard(r.caller, winner.value)
		}
	}()
	r.observe(Event{Kind: EventSuccess, Attempt: r.started})
	handedOver = true
	if r.mayOutlive && outlives(winner.value) {
		r.cancels = slices.Delete(r.cancels, winner.index, winner.index+1)
	}
}

// fail ends the call with its last failure, and returns the caller's error.
func (r *race[T]) fail(f *failure, e earning) error {
	alive := r.caller.Err() == nil
	if r.stop != nil && alive && !f.Has(permanent) {
		f = r.stop // or a policy further out would retry
	}
	tellCaller(r.caller, signals.Facts{ServerStop: r.stop != nil})
	if r.Budget.adapts() && alive && f.Kind == meaning.Answer && showsHealth(f) {
		r.Budget.answered(e)
	}
	err := f.err
	if !f.Has(permanent) && f.Hint < r.hint {
		err = After(err, r.hint)
	}
	reason := cmp.Or(f.veto(), Kind(f.Kind).String())
	switch {
	case !alive:
		reason = whyGaveUp(r.caller.Err())
	case f.Retryable():
		reason = "retries_off" // a failure starts nothing
	}
	r.observe(Event{Kind: EventFailure, Attempt: r.started, Err: err, Reason: reason})
	return err
}

// reportHedge follows the start of an attempt, and names the one before.
func (r *race[T]) reportHedge() {
	if r.Logger != nil {
		r.Logger.LogAttrs(r.caller, slog.LevelInfo, "hedging", slog.String("name", r.Name), slog.Int("attempt", r.started-1), slog.Duration("after", r.After))
	}
	r.observe(Event{Kind: EventRetry, Attempt: r.started - 1, Err: slowAttempt{}})
}

func (r *race[T]) observe(e Event) {
	if r.Observer != nil {
		e.Name, e.MaxAttempts, e.Elapsed = r.Name, r.MaxAttempts, clock()-r.began
		r.Observer(r.caller, e)
	}
}

// slowAttempt is the error in a hedge's event, so that an observer written for
// retries finds one there.
type slowAttempt struct{}

func (slowAttempt) Error() string     { return "no answer yet" }
func (slowAttempt) ErrorType() string { return "slow_attempt" }

// attempt runs f and hands its outcome to the call, unless that has ended.
func (h *hedger[T]) attempt(ctx context.Context, f Func[T], index int, outcomes chan<- outcome[T]) {
	o := outcome[T]{index: index}
	defer func() {
		o.panicked = recover()
		h.logPanic(ctx, "hedged attempt panicked", o.panicked)
		select {
		case outcomes <- o:
		case <-ctx.Done():
			if o.returned && o.err == nil {
				h.discard(ctx, o.value)
			}
		}
	}()
	o.value, o.err = f(ctx)
	o.returned = true
}

// discard only logs a panic, because the call has ended and nobody could catch it.
func (h *hedger[T]) discard(ctx context.Context, v T) {
	if h.Discard != nil {
		defer func() { h.logPanic(ctx, "Discard panicked", recover()) }()
		h.Discard(v)
	}
}

func (h *hedger[T]) logPanic(ctx context.Context, msg string, value any) {
	if value != nil {
		cmp.Or(h.Logger, slog.Default()).ErrorContext(ctx, msg, "name", h.Name, "panic", logtext.Clean(fmt.Sprint(value)), "stack", string(debug.Stack()))
	}
}
