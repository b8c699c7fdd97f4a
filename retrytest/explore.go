// Package retrytest shows whether code is safe to retry.
//
// [Explore] runs a scenario once for each fault at each retried call, and checks that a nil
// error always leaves the state that no fault leaves. [New] is for ordinary tests, which
// pick their failures themselves.
//
// Both work through a context, so the code under test needs no change. It only has to pass
// that context on. Nothing else can switch a fault on.
package retrytest

import (
	"context"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/robustretry/retry/internal/hook"
)

// Explore runs scenario twice with no fault, and then once for each fault at each point.
// The scenario sets up its own fakes or servers, runs the code under test with the context
// that it is given, and returns the state that this has left, and the code's error.
//
// A point is a decorated function, a request of retryhttp, a unary call of retrygrpc, the
// BEGIN or COMMIT of retrysql, or a [Remote]. A function that contains a point is not one
// itself. Each point is tried at its first three visits, at its last, and at all its calls at once.
//
// Each run is a subtest, named like "bank.Charge@1=lost-reply". It fails if the scenario
//
//   - returns nil, and a state that differs from that with no fault;
//   - returns an error, although every fault was retried; or
//   - panics, or fails a check of its own.
//
// The test itself fails if it could show nothing: if there is no point, no fault at some
// point is retried, or the runs with no fault fail, differ, or share their state. It also
// fails if the flag -run names one of its runs that does not exist. Its log names what it has
// left out: each function that contains a point, each point at which no lost reply was
// retried, and a state with nothing to compare.
//
// Waits take no time, but count toward MaxElapsed. Budgets and pacers are left alone, and a
// policy with no Logger logs nothing. An outage ends after 100 attempts of an Unlimited
// call, and such a call gives up after 1,000. The context is never cancelled, and does
// nothing once the scenario has returned.
//
// The test may be parallel, but the scenario must not call t.Parallel. A synctest bubble
// allows no subtests, so start one inside the scenario and not around Explore.
func Explore[S any](t *testing.T, scenario func(*testing.T, context.Context) (S, error), opts ...Option) {
	t.Helper()
	e := explorer[S]{config: newConfig(opts), t: t, scenario: scenario, tallies: map[string]*tally{}}
	first := e.baseline()
	plans := plansAfter(nil, first, e.names, e.reorder)
	if len(plans) == 0 {
		t.Fatal("retrytest: no retried call was made with the scenario's context, so there is nothing to explore. " +
			"Pass that context to the code under test, and not t.Context() or context.Background().")
	}
	if e.reorder && !slices.ContainsFunc(first.visits, mayBeLate) {
		t.Fatal("retrytest: no request of this scenario can arrive late, so Reorder would show nothing. " +
			"The function of a Do, or one with a stream for an argument, cannot be called later: use Remote in the fake that it calls.")
	}
	plans = e.admit(plans)
	if len(plans) == 0 {
		t.Fatal("retrytest: Skip leaves no run, so nothing would be shown. Narrow its pattern.")
	}
	e.logGaps(first)
	var pairs []plan
	for _, p := range plans {
		if r := e.try(p); e.pairs && r != nil {
			pairs = append(pairs, plansAfter(p, r, e.names, e.reorder)...)
		}
	}
	for _, p := range e.admit(pairs) {
		e.try(p)
	}
	e.conclude()
}

// An explorer is one call of Explore.
type explorer[S any] struct {
	config
	t        *testing.T
	scenario func(*testing.T, context.Context) (S, error)

	want    S                 // the state with no fault
	wantWas map[string]string // its snapshot, from when the scenario returned it
	names   *paths
	planned []string          // the names of the runs with faults
	ran     int               // those of them that -run and -skip have let through
	failed  bool              // one of those has
	tallies map[string]*tally // by point
}

// An outcome is what became of one run.
type outcome[S any] struct {
	*run
	state    S
	snapshot map[string]string // of that state, in a run with no fault
	err      error
	started  bool // the flags of go test let it through
	returned bool
	skipped  bool // by the scenario
	passed   bool
}

// play runs the scenario in a subtest, with the faults of p. If it returns, judge may fail that subtest.
func (e *explorer[S]) play(name string, p plan, judge func(*testing.T, *outcome[S])) *outcome[S] {
	e.t.Helper()
	o := &outcome[S]{run: &run{isolated: true, choose: func(*visit) *hook.Fault { return nil }}}
	if len(p) > 0 {
		o.choose = (&player{p, o.run, e.names, e.shown, map[string]int{}, map[int]*call{}, map[int]bool{}}).choose
	}
	// Not t.Context: a context that can be cancelled from outside would stall a synctest bubble.
	ctx, end := o.open(context.Background())
	defer end()
	var finished, abandoned atomic.Bool
	o.passed = subtest(e.t, name, func(t *testing.T) {
		o.started = true
		t.Cleanup(func() {
			if t.Failed() && len(p) > 0 && !abandoned.Load() {
				tell(t, p, o.run)
			}
		})
		defer func() {
			end()
			o.skipped = t.Skipped()
			finished.Store(true)
			if v := recover(); v != nil {
				fail(t, "panic: %v\n%s", v, debug.Stack())
			}
		}()
		o.state, o.err = e.scenario(t, ctx)
		end()
		o.returned = true
		if len(p) == 0 {
			o.snapshot = snapshot(o.state, e.compare)
		}
		if judge != nil && !abandoned.Load() {
			judge(t, o)
		}
	})
	if o.started && !finished.Load() {
		abandoned.Store(true)
		e.t.Fatal("retrytest: the scenario called t.Parallel, but its runs must follow one another. Call t.Parallel before Explore.")
	}
	return o
}

