package retry

import (
	"context"
	"fmt"
	"slices"
	"time"

	keepable "github.com/robustretry/retry/internal/attempt"
	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
	"github.com/robustretry/retry/internal/serving"
	"github.com/robustretry/retry/internal/stream"
)

// loop takes the outcome of an attempt, and retries until an attempt succeeds or
// the policy says stop.
func loop[T any](ctx context.Context, r *retrier, c *call, f Func[T], v T, err error) (T, error) {
	for err != nil {
		reason := c.decide(ctx, r, &err)
		if reason == nil {
			c.report(ctx, r, EventRetry, err)
			reason = c.wait(ctx, r)
		}
		if reason != nil {
			return v, c.stop(ctx, r, reason, err)
		}
		v, err = attempt(c.advance(ctx, r), r, f)
	}
	return v, nil
}

// finish takes the outcome of a call's first attempt, and sees the call to its end.
func finish[T any](ctx context.Context, r *retrier, f Func[T], began time.Duration, v T, err error) (T, error) {
	c := call{Failure: Failure{Attempt: 1}, began: began}
	v, err = loop(ctx, r, &c, f, v, err)
	switch err {
	case nil:
		c.earn(r)
	case response.ErrAnswer:
		r.Budget.answered(c.paidFor != nil)
	default:
		return v, err
	}
	c.report(ctx, r, EventSuccess, nil)
	return v, nil
}

// run makes a call. Most calls succeed at once with nobody watching, so run makes
// the first attempt itself and spares them the loop's state.
func run[T any](ctx context.Context, r *retrier, f Func[T]) (v T, err error) {
	if err := ctx.Err(); err != nil {
		return v, err
	}
	var began time.Duration
	if r.timed() {
		began = clock()
	}
	if r.AttemptTimeout > 0 {
		v, err = attempt(ctx, r, f)
	} else {
		v, err = f(ctx)
	}
	if err != nil || r.Observer != nil {
		return finish(ctx, r, f, began, v, err)
	}
	r.Budget.Deposit()
	return v, nil
}

func runVoid(ctx context.Context, r *retrier, f func(context.Context) error) error {
	_, err := run(ctx, r, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
	return err
}

// attempt calls f once, within the AttemptTimeout if there is one.
func attempt[T any](ctx context.Context, r *retrier, f Func[T]) (T, error) {
	if r.AttemptTimeout == 0 {
		return f(ctx)
	}
	if r.result != stream.Data {
		return attemptToKeep(ctx, r, f)
	}
	timed, cancel := context.WithTimeout(ctx, r.AttemptTimeout)
	defer cancel()
	v, err := f(timed)
	if err != nil {
		err = nameTimeout(ctx, timed, err)
	}
	return v, err
}

// attemptToKeep is attempt for a result that may go on using its context.
func attemptToKeep[T any](ctx context.Context, r *retrier, f Func[T]) (T, error) {
	timed := keepable.New(ctx, r.AttemptTimeout, r.result == stream.Unknown)
	kept := false
	defer func() {
		if !kept {
			timed.Release()
		}
	}()
	v, err := f(timed)
	switch {
	case err != nil && timed.Err() != nil && ctx.Err() == nil && !errtree.Is(err, context.DeadlineExceeded) && (errtree.Is(err, context.Canceled) || clienterr.Read(err).GRPC.Code != 0):
		return v, &attemptTimeout{marker{err}}
	case err != nil:
		return v, nameTimeout(ctx, timed, err)
	case !outlives(r, v):
		return v, nil
	}
	kept = timed.Keep()
	if !kept {
		return v, tooLate(r.AttemptTimeout)
	}
	return v, nil
}

// tooLate is the error for a result that came after its context had ended, and so is
// dead. It is permanent because the call succeeded, and a retry would apply it again.
func tooLate(timeout time.Duration) error {
	return Permanent(fmt.Errorf("the result came after the AttemptTimeout of %v had ended its context: %w", timeout, context.DeadlineExceeded))
}

// outlives reports whether a result may go on using the context of its attempt.
func outlives[T any](r *retrier, v T) bool {
	if r.result == stream.Data {
		return false
	}
	return slices.ContainsFunc(valuesOf(v), stream.Outlives)
}

var epoch = time.Now()

// clock returns the time since epoch. It reads one clock where time.Now reads
// two, and its result takes less room on the stack of a waiting call.
func clock() time.Duration { return time.Since(epoch) }

// timed reports whether the policy ever asks how long a call has taken.
func (r *retrier) timed() bool { return r.MaxElapsed > 0 || r.ResetAfter > 0 || r.Observer != nil }

// Retries returns the number of retries that led to the attempt that ctx
// belongs to, those of enclosing calls included. It is 0 on a first try and
// outside any call. [Policy.ResetAfter] restarts the count, from 1.
func Retries(ctx context.Context) int {
	c, ok := ctx.Value(retriesKey{}).(*retryContext)
	if !ok {
		return 0
	}
	enclosing := Retries(c.Context)
	return enclosing + min(c.retries, Unlimited-enclosing)
}

type retriesKey struct{}

// A retryContext is the context of one retry. It is never changed or reused,
// because f may keep it. context.WithValue would cost two allocations a retry.
type retryContext struct {
	context.Context
	retries, remoteRetries int
}

func (c *retryContext) Value(key any) any {
	if key == (retriesKey{}) || key == (serving.CountKey{}) {
		return c
	}
	return c.Context.Value(key)
}
