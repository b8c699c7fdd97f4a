package retry

import "context"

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
// because f may keep it. Unlike context.WithValue it does not box the count.
type retryContext struct {
	context.Context
	retries int
}

func (c *retryContext) Value(key any) any {
	if key == (retriesKey{}) {
		return c
	}
	return c.Context.Value(key)
}
