package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/health"
	"github.com/robustretry/retry/internal/hook"
	"github.com/robustretry/retry/internal/meaning"
	"github.com/robustretry/retry/internal/replay"
)

// Failover returns one function that calls the first of fs that is well. The functions do
// the same job, in order of preference: two regions, three mirrors, two providers. The
// result remembers which are well, and is safe for concurrent use.
//
// After a failure that RetryIf accepts, a call moves at once to the first function that it
// has not tried and that is not resting. If there is none it waits as any retry does, and
// takes the one whose rest ends first. It also moves on, and never back, after an unknown
// host, a bad certificate, or the giving up of a policy or a client further in. An answer,
// an unknown error, [Permanent] and a server's stop end the call.
//
// A function rests after three failures in a row, for a backoff of its own that grows to
// MaxDelay. A hint rests it at once, for up to MaxRetryAfter, and binds no other function.
// When the rest is over one call tries it, and a success or an answer restores it. A first
// attempt is never held back, even if all are resting.
//
// MaxAttempts counts the attempts of all the functions. Each retry costs a token, except
// the move after such a trial. Logs and events name the function. Where names would be
// the same, or p has a Name, they end in its place among fs, as in "store.Get#2".
//
// Failover panics if there is no function, if one is nil, or if p is invalid. It also panics if
// p has a Pacer, since each function has a quota of its own: wrap each with its own pacer.
//
// A server's stop, and a write that may have been applied, count toward a function's three
// failures. An unknown error leaves its count as it was.
func Failover[T any](p Policy, fs ...func(context.Context) (T, error)) func(context.Context) (T, error) {
	r, set := bindFailover(p, fs)
	var adapted []func(context.Context, struct{}) (T, error)
	for _, f := range fs {
		adapted = append(adapted, func(ctx context.Context, _ struct{}) (T, error) { return f(ctx) })
	}
	call := failover(r, set, adapted)
	return func(ctx context.Context) (T, error) { return call(ctx, struct{}{}) }
}

// Failover1 is [Failover] for functions of one argument, which it treats as [Wrap1] does.
func Failover1[A, T any](p Policy, fs ...func(context.Context, A) (T, error)) func(context.Context, A) (T, error) {
	r, set := bindFailover(p, fs)
	return failover(r, set, slices.Clone(fs))
}

func bindFailover[F any](p Policy, fs []F) (*retrier, *standbys) {
	if len(fs) == 0 {
		panic(errors.New("retry: Failover: there is no function"))
	}
	if p.Pacer != nil {
		panic(errors.New("retry: Failover: the policy has a Pacer, which serves one quota; wrap each function with a pacer of its own"))
	}
	var names []string
	for i, f := range fs {
		if funcname.Entry(f) == 0 {
			panic(fmt.Errorf("retry: Failover: function %d is nil", i+1))
		}
		names = append(names, cmp.Or(p.Name, funcname.Of(funcname.Entry(f))))
	}
	r := mustBind(fs[0], p)
	set := &standbys{Set: health.NewSet(len(fs), p.baseDelay(), p.maxDelay(), p.maxRetryAfter()), names: names}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		for i := range names {
			names[i] += "#" + strconv.Itoa(i+1)
		}
	}
	return r, set
}

// standbys is what the calls of one Failover share.
type standbys struct {
	*health.Set
	names []string
}

//go:noinline
func failover[A, T any](r *retrier, set *standbys, fs []func(context.Context, A) (T, error)) func(context.Context, A) (T, error) {
	first, shortcut := fs[0], r.takesShortcut()
	return func(ctx context.Context, a A) (v T, err error) {
		if err := ctx.Err(); err != nil {
			return v, err
		}
		if hook.In(ctx) {
			return routeTested(ctx, r, set, fs, a)
		}
		if shortcut && set.FirstIsWell() {
			v, err = first(ctx, a)
			if err == nil {
				r.Budget.Deposit()
				return v, nil
			}
		}
		return runRoute(ctx, r, set, fs, a, v, err)
	}
}

