// Package hook is where package retrytest meets the code that it tests.
//
// A fault can only come from a Probe in a context, and only package retrytest makes one. While
// it has no run open, a call pays one atomic load and does not look into its context.
package hook

import (
	"context"
	"sync/atomic"
	"time"
)

// A Probe follows one call for a test. The one in the test's own context stands for no call.
type Probe interface {
	// Live reports whether the run still lasts.
	Live() bool

	// Isolated reports whether calls must leave alone what they share with other runs, such as a budget.
	Isolated() bool

	// Own returns the run's own stand-in for shared. That is fresh, unless it has one already.
	Own(shared, fresh any) any

	// Begin returns the probe of a call that begins inside this one.
	Begin(unlimited bool) Probe

	// Attempt says that an attempt begins. last is the failure before it, or nil.
	Attempt(name string, last error)

	// Visit says that the attempt has reached a point. It returns the fault there, or nil.
	Visit(kind Kind, name string) *Fault

	// Ended says that the attempt has ended, and why it is the last if it has failed and is.
	Ended(name, reason string)

	// Skip reports whether the call should go on as if it had waited for d.
	Skip(d time.Duration) bool

	// Skipped returns the sum of the waits that this call, and those inside it, have skipped.
	Skipped() time.Duration
}

// A Kind is a kind of point, which decides the faults that it can have.
type Kind uint8

// The kinds of point.
const (
	Function Kind = iota // a decorated one
	Borrowed             // one that cannot be called later: that of a Do, or one whose argument holds a stream
	Stream               // the opening of a reader or a sequence
	Request              // of an adapter that uses Call.Fault
	HTTP                 // named by its method, a space and its path
	Download             // an HTTP request whose body can resume
	Begin                // of a transaction; named after its call
	Commit               // likewise
	Remote               // retrytest.Remote
)

// A Context is the context of a call that has a probe.
type Context struct {
	context.Context
	Probe
}

type key struct{}

// Value finds c itself.
func (c *Context) Value(k any) any {
	if k == (key{}) {
		return c
	}
	return c.Context.Value(k)
}

var openRuns atomic.Int32

// Open returns ctx with p in it. Call end once, when the run is over.
func Open(ctx context.Context, p Probe) (_ context.Context, end func()) {
	openRuns.Add(1)
	return &Context{ctx, p}, func() { openRuns.Add(-1) }
}

// In reports whether ctx belongs to a run that still lasts.
func In(ctx context.Context) bool { return openRuns.Load() != 0 && From(ctx) != nil }

// From returns the probe of the nearest call around ctx, or nil if there is no run that still lasts.
func From(ctx context.Context) Probe {
	if c, ok := ctx.Value(key{}).(*Context); ok && c.Live() {
		return c.Probe
	}
	return nil
}

// Visit is Probe.Visit for the attempt that ctx belongs to. Outside a run it returns nil.
func Visit(ctx context.Context, kind Kind, name string) *Fault {
	if openRuns.Load() == 0 {
		return nil
	}
	if p := From(ctx); p != nil {
		return p.Visit(kind, name)
	}
	return nil
}
