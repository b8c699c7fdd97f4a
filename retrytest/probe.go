package retrytest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry/internal/hook"
)

// This file follows the calls that are made under one context from Explore or New.

// A run is the record of those calls.
type run struct {
	isolated bool
	choose   func(*visit) *hook.Fault // called with mu held
	over     atomic.Bool
	own      sync.Map

	mu       sync.Mutex // guards the rest, and all that it leads to
	visits   []*visit
	attempts []*attempt
	waits    []time.Duration
	faults   []*injection
	delayed  []*delayed
}

// open returns the context of r, and a function that ends r. That may be called twice.
func (r *run) open(ctx context.Context) (_ context.Context, end func()) {
	ctx, unhook := hook.Open(ctx, &call{run: r})
	return ctx, sync.OnceFunc(func() {
		r.mu.Lock() // so that no visit is under way once the run is over
		defer r.mu.Unlock()
		r.over.Store(true)
		unhook()
	})
}

// A call is the probe of one call under a policy, or of the run itself if it has no outer one.
type call struct {
	run       *run
	outer     *call
	unlimited bool

	attempt *attempt     // the latest
	visit   *visit       // that attempt's own, until it ends
	pending []*injection // the faults in that attempt
	faulted bool         // a fault has been put into this very call
	again   bool         // it has retried after a fault
	skipped time.Duration
}

// An attempt is one attempt of a call.
type attempt struct {
	name   string // the call's
	number int    // from 1
	visits []*visit
}

// A visit is one arrival at a point.
type visit struct {
	kind      hook.Kind
	name      string // as the product gave it
	call      *call  // the nearest
	container bool   // there was another point inside
	fault     *injection
}

// An injection is one fault that was put in.
type injection struct {
	step    int // its place in the plan
	at      *visit
	err     error
	policy  string // the name of the nearest call
	retried bool
	reason  string // why the nearest call ended with it, if it did
}

// A delayed is a late request on its way.
type delayed struct {
	from    *visit
	returns int // of later calls, until it arrives
	send    func()
}

func (c *call) Live() bool     { return !c.run.over.Load() }
func (c *call) Isolated() bool { return c.run.isolated }

func (c *call) Own(shared, fresh any) any {
	own, _ := c.run.own.LoadOrStore(shared, fresh)
	return own
}

func (c *call) Begin(unlimited bool) hook.Probe {
	return &call{run: c.run, outer: c, unlimited: unlimited}
}

// outwards yields c and the calls around it.
func (c *call) outwards(yield func(*call) bool) {
	for c.outer != nil && yield(c) {
		c = c.outer
	}
}

// record runs f with the run locked, unless the run is over.
func (c *call) record(f func(r *run)) {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	if c.Live() {
		f(c.run)
	}
}

func (c *call) Attempt(name string, last error) {
	c.record(func(r *run) {
		next := &attempt{name: name, number: 1}
		if c.attempt != nil {
			next.number = c.attempt.number + 1
		}
		for _, fault := range c.pending {
			fault.retried, c.again = true, true
		}
		if len(c.pending) == 0 && last != nil {
			r.noteResumed(last)
		}
		c.attempt, c.visit, c.pending = next, nil, nil
		r.attempts = append(r.attempts, next)
	})
}

// noteResumed credits a retry after err to a download that was cut. The call that resumes
// a download is neither that of its request nor one around it.
func (r *run) noteResumed(err error) {
	i := slices.IndexFunc(r.faults, func(f *injection) bool {
		return f.at.kind == hook.Download && !f.retried && errors.Is(err, f.err)
	})
	if i >= 0 {
		r.faults[i].retried = true
	}
}

func (c *call) Visit(kind hook.Kind, name string) (fault *hook.Fault) {
	_, fault = c.arrive(kind, name)
	return fault
}

// arrive records a visit, and asks for its fault. v is nil if there is no point here.
func (c *call) arrive(kind hook.Kind, name string) (v *visit, fault *hook.Fault) {
	c.record(func(r *run) {
		if c.attempt == nil && r.isolated {
			return // a Remote outside any call, which nothing would retry
		}
		current := c.attempt
		if current == nil {
			current = &attempt{number: 1}
			r.attempts = append(r.attempts, current)
		}
		if (kind == hook.Function || kind == hook.Borrowed) && name != "" { // the attempts of a Failover differ in their names
			current.name = name
		}
		v = &visit{kind: kind, name: pointName(kind, name, current.name), call: c}
		c.markContainers(kind)
		if kind != hook.Remote {
			c.visit = v
		}
		current.visits, r.visits = append(current.visits, v), append(r.visits, v)
		fault = r.choose(v)
	})
	return v, fault
}

// markContainers notes that the functions around a new point are not points themselves.
func (c *call) markContainers(kind hook.Kind) {
	for around := range c.outwards {
		v := around.visit
		if v == nil || around == c && kind != hook.Remote {
			continue
		}
		v.container = v.kind == hook.Function || v.kind == hook.Borrowed || v.kind == hook.Stream
	}
}

// inject records that v gets a fault. The run is locked.
func (r *run) inject(v *visit, step int, err error) {
	v.fault = &injection{step: step, at: v, err: err, policy: v.call.attempt.name}
	v.call.faulted = true
	r.faults = append(r.faults, v.fault)
	for around := range v.call.outwards {
		around.pending = append(around.pending, v.fault)
	}
}

func (c *call) Ended(name, reason string) {
	var v *visit
	c.record(func(*run) {
		for _, fault := range c.pending {
			if fault.at.call == c {
				fault.policy, fault.reason = name, reason
			}
		}
		v, c.visit = c.visit, nil
	})
	c.returned(v)
}

// returned lets the late requests arrive that are due as the call at v returns.
func (c *call) returned(v *visit) {
	var due []func()
	c.record(func(r *run) {
		if v == nil || v.container {
			return
		}
		for _, request := range r.delayed {
			if request.from == v {
				continue
			}
			request.returns--
			if request.returns == 0 {
				due = append(due, request.send)
			}
		}
	})
	for _, send := range due {
		send()
	}
}

func (c *call) Skip(d time.Duration) (skipped bool) {
	c.record(func(r *run) {
		r.waits, skipped = append(r.waits, d), true
		for around := range c.outwards {
			around.skipped += min(d, longestSkip-around.skipped)
		}
	})
	runtime.Gosched() // a poll may be waiting for another goroutine
	return skipped
}

// longestSkip keeps a sum of waits far from overflow.
const longestSkip = 100 * 365 * 24 * time.Hour

func (c *call) Skipped() time.Duration {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	return c.skipped
}

// Remote marks, in a fake, what the server would do: it calls apply, and returns its error.
// Faults then go in here and not around the retried function, so the code that follows
// the call in that function sees them as it would real ones.
//
// With [Reorder], apply may be called after Remote has returned. Outside a test's
// context, and under [Explore] outside any retried call, Remote only calls apply.
func Remote(ctx context.Context, name string, apply func() error) error {
	c, ok := hook.From(ctx).(*call)
	if !ok {
		return apply()
	}
	v, fault := c.arrive(hook.Remote, name)
	var err error
	if fault != nil {
		err = fault.Inject(ctx, func(context.Context) { _ = apply() })
	} else {
		err = apply()
	}
	c.returned(v)
	return err
}
