package retry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/logtext"
	"github.com/robustretry/retry/internal/serving"
	"github.com/robustretry/retry/internal/signals"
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
// Logger. Hedge itself panics if f is nil or h is invalid.
func Hedge[T any](f func(context.Context) (T, error), h Hedging[T]) func(context.Context) (T, error) {
	if f == nil {
		panic(errNilFunc)
	}
	mustPass(h.validate())
	h.MaxAttempts = cmp.Or(h.MaxAttempts, 2)
	h.Name = cmp.Or(h.Name, funcname.Of(funcname.Entry(f)))
	mayOutlive := stream.LifetimeOf(reflect.TypeFor[T]()) != stream.Data
	return func(ctx context.Context) (v T, err error) {
		if err := ctx.Err(); err != nil {
			return v, err
		}
		r := race[T]{Hedging: &h, mayOutlive: mayOutlive}
		if h.Observer != nil {
			r.began = clock()
		}
		v, err = r.run(ctx, f)
		return v, r.finish(ctx, err)
	}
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
	index    int  // of the attempt, from 0
	returned bool // false after a panic or runtime.Goexit
	panicked any
}

// A race is the state of one hedged call.
type race[T any] struct {
	*Hedging[T]
	mayOutlive bool          // a result may go on using its attempt's context
	began      time.Duration // by clock; zero without an Observer
	stop       error         // a failure whose server asked for no retry
	hedgeWon   bool
	started    int           // attempts
	hint       time.Duration // the longest that a failure has carried
}

// run starts attempts until it has the outcome that the caller is to get.
func (r *race[T]) run(caller context.Context, f Func[T]) (zero T, err error) {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	ticker := time.NewTicker(r.After)
	defer ticker.Stop()

	// Unbuffered, so that each outcome has one owner: the call or its attempt.
	outcomes := make(chan outcome[T])
	var cancels []context.CancelFunc // if each attempt needs a context of its own
	defer func() {
		for _, cancel := range cancels {
			cancel()
		}
	}()
	start := func() {
		own := ctx
		if r.mayOutlive {
			var cancel context.CancelFunc
			own, cancel = context.WithCancel(caller)
			cancels = append(cancels, cancel)
		}
		go r.attempt(own, f, r.started, outcomes)
	}
	start()
	r.started = 1
	for failed := 0; ; {
		select {
		case <-ctx.Done():
			return zero, ctx.Err()
		case <-ticker.C:
			if r.started == r.MaxAttempts {
				ticker.Stop()
			} else if ctx.Err() == nil && r.mayHedge(ctx) && r.Budget.Withdraw() {
				start()
				r.reportHedge(caller)
				r.started++
			}
		case o := <-outcomes:
			if o.panicked != nil {
				panic(o.panicked)
			}
			if !o.returned {
				runtime.Goexit()
			}
			failed++
			if o.err != nil {
				r.noteFailure(o.err)
			}
			if o.err == nil && r.mayOutlive && stream.Outlives(valueOf(o.value)) {
				cancels = slices.Delete(cancels, o.index, o.index+1)
			}
			if o.err == nil || IsPermanent(o.err) || failed == r.started {
				r.hedgeWon = o.index > 0
				return o.value, o.err
			}
		}
	}
}

func (r *race[T]) noteFailure(err error) {
	r.hint = max(r.hint, hintIn(err))
	if m := marksIn(err); saysStop(err, &m) {
		r.stop = err
	}
}

// mayHedge is false once a server has asked for no retry, and while the request being
// served is itself a retry.
func (r *race[T]) mayHedge(ctx context.Context) bool {
	return r.stop == nil && !signals.Rule(signals.Facts{CallerRetries: serving.From(ctx).CallerRetries(), BudgetFill: r.Budget.fill()}).CallerRetrying
}

// finish ends a call whose outcome is err, and returns the caller's error.
func (r *race[T]) finish(ctx context.Context, err error) error {
	if err == nil {
		if r.hedgeWon {
			r.Budget.Reward(context.DeadlineExceeded) // slowness is a sign of overload
		} else {
			r.Budget.Deposit()
		}
		r.observe(ctx, EventSuccess, nil)
		return nil
	}
	if r.stop != nil && ctx.Err() == nil && !IsPermanent(err) {
		err = r.stop // or a policy further out would retry
	}
	if r.stop != nil {
		passOnStop(ctx, r.stop)
	}

	// With no classifier to ask, only a status can show that a failure is an answer.
	if said := clienterr.Read(err); r.Budget.adapts() && (said.Status != 0 || said.GRPC.Code != 0) && ctx.Err() == nil && isAnswer(err) {
		r.Budget.answered(r.hedgeWon)
	}
	if !IsPermanent(err) && hintIn(err) < r.hint {
		err = After(err, r.hint)
	}
	r.observe(ctx, EventFailure, err)
	return err
}

func (r *race[T]) reportHedge(ctx context.Context) {
	if r.Logger != nil {
		r.Logger.LogAttrs(ctx, slog.LevelInfo, "hedging", slog.String("name", r.Name), slog.Int("attempt", r.started), slog.Duration("after", r.After))
	}
	r.observe(ctx, EventRetry, slowAttempt{})
}

func (r *race[T]) observe(ctx context.Context, kind EventKind, err error) {
	if r.Observer != nil {
		r.Observer(ctx, Event{Kind: kind, Name: r.Name, Attempt: r.started, Err: err, Elapsed: clock() - r.began})
	}
}

// slowAttempt is the error in a hedge's event, so that an observer written for
// retries finds one there.
type slowAttempt struct{}

func (slowAttempt) Error() string     { return "no answer yet" }
func (slowAttempt) ErrorType() string { return "slow_attempt" }

// attempt runs f and hands its outcome to the call, unless that has ended.
func (h *Hedging[T]) attempt(ctx context.Context, f Func[T], index int, outcomes chan<- outcome[T]) {
	o := outcome[T]{index: index}
	defer func() {
		o.panicked = recover()
		if o.panicked != nil {
			cmp.Or(h.Logger, slog.Default()).ErrorContext(ctx, "hedged attempt panicked", "name", h.Name, "panic", logtext.Clean(fmt.Sprint(o.panicked)), "stack", string(debug.Stack()))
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
