package retryhttp

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A flight is an attempt that can be interrupted. Its parts share one allocation.
type flight struct {
	req  http.Request
	ctx  flightContext
	body responseBody
}

func newFlight(ctx context.Context, req *http.Request) *flight {
	f := &flight{ctx: flightContext{parent: ctx}}
	f.req = *req.WithContext(&f.ctx)
	f.body.ctx = &f.ctx
	return f
}

// send makes the attempt. Its timeout, if any, runs until the headers arrive: a
// deadline on the context would also kill the body.
func (f *flight) send(base http.RoundTripper, timeout time.Duration) (resp *http.Response, err error) {
	defer func() {
		if resp == nil { // an error or a panic
			f.ctx.cancel()
		}
	}()
	if timeout == 0 {
		return roundTrip(base, &f.req)
	}
	timer := time.AfterFunc(timeout, f.ctx.cancel)
	resp, err = roundTrip(base, &f.req)
	if timer.Stop() || f.ctx.parent.Err() != nil {
		return resp, err
	}
	if err == nil {
		_ = resp.Body.Close() // too late: its context has ended
	}
	return nil, timeoutError(timeout)
}

// roundTrip returns a response with a Body, or else an error. Like http.Client, it
// allows a Base to leave Body nil.
func roundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, fmt.Errorf("retryhttp: Base (%T) returned no response and no error", base)
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no response within the AttemptTimeout of %v", time.Duration(e))
}
func (timeoutError) Timeout() bool { return true }
func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// A flightContext is context.WithCancel, put off until someone asks whether it is
// done. A Base that answers without waiting, as a cache does, never pays for it.
type flightContext struct {
	parent context.Context
	made   atomic.Bool // ctx and stop are set

	mu        sync.Mutex
	ctx       context.Context
	stop      context.CancelFunc
	cancelled bool
}

func (c *flightContext) Deadline() (time.Time, bool) { return c.parent.Deadline() }
func (c *flightContext) Done() <-chan struct{}       { return c.real().Done() }
func (c *flightContext) Err() error                  { return c.real().Err() }

func (c *flightContext) Value(key any) any {
	if c.made.Load() {
		return c.ctx.Value(key) // package context finds its own contexts this way
	}
	return c.parent.Value(key)
}

func (c *flightContext) real() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil {
		c.ctx, c.stop = context.WithCancel(c.parent)
		c.made.Store(true)
		if c.cancelled {
			c.stop()
		}
	}
	return c.ctx
}

func (c *flightContext) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancelled = true
	if c.stop != nil {
		c.stop()
	}
}

// An HTTP/2 connection that silently drops everything stays in the pool, and every
// request on it times out. Request.Close retires the connection that a request
// lands on, without cutting its other streams. So after a timeout the retry has
// Close set. If there is no retry, as for a POST or a body that stalled, the next
// request to that host has: such hosts wait here.
//
// A slot holds the latest host that hashed to it, which bounds the memory.
var suspects [4096]atomic.Pointer[route]

type route struct {
	transport *Transport
	host      string
}

var suspectSeed = maphash.MakeSeed()

func (r route) slot() *atomic.Pointer[route] {
	return &suspects[maphash.String(suspectSeed, r.host)%uint64(len(suspects))]
}

func (t *Transport) addSuspect(req *http.Request) {
	r := route{t, req.URL.Host}
	r.slot().Store(&r)
}

// claimSuspect reports whether req is the request that is to retire a connection.
func (t *Transport) claimSuspect(req *http.Request) bool {
	if req.URL == nil {
		return false
	}
	r := route{t, req.URL.Host}
	slot := r.slot()
	held := slot.Load()
	return held != nil && *held == r && slot.CompareAndSwap(held, nil)
}
