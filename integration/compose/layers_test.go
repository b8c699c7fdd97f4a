package compose_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-kit/kit/endpoint"
	"github.com/sony/gobreaker/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

type (
	Quote func(context.Context) (int, error)
	Layer func(Quote) Quote
)

func breaker(cb *gobreaker.CircuitBreaker[int]) Layer {
	return func(next Quote) Quote {
		return func(ctx context.Context) (int, error) {
			v, err := cb.Execute(func() (int, error) { return next(ctx) })
			if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
				err = retry.Permanent(err)
			}
			return v, err
		}
	}
}

func limiter(l *rate.Limiter) Layer {
	return func(next Quote) Quote {
		return func(ctx context.Context) (int, error) {
			if err := l.Wait(ctx); err != nil {
				return 0, retry.Permanent(err)
			}
			return next(ctx)
		}
	}
}

func fallback(value int) Layer {
	return func(next Quote) Quote {
		return func(ctx context.Context) (int, error) {
			v, err := next(ctx)
			if err != nil && ctx.Err() == nil {
				return value, nil
			}
			return v, err
		}
	}
}

func hedge(next Quote) Quote {
	return retry.Hedge(next, retry.Hedging[int]{After: 50 * time.Millisecond, Budget: retry.NewBudget(0.05, 20)})
}

func shared(next Quote) Quote {
	var group singleflight.Group
	return func(ctx context.Context) (int, error) {
		flight := group.DoChan("quote", func() (any, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
			defer cancel()
			return next(ctx)
		})
		select {
		case r := <-flight:
			return r.Val.(int), r.Err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// A backend answers 42, once it has failed the given number of times.
type backend struct {
	failures int64
	calls    atomic.Int64
}

func (b *backend) quote(context.Context) (int, error) {
	if b.calls.Add(1) <= b.failures {
		return 0, syscall.ECONNRESET
	}
	return 42, nil
}

func tripsAfter(failures uint32) *gobreaker.CircuitBreaker[int] {
	return gobreaker.NewCircuitBreaker[int](gobreaker.Settings{
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failures },
	})
}

func TestTheRecommendedOrderOfLayers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, cb := &backend{failures: 8}, tripsAfter(2)
		policy := retry.Policy{Name: "quote", RetryIf: retry.IsTransient, Logger: kit.Silent}

		quote := retry.Chain(
			fallback(-1),
			breaker(cb),
			limiter(rate.NewLimiter(100, 10)),
			retry.Middleware[Quote](policy),
			hedge,
		)(b.quote)

		for _, attempts := range []int64{4, 8, 8} { // the third call finds the breaker open
			v, err := quote(t.Context())
			kit.Want(t, "value", v, -1)
			kit.Want(t, "error", err, nil)
			kit.Want(t, "attempts", b.calls.Load(), attempts)
		}
		time.Sleep(2 * time.Minute)
		v, _ := quote(t.Context())
		kit.Want(t, "value once the breaker closes", v, 42)
	})
}

func TestRefusalsAreRetriedUnlessMarkedPermanent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, cb, drained := &backend{failures: 1}, tripsAfter(1), rate.NewLimiter(rate.Every(time.Hour), 1)
		_, _ = breaker(cb)(b.quote)(t.Context())
		drained.Allow()

		for name, c := range map[string]struct {
			refuse   Quote
			attempts int
		}{
			"a bare breaker": {func(ctx context.Context) (int, error) {
				return cb.Execute(func() (int, error) { return b.quote(ctx) })
			}, 4},
			"a bare limiter":    {func(ctx context.Context) (int, error) { return 0, drained.Wait(ctx) }, 4},
			"our breaker layer": {breaker(cb)(b.quote), 1},
			"our limiter layer": {limiter(drained)(b.quote), 1},
		} {
			var last retry.Event
			p := retry.Policy{Logger: kit.Silent, AttemptTimeout: time.Second, Observer: func(_ context.Context, e retry.Event) { last = e }}
			_, _ = retry.Do(t.Context(), p, c.refuse)
			kit.Want(t, "attempts through "+name, last.Attempt, c.attempts)
		}
		kit.Want(t, "calls that reached the backend", b.calls.Load(), 1)
	})
}

func TestASemaphoreInsideTheRetryIsFreeDuringWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := semaphore.NewWeighted(1)
		bulkhead := func(next Quote) Quote {
			return func(ctx context.Context) (int, error) {
				if err := slots.Acquire(ctx, 1); err != nil {
					return 0, err
				}
				defer slots.Release(1)
				return next(ctx)
			}
		}
		b := &backend{failures: 10}
		quote := retry.Chain(retry.Middleware[Quote](retry.Policy{Jitter: retry.NoJitter, Logger: kit.Silent}), bulkhead)(b.quote)

		start := time.Now()
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				v, _ := quote(t.Context())
				kit.Want(t, "value", v, 42)
			})
		}
		wg.Wait()
		kit.Want(t, "time for ten waits of 1s", time.Since(start), time.Second)
	})
}

func TestASingleFlightFollowerAndItsLeadersDeadline(t *testing.T) {
	var group singleflight.Group
	naive := func(next Quote) Quote {
		return func(ctx context.Context) (int, error) {
			v, err, _ := group.Do("quote", func() (any, error) { return next(ctx) })
			return v.(int), err
		}
	}
	for _, c := range []struct {
		layer Layer
		want  error
	}{{naive, retry.ErrDeadline}, {shared, nil}} {
		synctest.Test(t, func(t *testing.T) {
			b := &backend{failures: 2}
			quote := retry.Chain(c.layer, retry.Middleware[Quote](retry.Policy{Logger: kit.Silent}))(b.quote)
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
				defer cancel()
				if _, err := quote(ctx); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("the leader got %v, want its deadline", err)
				}
			}()
			synctest.Wait()
			if _, err := quote(t.Context()); !errors.Is(err, c.want) {
				t.Errorf("the follower, which has no deadline, got %v, want %v", err, c.want)
			}
		})
	}
}

func TestAGoKitEndpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &backend{failures: 2}
		retries := retry.Middleware1[endpoint.Endpoint](retry.Policy{Name: "quote", Logger: kit.Silent})
		// Each library's Chain takes the other's layers.
		e := retry.Chain(endpoint.Chain(retries))(func(ctx context.Context, request any) (any, error) {
			v, err := b.quote(ctx)
			return v + request.(int), err
		})
		response, err := e(t.Context(), 1)
		kit.Want(t, "error", err, nil)
		kit.Want(t, "response", response, 43)
	})
}