// runRoute makes a call of a Failover. If the first function has failed in the shortcut,
// v and err are its outcome.
func runRoute[A, T any](ctx context.Context, r *retrier, set *standbys, fs []func(context.Context, A) (T, error), a A, v T, err error) (T, error) {
	var c Call
	r.begin(ctx, &c)
	way, g := route{standbys: set}, guard[A]{given: a}
	defer way.abandon()
	if r.arguments == replay.Marking {
		g.mark()
	}
	if err == nil {
		way.next = set.Start(clock())
	} else {
		c.state = attempting
	}
	c.Name = set.names[way.next.Index]
	return loopWith(&c, &g, &way, func(ctx context.Context, a A) (T, error) {
		c.Name = set.names[way.next.Index]
		return fs[way.next.Index](ctx, a)
	}, v, err)
}

// A route is the way that one call takes through the functions.
type route struct {
	*standbys
	next    health.Turn    // of the attempt under way, or of the coming one
	visits  []health.Visit // for each function; nil until one has failed
	passing error          // the latest failure that may pass
}

// done is Call.done, but it first notes the function's health and picks the next one.
func (w *route) done(c *Call, err error, unsafe func() *Refusal) (again bool, _ error) {
	if err == nil {
		w.Restore(w.take())
		return c.done(nil, nil)
	}
	var f failure
	c.diagnose(&f, err)
	w.steer(c, &f)
	return c.fail(&f, unsafe)
}

// steer tells the policy how the next attempt differs from a plain retry.
func (w *route) steer(c *Call, f *failure) {
	turn, now := w.take(), clock()
	accepted := c.p.rejects(f, &situation{retryIf: c.RetryIf}) == nil
	hopeless := isHopelessHere(f)
	switch {
	case errors.Is(c.ctx.Err(), context.Canceled):
		w.Abandon(turn, now)
	case f.Kind == meaning.Answer && !accepted:
		w.Restore(turn)
	case accepted || hopeless || f.Kind.Retried() || f.Has(meaning.ServerStop):
		w.Fail(turn, c.p.hint(f), now)
	default:
		w.Abandon(turn, now)
	}

	f.course = refused
	if !accepted && !hopeless {
		return
	}
	if w.visits == nil {
		w.visits = make([]health.Visit, len(w.names))
	}
	w.visits[turn.Index] = health.Tried
	if hopeless {
		w.visits[turn.Index] = health.Barred
	}
	next, ok := w.Next(w.visits, now)
	w.keepHope(f, ok && c.p.maxAttempts() > 1)
	if !ok {
		return
	}
	w.next, f.Hint = next, next.Hint
	switch {
	case !next.Fresh:
		f.course = afterWait
	case turn.Trial:
		f.course = atOnceAndFree
	default:
		f.course = atOnce
	}
}

// keepHope keeps one function's unknown host from speaking for the whole call, or a
// persistent policy further out would end while another function may yet recover. others
// says that the call has a function left to try.
func (w *route) keepHope(f *failure, others bool) {
	switch {
	case f.Kind.Retried():
		w.passing = f.err
	case !f.Has(meaning.NotApplied):
	case others:
		f.err = Retryable(f.err)
	case w.passing != nil:
		f.err = errors.Join(f.err, w.passing)
	}
}

// isHopelessHere reports whether f rules out its function, but not the others.
func isHopelessHere(f *failure) bool {
	const spent = meaning.Exhausted | meaning.ClientRetried
	if f.Has(meaning.Vetoes&^spent) || f.Kind == meaning.Answer {
		return false
	}
	return f.Has(spent) || f.Kind == meaning.Unknown && f.Has(meaning.NotApplied)
}

// take returns the turn whose outcome has come.
func (w *route) take() health.Turn {
	turn := w.next
	w.next.Trial = false
	return turn
}

// abandon leaves a trial that this call never finished to another.
func (w *route) abandon() {
	if w.next.Trial {
		w.Abandon(w.take(), clock())
	}
}
