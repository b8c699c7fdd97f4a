// Package attempt has the context of an attempt whose result may outlive it.
package attempt

import (
	"context"
	"sync/atomic"
	"time"
)

// A Context ends after a timeout, as one from context.WithTimeout does, but its timer can
// be stopped.
type Context struct {
	parent context.Context
	inner  context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer

	deadline time.Time // zero if it is not to be announced
	kept     atomic.Bool
}

// errTimeout is the cause of inner when the timer has ended it.
type timeoutError struct{ error }

var errTimeout error = &timeoutError{context.DeadlineExceeded}

// New returns a context that ends after timeout, or has no timer if that is zero. With
// announce its Deadline method says so. That has a price: gRPC sends a deadline to the
// server, and some drivers set it on the connection, and Keep cannot take those back.
func New(parent context.Context, timeout time.Duration, announce bool) *Context {
	c := &Context{parent: parent}
	c.inner, c.cancel = context.WithCancelCause(parent)
	if timeout > 0 {
		if announce {
			c.deadline = time.Now().Add(timeout)
		}
		c.timer = time.AfterFunc(timeout, func() { c.cancel(errTimeout) })
	}
	return c
}

// Keep stops the timer, so that c lives until its parent ends or Release is called. It
// reports false if the timer has fired already.
func (c *Context) Keep() bool {
	if c.timer != nil && !c.kept.Load() && !c.timer.Stop() {
		c.cancel(errTimeout) // the timer's goroutine may not have got there yet
		return false
	}
	c.kept.Store(true)
	return true
}

// Release ends c.
func (c *Context) Release() {
	if c.timer != nil {
		c.timer.Stop()
	}
	c.cancel(nil)
}

// Deadline returns the parent's deadline, or an earlier one that c announces and that
// still holds.
func (c *Context) Deadline() (time.Time, bool) {
	deadline, ok := c.parent.Deadline()
	if c.deadline.IsZero() || c.kept.Load() || ok && deadline.Before(c.deadline) {
		return deadline, ok
	}
	return c.deadline, true
}

// Done is closed when c ends.
func (c *Context) Done() <-chan struct{} { return c.inner.Done() }

// Err is context.DeadlineExceeded if the timer has ended c.
func (c *Context) Err() error {
	err := c.inner.Err()
	if err != nil && context.Cause(c.inner) == errTimeout {
		return context.DeadlineExceeded
	}
	return err
}

// Value skips inner. If package context found it, a context derived from c would copy
// its error, which is Canceled after a timeout. This way it uses AfterFunc and asks Err.
func (c *Context) Value(key any) any { return c.parent.Value(key) }

// AfterFunc lets a derived context follow c without a goroutine of its own.
func (c *Context) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.inner, f) }
