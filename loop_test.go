package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func TestWaitsEqualThePythonDecorators(t *testing.T) {
	for _, c := range []struct {
		name string
		p    retry.Policy
		u    float64
		want []time.Duration
	}{
		{"defaults", retry.Policy{}, 0.5, []time.Duration{1000, 2000, 4000}},
		{"defaults, u near 1", retry.Policy{}, math.Nextafter(1, 0), []time.Duration{1200, 2400, 4800}},
		{"max_retries=4, base_delay=0.5", retry.Policy{MaxAttempts: 5, BaseDelay: 500 * ms}, 0, []time.Duration{400, 800, 1600, 3200}},
		{"max_retries=8", retry.Policy{MaxAttempts: 9}, 0.5, []time.Duration{1000, 2000, 4000, 8000, 10000, 10000, 10000, 10000}},
		{"max_retries=0", retry.Policy{MaxAttempts: 1}, 0.3, nil},
	} {
		bubble(t, c.name, func(t *testing.T) {
			c.p.Rand, c.p.Logger = fixed(c.u), silent
			var waits, want []time.Duration
			last := time.Now()
			_ = retry.DoVoid(t.Context(), c.p, func(ctx ctxT) error {
				if retry.Retries(ctx) > 0 {
					waits, last = append(waits, time.Since(last)), time.Now()
				}
				return errFlaky
			})
			for _, n := range c.want {
				want = append(want, n*ms)
			}
			equal(t, "waits", waits, want)
			equal(t, "wait after the last attempt", time.Since(last), 0)
		})
	}
}

// sliceError panics when it is compared with ==.
type sliceError []string

func (e sliceError) Error() string { return fmt.Sprint([]string(e)) }

func TestCallersContext(t *testing.T) {
	errCause := errors.New("shutting down")
	// cancelOn cancels the call, with cause, in the given attempt, which then returns last.
	cancelOn := func(t *testing.T, attempt int, p retry.Policy, cause, last error) (int, error) {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		return retry.Do(ctx, p, func(ctx ctxT) (int, error) {
			if n := retry.Retries(ctx) + 1; n < attempt {
				return n, errFlaky
			}
			cancel(cause)
			return attempt, last
		})
	}

	t.Run("a success is kept", func(t *testing.T) {
		v, err := cancelOn(t, 2, instant(), errCause, nil)
		equal(t, "value", v, 2)
		equal(t, "error", err, nil)
	})
	for _, bare := range []error{context.Canceled, errCause} {
		t.Run("its own error comes back from a first attempt", func(t *testing.T) {
			_, err := cancelOn(t, 1, instant(), errCause, bare)
			equal(t, "error", err, bare)
		})
		t.Run("its own error does not hide the failure before", func(t *testing.T) {
			p := instant()
			p.RetryIf = retry.Is(errFlaky)
			_, err := cancelOn(t, 3, p, errCause, bare)
			matches(t, err, context.Canceled, errCause)
			equal(t, "last failure", gaveUp(t, err).Err, errFlaky)
			equal(t, "attempts", gaveUp(t, err).Attempts, 3)
		})
	}
	t.Run("a cause that cannot be compared", func(t *testing.T) {
		cause := sliceError{"a"}
		_, err := cancelOn(t, 2, instant(), cause, cause)
		equal(t, "last failure", gaveUp(t, err).Err, errFlaky)
	})
	t.Run("a refused error outranks it", func(t *testing.T) {
		p := instant()
		p.RetryIf = retry.Is(errFlaky)
		refused := fmt.Errorf("query: %w", context.Canceled)
		_, err := cancelOn(t, 2, p, nil, refused)
		equal(t, "error", err, refused)
	})
	t.Run("it outranks the attempts and spends no budget", func(t *testing.T) {
		for _, attempt := range []int{2, 4} {
			p := instant()
			p.Budget = retry.NewBudget(0, 10)
			_, err := cancelOn(t, attempt, p, nil, errOther)
			equal(t, "reason", gaveUp(t, err).Reason, context.Canceled)
			equal(t, "last failure", gaveUp(t, err).Err, errOther)
			equal(t, "tokens", p.Budget.Available(), float64(11-attempt))
		}
	})
	t.Run("it stops a loop that never waits", func(t *testing.T) {
		p := instant()
		p.MaxAttempts = retry.Unlimited
		_, err := cancelOn(t, 100, p, nil, errFlaky)
		equal(t, "attempts", gaveUp(t, err).Attempts, 100)
	})
	bubble(t, "it ends a wait, and nothing is lost", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(100*ms, func() { cancel(errCause) })
		start := time.Now()
		v, err := retry.Do(ctx, retry.Policy{Logger: silent}, play(errFlaky).call)
		matches(t, err, context.Canceled, errCause, errFlaky)
		equal(t, "value", v, 1)
		equal(t, "time", time.Since(start), 100*ms)
	})
	bubble(t, "a wait that would reach its deadline is not begun", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), second)
		defer cancel()
		start := time.Now()
		_, err := retry.Do(ctx, retry.Policy{BaseDelay: 10 * second, Logger: silent}, fail)
		matches(t, err, retry.ErrDeadline, context.DeadlineExceeded, errFlaky)
		equal(t, "time", time.Since(start), 0)
	})
	bubble(t, "a deadline that is due this instant still counts", func(t *testing.T) {
		s := play(errFlaky)
		_, err := retry.Do(dueNow{t.Context()}, instant(), s.call)
		matches(t, err, retry.ErrDeadline)
		equal(t, "calls", s.calls, 1)
	})
}

