// Package attempt has the context of an attempt whose result may outlive it.
package attempt

import (
	"context"
	"sync"
	"time"
)

// A Context ends after a timeout, as one from context.WithTimeout does, but its timer can
// be stopped and started again.
//
// It makes its channel and its timer only when someone asks for Done. An attempt that
// never waits, as one that a cache answers, then pays for neither.
type Context struct {
	Parent context.Context

	// Announce makes Deadline tell when the timer is due. That has a price: gRPC sends a
	// deadline to the server, some drivers set it on the connection, and Stop cannot
	// take those back.
	Announce bool

	// Direct lets package context attach a derived context straight to c, which saves five
	// allocations. The price is that the derived one's Err is Canceled after a timeout. It is
	// for an adapter that names the timeout itself, and that calls Start only after Stop.
	Direct bool

	mu       sync.Mutex
	timedOut bool
	due      time.Time // zero while the timer is stopped
	err      error
	inner    context.Context
	cancel   context.CancelFunc
	timer    *time.Timer
}

// Start sets the timer to end c after timeout.
func (c *Context) Start(timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = time.Now().Add(timeout)
	c.arm()
}

// Stop stops the timer, so that c lives until its parent ends or Release is called.
func (c *Context) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop() // first, so that update sees the time up if the timer has fired
	}
	c.update()
	if c.err == nil {
		c.due = time.Time{}
	}
}

// TimedOut reports whether the timer has ended c.
func (c *Context) TimedOut() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.update()
	return c.timedOut
}

// Release ends c.
func (c *Context) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.update()
	c.end(context.Canceled)
}

// Deadline returns the parent's deadline, or an earlier one that c announces and that
// still holds.
func (c *Context) Deadline() (time.Time, bool) {
	deadline, ok := c.Parent.Deadline()
	if !c.Announce {
		return deadline, ok
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.due.IsZero() || ok && deadline.Before(c.due) {
		return deadline, ok
	}
	return c.due, true
}

// Done is closed when c ends.
func (c *Context) Done() <-chan struct{} { return c.started().Done() }

// AfterFunc lets a derived context follow c without a goroutine of its own.
func (c *Context) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.started(), f) }

// Err is context.DeadlineExceeded if the timer has ended c.
func (c *Context) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.update()
	return c.err
}

// Value skips inner, unless c is Direct. If package context finds inner, a context derived
// from c copies its error. Otherwise it uses AfterFunc and asks Err.
func (c *Context) Value(key any) any {
	holder := c.Parent
	if c.Direct {
		c.mu.Lock()
		if c.inner != nil {
			holder = c.inner
		}
		c.mu.Unlock()
	}
	return holder.Value(key)
}

func (c *Context) started() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inner == nil {
		c.inner, c.cancel = context.WithCancel(c.Parent)
		c.arm()
		if c.err != nil {
			c.cancel()
		}
	}
	return c.inner
}

// update ends c if its parent has ended or its time is up.
func (c *Context) update() {
	if c.err != nil {
		return
	}
	if err := c.Parent.Err(); err != nil {
		c.end(err)
	} else if !c.due.IsZero() && time.Until(c.due) <= 0 {
		c.timedOut = true
		c.end(context.DeadlineExceeded)
	}
}

func (c *Context) end(err error) {
	if c.err == nil {
		c.err = err
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.cancel != nil {
		c.cancel()
	}
}

func (c *Context) arm() {
	switch {
	case c.inner == nil || c.due.IsZero() || c.err != nil:
	case c.timer == nil && c.Direct:
		c.timer = time.AfterFunc(time.Until(c.due), c.cancel)
	case c.timer == nil:
		c.timer = time.AfterFunc(time.Until(c.due), func() { _ = c.Err() })
	default:
		c.timer.Reset(time.Until(c.due))
	}
}
