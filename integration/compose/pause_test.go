package compose_test

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

func pausing(limiter *rate.Limiter, next Quote) Quote {
	hintIn := retry.Recommended().RetryAfter
	var resumeAt atomic.Pointer[time.Time]
	resumeAt.Store(new(time.Time))
	return func(ctx context.Context) (int, error) {
		for paused := true; paused; paused = time.Now().Before(*resumeAt.Load()) {
			select {
			case <-time.After(time.Until(*resumeAt.Load())):
			case <-ctx.Done():
				return 0, ctx.Err()
			}
			if err := limiter.Wait(ctx); err != nil {
				return 0, retry.Permanent(err)
			}
		}
		v, err := next(ctx)
		if hint := hintIn(err); hint > 0 {
			resumeAt.Store(new(time.Now().Add(min(hint, time.Minute))))
		}
		return v, err
	}
}

func TestOneHintPausesEveryCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var arrivals []time.Duration
		start, p := time.Now(), retry.Recommended()
		p.Logger = kit.Silent
		quote := retry.Wrap(pausing(rate.NewLimiter(10, 1), func(context.Context) (int, error) {
			mu.Lock()
			defer mu.Unlock()
			if arrivals = append(arrivals, time.Since(start)); len(arrivals) == 1 {
				return 0, retry.After(syscall.ECONNRESET, 5*time.Second)
			}
			return 1, nil
		}), p)
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { kit.Must(quote(t.Context())) })
		}
		wg.Wait()
		kit.Want(t, "requests", len(arrivals), 21)
		kit.Want(t, "the next request waited for the hint", arrivals[1] >= 5*time.Second, true)
		kit.Want(t, "the rest came at the limiter's rate", arrivals[20]-arrivals[1] > 1800*time.Millisecond, true)
	})
}
