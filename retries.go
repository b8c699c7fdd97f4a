package retry

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry/internal/serving"
)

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

// A retryContext is the context of one retry. It is never reused, because f may keep it.
// context.WithValue would cost two allocations a retry.
type retryContext struct {
	context.Context
	retries       int
	remoteRetries int32

	// An attempt that has got somewhere, or has lasted for ResetAfter, counts as a first one.
	progressed atomic.Bool
	resetAt    time.Duration // by clock, or zero
}

func (c *retryContext) Value(key any) any {
	if key == (retriesKey{}) || key == (serving.CountKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// remoteCount returns the retries of remote failures that a request should own up to.
func (c *retryContext) remoteCount() int {
	if c.progressed.Load() || c.resetAt != 0 && clock() >= c.resetAt {
		return 0
	}
	return int(c.remoteRetries)
}
