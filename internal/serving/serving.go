// Package serving is the context of a request that a server is serving. It is here
// so that retryhttp can make one in a single allocation, where retry.Serving takes two.
package serving

import (
	"context"
	"sync/atomic"
)

// A Context carries the two signals of one request, until its response begins.
type Context struct {
	context.Context
	Retries int // what the request said

	state atomic.Uint32
}

const (
	gaveUp = 1 << iota
	responded
)

// CountKey finds the nearest context that has a count of remote retries: a Context,
// or that of a retry.
type CountKey struct{}

type key struct{}

// Value returns c for this package's keys.
func (c *Context) Value(k any) any {
	if k == (key{}) || k == (CountKey{}) {
		return c
	}
	return c.Context.Value(k)
}

// From returns the request that ctx belongs to, or nil.
func From(ctx context.Context) *Context {
	c, _ := ctx.Value(key{}).(*Context)
	return c
}

// CallerRetries returns the request's count, or 0 if c is nil or has responded.
func (c *Context) CallerRetries() int {
	if c == nil || c.state.Load()&responded != 0 {
		return 0
	}
	return max(c.Retries, 0)
}

// GiveUp records that retries were spent, unless c is nil or has responded.
func (c *Context) GiveUp() {
	if c != nil {
		c.state.CompareAndSwap(0, gaveUp)
	}
}

// Respond ends the signals, and reports whether retries were spent before that.
func (c *Context) Respond() bool { return c.state.Or(responded)&gaveUp != 0 }