// dueNow is a context whose deadline has come but whose timer has yet to fire.
type dueNow struct{ context.Context }

func (dueNow) Deadline() (time.Time, bool) { return time.Now(), true }

func TestAttemptTimeout(t *testing.T) {
	bubble(t, "is retried, and each context is released", func(t *testing.T) {
		p := instant()
		p.AttemptTimeout, p.RetryIf = second, retry.IsTransient
		var ctxs []ctxT
		start := time.Now()
		_, err := retry.Wrap(func(ctx ctxT) (int, error) {
			if ctxs = append(ctxs, ctx); len(ctxs) < 3 {
				return 0, sleep(ctx, minute)
			}
			return 0, nil
		}, p)(t.Context())
		equal(t, "error", err, nil)
		equal(t, "time", time.Since(start), 2*second)
		equal(t, "the last attempt's context", ctxs[2].Err(), context.Canceled)
	})
	t.Run("is released after a panic", func(t *testing.T) {
		var kept ctxT
		panicOf(func() {
			_ = retry.DoVoid(t.Context(), retry.Policy{AttemptTimeout: minute}, func(ctx ctxT) error { kept = ctx; panic("boom") })
		})
		equal(t, "context", kept.Err(), context.Canceled)
	})
	t.Run("without it a result may go on using its context", func(t *testing.T) {
		kept, _ := retry.Do(t.Context(), instant(), func(ctx ctxT) (ctxT, error) {
			if retry.Retries(ctx) == 0 {
				return nil, errFlaky
			}
			return ctx, nil
		})
		equal(t, "context", kept.Err(), nil)
	})
}

func TestMaxElapsedCountsTheFirstAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{MaxElapsed: 5 * second, Jitter: retry.NoJitter, Logger: silent}
		start := time.Now()
		_, err := retry.Wrap(func(ctxT) (int, error) { time.Sleep(2 * second); return 0, errFlaky }, p)(t.Context())
		matches(t, err, retry.ErrElapsed)
		equal(t, "time", time.Since(start), 5*second)
	})
}

func TestResetAfterStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{MaxAttempts: 3, MaxElapsed: minute, ResetAfter: 2 * second, Jitter: retry.NoJitter, Logger: silent}
		events := record(&p)
		lives := []time.Duration{0, 0, time.Hour, 0, 0} // a wait of ResetAfter is no long attempt
		err := retry.DoVoid(t.Context(), p, func(ctxT) error {
			time.Sleep(lives[0])
			lives = lives[1:]
			return errFlaky
		})
		var delays []time.Duration
		for _, e := range *events {
			delays = append(delays, e.Delay)
		}
		equal(t, "delays", delays, []time.Duration{second, 2 * second, second, 2 * second, 0})
		equal(t, "whole time", (*events)[4].Elapsed, time.Hour+6*second)
		matches(t, err, retry.ErrAttempts)
	})
}

