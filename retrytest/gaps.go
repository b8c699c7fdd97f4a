package retrytest

import (
	"maps"
	"slices"
	"strings"
)

// This file tells what the runs of an exploration, taken together, have not shown.

// logGaps says what no run will try or compare. first is a run with no fault.
func (e *explorer[S]) logGaps(first *run) {
	e.t.Helper()
	around := map[string]bool{}
	for _, v := range first.visits {
		if len(faultsAt(v)) == 0 {
			around[e.names.nameOf(v)] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(around)) {
		e.t.Logf("retrytest: not explored: %s contains a point, so it gets no fault of its own, and what it does after its last point is never repeated. "+
			"If it calls a plain fake there, put the fake's work in Remote.", name)
	}
	if len(e.wantWas) == 0 {
		e.t.Log("retrytest: the state has nothing to compare, so only errors, panics and the scenario's own checks can fail a run. " +
			"To find a doubled write, return what the code has written.")
	}
}

// conclude fails the test if its runs show less than they seem to.
func (e *explorer[S]) conclude() {
	e.t.Helper()
	if e.failed && !failsFast() { // one run may have spoiled the next
		if diff := difference(e.want, e.withoutFault("no-fault-3").state, e.compare); diff != "" {
			e.t.Errorf("retrytest: state leaks between runs: after the faults, a run with no fault left another state. "+
				"Make all state inside the scenario.\n(-before +after)\n%s", diff)
		}
	}
	requireARun(e.t, e.planned, e.ran)
	if e.ran < len(e.planned) {
		return // the faults that are retried may be among those left out
	}
	for _, point := range slices.Sorted(maps.Keys(e.tallies)) {
		e.concludeAt(point, e.tallies[point])
	}
}

// concludeAt fails the test, or logs, if the faults at point have repeated nothing.
func (e *explorer[S]) concludeAt(point string, tally *tally) {
	e.t.Helper()
	all, lost := tally.all, tally.lostReplies
	switch {
	case !all.retried:
		e.t.Errorf("retrytest: no fault was retried at %s, so nothing was shown there. The policy %q ended each call (reason: %s). "+
			"If its RetryIf knows only your client's errors, name them with WithError. If the call is not meant to be retried, add Skip(`^%s@`).",
			point, tally.policy, strings.Join(all.reasons, ", "), point)
	case lost.retried || len(lost.reasons) == 0:
	case e.shown[Refused] != nil && e.shown[LostReply] == nil && slices.Contains(lost.reasons, "retry_if"):
		// The client has errors of its own, so that RetryIf turns down our reset says nothing about a real lost reply.
		e.t.Errorf("retrytest: no lost reply was retried at %s, so nothing ran twice there. WithError names your client's error for Refused only, "+
			"and the RetryIf of the policy %q turned down a plain reset. Add WithError(retrytest.LostReply, err) with the error that your client "+
			"returns when a reply is lost, whether or not that is retried.", point, tally.policy)
	default:
		e.t.Logf("retrytest: no lost reply was retried at %s (reason: %s), so nothing ran twice there. That is right for a call that must not be repeated. "+
			"If the policy %q retries a timeout or another error of a call that may have run, name that with WithError(retrytest.LostReply, err).",
			point, strings.Join(lost.reasons, ", "), tally.policy)
	}
}

// A tally is what became of the faults at one point.
type tally struct {
	policy           string
	all, lostReplies fates
}

// fates is what became of some faults.
type fates struct {
	retried bool     // at least one was
	reasons []string // why calls ended with them
}

func (f *fates) add(fault *injection) {
	f.retried = f.retried || fault.retried
	if fault.reason != "" && !slices.Contains(f.reasons, fault.reason) {
		f.reasons = append(f.reasons, fault.reason)
	}
}

func (e *explorer[S]) count(s step, faults []*injection) {
	for _, fault := range faults {
		if e.tallies[s.point] == nil {
			e.tallies[s.point] = new(tally)
		}
		tally := e.tallies[s.point]
		tally.policy = fault.policy
		tally.all.add(fault)
		if s.fault == LostReply {
			tally.lostReplies.add(fault)
		}
	}
}
