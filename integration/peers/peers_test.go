package peers_test

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	"github.com/cenkalti/backoff/v7"
	"github.com/eapache/go-resiliency/deadline"
	"github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

// errFlaky is what a connection gives when it is reset.
var errFlaky error = &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}

// An operation is one function in each shape that some library wants, so that
// none pays for an adapter.
type operation struct {
	behaviour behaviour
	err       error
	calls     int // of everyFourth; the others share no state
}

type behaviour int

const (
	succeeds behaviour = iota
	everyFourth
	fails
)

//go:noinline
func (o *operation) run() error {
	switch o.behaviour {
	case succeeds:
		return nil
	case everyFourth:
		if o.calls++; o.calls%4 == 0 {
			return nil
		}
	}
	return o.err
}

func (o *operation) value() (int, error)                  { return 1, o.run() }
func (o *operation) withCtx(context.Context) (int, error) { return 1, o.run() }
func (o *operation) numbered(context.Context, int) error  { return o.run() }

// A setup is what a contestant is built for: four attempts, one wait between
// each, and a context that can be cancelled.
type setup struct {
	ctx     context.Context
	op      *operation
	wait    time.Duration
	budget  bool
	timeout time.Duration // of each attempt
}

// A contestant builds all that it can beforehand. It returns a function that
// makes n calls directly, and returns the last error.
type contestant struct {
	name      string
	hasBudget bool
	build     func(setup) func(n int) error
}

var contestants = []contestant{
	{"retry", true, func(s setup) func(int) error {
		p := retry.Policy{Backoff: func(int) time.Duration { return s.wait }, Jitter: retry.NoJitter, Logger: kit.Silent, AttemptTimeout: s.timeout}
		if s.wait > 0 {
			p.RetryIf, p.RetryAfter = retry.IsRetryable, retry.Recommended().RetryAfter
		}
		if s.budget {
			p.Budget = retry.NewAdaptiveBudget(100)
		}
		f := retry.Wrap(s.op.withCtx, p)
		return func(n int) (err error) {
			for range n {
				_, err = f(s.ctx)
			}
			return err
		}
	}},
	{"hand", false, func(s setup) func(int) error {
		f := s.op.withCtx
		return func(n int) (err error) {
			for range n {
				_, err = byHand(s.ctx, s.wait, f)
			}
			return err
		}
	}},
	{"cenkalti", false, func(s setup) func(int) error {
		f := s.op.value
		opts := []backoff.RetryOption{backoff.WithBackOff(backoff.NewConstantBackOff(s.wait)), backoff.WithMaxTries(4), backoff.WithMaxElapsedTime(0)}
		return func(n int) (err error) {
			for range n {
				_, err = backoff.Retry(s.ctx, f, opts...)
			}
			return err
		}
	}},
	{"avast", true, func(s setup) func(int) error {
		opts := []avast.Option{avast.Context(s.ctx), avast.Attempts(4), avast.Delay(s.wait), avast.DelayType(avast.FixedDelay), avast.LastErrorOnly(true)}
		if s.budget {
			opts = append(opts, avast.WithFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{}))
		}
		r, f := avast.NewWithData[int](opts...), s.op.value
		return func(n int) (err error) {
			for range n {
				_, err = r.Do(f)
			}
			return err
		}
	}},
	{"sethvargo", false, func(s setup) func(int) error {
		s.op.err = sethvargo.RetryableError(s.op.err)
		f, b := s.op.withCtx, func(attempt uint64) (time.Duration, bool) { return s.wait, attempt >= 3 }
		return func(n int) (err error) {
			for range n {
				_, err = sethvargo.DoValue(s.ctx, b, f)
			}
			return err
		}
	}},
	{"eapache", false, func(s setup) func(int) error {
		r, f := retrier.New(retrier.ConstantBackoff(3, s.wait), nil), s.op.numbered
		return func(n int) (err error) {
			for range n {
				err = r.RunFn(s.ctx, f)
			}
			return err
		}
	}},
	// eapache alone calls the function even if the context is done. This is what
	// it costs with the check that the others make.
	{"eapache+check", false, func(s setup) func(int) error {
		r, f := retrier.New(retrier.ConstantBackoff(3, s.wait), nil), s.op.numbered
		return func(n int) (err error) {
			for range n {
				if err = s.ctx.Err(); err == nil {
					err = r.RunFn(s.ctx, f)
				}
			}
			return err
		}
	}},
	{"failsafe", true, func(s setup) func(int) error {
		b := retrypolicy.NewBuilder[int]().WithMaxAttempts(4).WithDelay(s.wait).ReturnLastFailure()
		if s.budget {
			b = b.WithBudget(budget.New())
		}
		policies := []failsafe.Policy[int]{b.Build()}
		if s.timeout > 0 {
			policies = append(policies, timeout.New[int](s.timeout))
		}
		e, f := failsafe.With(policies...).WithContext(s.ctx), s.op.value
		return func(n int) (err error) {
			for range n {
				_, err = e.Get(f)
			}
			return err
		}
	}},
}