// heap returns the bytes that are in use.
func heap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMemoryIsFlat(t *testing.T) {
	p := instant()
	p.MaxAttempts = 1_000_000
	before, growth := heap(), int64(0)
	err := retry.DoVoid(t.Context(), p, func(ctx ctxT) error {
		if retry.Retries(ctx) == p.MaxAttempts-1 {
			growth = heap() - before
		}
		return errFlaky
	})
	equal(t, "attempts", gaveUp(t, err).Attempts, 1_000_000)
	if growth > 1<<20 || len(err.Error()) > 200 {
		t.Errorf("the heap grew by %d bytes and the message has %d", growth, len(err.Error()))
	}
}

func TestACallUsesOneTimerAndNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		extra := func(attempts int) float64 { // the allocations that waiting adds
			p := instant()
			p.MaxAttempts = attempts
			quick := retry.Wrap(fail, p)
			p.Backoff = nil
			slow := retry.Wrap(fail, p)
			return testing.AllocsPerRun(10, func() { _, _ = slow(ctx) }) - testing.AllocsPerRun(10, func() { _, _ = quick(ctx) })
		}
		if one, many := extra(2), extra(20); one == 0 || many != one {
			t.Errorf("1 wait adds %v allocations and 19 add %v, want one timer's for both", one, many)
		}

		before := runtime.NumGoroutine()
		_ = retry.DoVoid(ctx, retry.Policy{Logger: silent, AttemptTimeout: second}, func(ctxT) error {
			if n := runtime.NumGoroutine(); n > before {
				t.Errorf("%d goroutines, up from %d", n, before)
			}
			return errFlaky
		})
	})
}

func TestRetriesAddsUpEnclosingCalls(t *testing.T) {
	type key struct{}
	p := instant()
	p.MaxAttempts, p.AttemptTimeout = 3, minute
	var kept []ctxT
	inner := retry.WrapVoid(func(ctx ctxT) error { kept = append(kept, ctx); return errFlaky }, p)
	_ = retry.DoVoid(context.WithValue(t.Context(), key{}, "value"), p, inner)

	var counts []int // read afterwards: a context that f keeps must not change
	for _, ctx := range kept {
		counts = append(counts, retry.Retries(ctx))
		equal(t, "the caller's value", ctx.Value(key{}), "value")
	}
	equal(t, "Retries", counts, []int{0, 1, 2, 1, 2, 3, 2, 3, 4})
}

func TestKeptContextsNeverChange(t *testing.T) {
	p := instant()
	p.MaxAttempts = 20
	var kept []ctxT
	_ = retry.DoVoid(t.Context(), p, func(ctx ctxT) error { kept = append(kept, ctx); return errFlaky })
	for i, ctx := range kept {
		equal(t, "Retries", retry.Retries(ctx), i)
	}
}

func TestASlowObserverMakesNoRetryLate(t *testing.T) {
	for reason, limit := range map[error]time.Duration{retry.ErrElapsed: 100 * ms, retry.ErrDeadline: 0} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 505*ms)
			defer cancel()
			p := retry.Policy{BaseDelay: 10 * ms, MaxElapsed: limit, Logger: silent}
			p.Observer = func(_ ctxT, e retry.Event) {
				if e.Kind == retry.EventRetry {
					time.Sleep(500 * ms)
				}
			}
			s, start := play(errFlaky), time.Now()
			_, err := retry.Do(ctx, p, s.call)
			equal(t, "reason", gaveUp(t, err).Reason, reason)
			equal(t, "calls", s.calls, 1)
			equal(t, "time", time.Since(start), 500*ms)
		})
	}
}