// playAnyway is play for a run that others depend on, so that no -run may leave it out.
func (e *explorer[S]) playAnyway(name string, p plan) *outcome[S] {
	e.t.Helper()
	for _, name := range append([]string{name}, namesThatMatch(name)...) {
		if o := e.play(name, p, nil); o.started {
			return o
		}
	}
	e.t.Fatalf("retrytest: the flags -run and -skip leave out the run %s, which the others depend on. Let them match it.", name)
	return nil
}

// baseline makes the two runs with no fault, and returns the first if they agree.
func (e *explorer[S]) baseline() *run {
	e.t.Helper()
	a, b := e.withoutFault("no-fault-1"), e.withoutFault("no-fault-2")
	e.want, e.wantWas, e.names = a.state, a.snapshot, learnPaths(a.run, b.run)
	if where := shared(a.state, b.state, e.compare); where != "" {
		e.t.Fatalf("retrytest: state leaks between runs: two of them returned the very same %s, which cannot differ from itself. "+
			"Make it inside the scenario, or return a copy.", where)
	}
	if diff := difference(a.state, b.state, e.compare); diff != "" {
		e.t.Fatalf("retrytest: the scenario is not deterministic, or state leaks between runs: two runs with no fault left different states. "+
			"Make all state inside the scenario, and leave out times and random ids, or ignore them with Compare.\n(-first +second)\n%s", diff)
	}
	if diff := difference(e.visitsIn(a.run), e.visitsIn(b.run), nil); diff != "" {
		e.t.Fatalf("retrytest: the scenario is not deterministic, or state leaks between runs: two runs with no fault made different calls. "+
			"Make clients and their caches inside the scenario, and let no fake go by the clock or by chance.\n(-first +second)\n%s", diff)
	}
	return a.run
}

func (e *explorer[S]) withoutFault(name string) *outcome[S] {
	e.t.Helper()
	o := e.playAnyway(name, nil)
	switch {
	case o.skipped && o.passed:
		e.t.Skip("retrytest: the scenario skipped itself")
	case !o.returned || !o.passed:
		e.t.Fatalf("retrytest: the scenario fails with no fault, in the run %s. Make it pass as an ordinary test first.", name)
	case o.err != nil:
		e.t.Fatalf("retrytest: the scenario returned an error with no fault, in the run %s: %v\n"+
			"Make all state inside the scenario. If that error is the right answer, make it a part of the state and return nil.", name, o.err)
	}
	return o
}

func (e *explorer[S]) visitsIn(r *run) map[string]int {
	visits := map[string]int{}
	for _, v := range r.visits {
		visits[e.names.nameOf(v)]++
	}
	return visits
}

// admit returns the plans that are not skipped, if there is room for them.
func (e *explorer[S]) admit(plans []plan) []plan {
	e.t.Helper()
	plans = slices.DeleteFunc(plans, e.skipped)
	for _, p := range plans {
		e.planned = append(e.planned, p.String())
	}
	if len(e.planned) > e.maxRuns {
		e.t.Fatalf("retrytest: the scenario needs %d runs, and MaxRuns is %d. Raise MaxRuns, split the scenario, or Skip some runs.", len(e.planned), e.maxRuns)
	}
	return plans
}

// try makes and judges the run of p. It returns its record if pairs may build on it, or else nil.
func (e *explorer[S]) try(p plan) *run {
	e.t.Helper()
	var leak string
	o := e.play(p.String(), p, func(t *testing.T, o *outcome[S]) {
		if o.err == nil { // or else the states are not compared
			leak = difference(e.wantWas, snapshot(e.want, e.compare), nil)
		}
		if leak == "" {
			e.judge(t, p, o)
		}
	})
	if leak != "" {
		e.t.Fatalf("retrytest: state leaks between runs: by the end of the run %s, the state that the first run returned has changed, "+
			"so the two cannot be compared. Make all of it inside the scenario, or return a copy that no later run or cleanup changes."+
			"\n(-as returned +now)\n%s", p, leak)
	}
	if !o.started {
		if e.pairs && len(p) == 1 && (!e.failed || !failsFast()) && isAskedFor(p.String()+"+") {
			return e.playAnyway("before-"+p.String(), p).run
		}
		return nil
	}
	e.ran++
	e.failed = e.failed || !o.passed
	if len(p) > 1 || o.skipped {
		return nil
	}
	if len(o.faults) == 0 && o.passed {
		e.t.Errorf("retrytest: the scenario is not deterministic, or state leaks between runs: the run %s never came to its fault. "+
			"Make clients and their caches inside the scenario.", p)
	}
	e.count(p[0], o.faults)
	if !o.passed {
		return nil
	}
	return o.run
}

// judge fails t if the run of p has shown a bug.
func (e *explorer[S]) judge(t *testing.T, p plan, o *outcome[S]) {
	switch {
	case len(p) > 1 && !slices.ContainsFunc(o.faults, func(f *injection) bool { return f.step == 1 }):
		t.Skip("retrytest: concurrent calls took another course, which never came to the second fault")
	case len(o.faults) == 0: // try reports it
	case o.err == nil:
		if diff := difference(e.want, o.state, e.compare); diff != "" {
			fail(t, "The scenario returned nil, but left another state than with no fault (-no fault +this run):\n%s", diff)
		}
	case !slices.ContainsFunc(o.faults, func(f *injection) bool { return !f.retried }):
		fail(t, "Every fault was retried, and yet the scenario returned an error:\n  %v", o.err)
	}
}