//go:noinline
func byHand(ctx context.Context, wait time.Duration, f func(context.Context) (int, error)) (v int, err error) {
	for attempt := 1; ; attempt++ {
		if err := ctx.Err(); err != nil {
			return v, err
		}
		if v, err = f(ctx); err == nil || attempt == 4 {
			return v, err
		}
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
	}
}

// The benchmarks are fair only if every contestant does the same work.
func TestContestantsMakeTheSameAttempts(t *testing.T) {
	for _, c := range contestants {
		op := &operation{everyFourth, errFlaky, 0}
		calls := c.build(setup{ctx: t.Context(), op: op})
		kit.Want(t, c.name+"'s error after three retries", calls(2), nil)
		kit.Want(t, c.name+"'s attempts in two calls", op.calls, 8)

		op.behaviour = fails
		kit.Want(t, c.name+" gave up", errors.Is(calls(1), errFlaky), true)
	}
}

func race(b *testing.B, behaviour behaviour, wait time.Duration) {
	for _, c := range contestants {
		b.Run("impl="+c.name, func(b *testing.B) {
			calls := c.build(setup{ctx: b.Context(), op: &operation{behaviour, errFlaky, 0}, wait: wait})
			b.ReportAllocs()
			b.ResetTimer()
			_ = calls(b.N)
		})
	}
}

func BenchmarkPeersFirstTry(b *testing.B)     { race(b, succeeds, 0) }
func BenchmarkPeersThreeRetries(b *testing.B) { race(b, everyFourth, 0) }
func BenchmarkPeersGiveUp(b *testing.B)       { race(b, fails, 0) }

// The shortest real timer has always fired by the time that it is waited for, so this
// measures the work around a wait.
func BenchmarkPeersThreeWaits(b *testing.B) { race(b, everyFourth, time.Nanosecond) }

// Of the peers, failsafe-go has a timeout for each attempt, and go-resiliency has one
// to compose.
func BenchmarkPeersAttemptTimeout(b *testing.B) {
	for _, c := range contestants {
		if c.name == "retry" || c.name == "failsafe" {
			b.Run("impl="+c.name, func(b *testing.B) {
				calls := c.build(setup{ctx: b.Context(), op: &operation{}, timeout: time.Minute})
				b.ReportAllocs()
				b.ResetTimer()
				_ = calls(b.N)
			})
		}
	}
	b.Run("impl=eapache", func(b *testing.B) {
		b.ReportAllocs()
		r, limit, op := retrier.New(retrier.ConstantBackoff(3, 0), nil), deadline.New(time.Minute), new(operation)
		work := func(<-chan struct{}) error { return op.run() }
		attempt := func(context.Context, int) error { return limit.Run(work) }
		for ctx := b.Context(); b.Loop(); {
			_ = r.RunFn(ctx, attempt)
		}
	})
}

// Successes on every core, against one budget. Only some libraries have one.
func BenchmarkPeersSharedBudget(b *testing.B) {
	for _, c := range contestants {
		if !c.hasBudget {
			continue
		}
		b.Run("impl="+c.name, func(b *testing.B) {
			calls, cores := c.build(setup{ctx: b.Context(), op: &operation{}, budget: true}), runtime.GOMAXPROCS(0)
			b.ReportAllocs()
			b.ResetTimer()
			var wg sync.WaitGroup
			for range cores {
				wg.Go(func() { _ = calls(b.N / cores) })
			}
			wg.Wait()
		})
	}
}
