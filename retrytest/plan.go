package retrytest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/robustretry/retry/internal/hook"
)

// This file decides which runs there are, and where each one's faults go in.

// A step is one fault at one point.
type step struct {
	point string
	visit int // from 1, or everyCall
	fault Fault
	after int // for a late request: the later calls that run before it
}

const everyCall = 0

func (s step) String() string {
	visit, fault := strconv.Itoa(s.visit), string(s.fault)
	if s.visit == everyCall {
		visit = "all"
	}
	if s.fault == late {
		fault += strconv.Itoa(s.after)
	}
	return fmt.Sprintf("%s@%s=%s", s.point, visit, fault)
}

// A plan is the faults of one run.
type plan []step

func (p plan) String() string {
	var names []string
	for _, s := range p {
		names = append(names, s.String())
	}
	return strings.Join(names, "+")
}

// A stop is a visit with its place in its run.
type stop struct {
	*visit
	number int // among the visits to its point, from 1
	later  int // the calls that returned after it
}

// stopsOf groups r's visits by point, and leaves out those before its first fault and those with one.
// The points are sorted, since concurrent calls reach them in any order.
func stopsOf(r *run, names *paths) (points []string, stops map[string][]stop) {
	returns := func(v *visit) bool { return !v.container && v.kind != hook.Begin }
	later := 0
	for _, v := range r.visits {
		if returns(v) {
			later++
		}
	}
	stops = map[string][]stop{}
	visited, reached := map[string]int{}, len(r.faults) == 0
	for _, v := range r.visits {
		point := names.nameOf(v)
		visited[point]++
		if returns(v) {
			later--
		}
		reached = reached || v.fault != nil
		if !reached || v.fault != nil || len(faultsAt(v)) == 0 {
			continue
		}
		if stops[point] == nil {
			points = append(points, point)
		}
		stops[point] = append(stops[point], stop{v, visited[point], later})
	}
	slices.Sort(points)
	return points, stops
}

// plansAfter returns first followed by each fault that can come next. r is the run of first.
func plansAfter(first plan, r *run, names *paths, reorder bool) (plans []plan) {
	add := func(s step) { plans = append(plans, append(slices.Clone(first), s)) }
	points, stops := stopsOf(r, names)
	for _, point := range points {
		all := stops[point]
		for i, at := range all {
			if i >= 3 && i < len(all)-1 {
				continue
			}
			for _, fault := range faultsAt(at.visit) {
				add(step{point, at.number, fault, 0})
			}
			for after := 1; reorder && mayBeLate(at.visit) && after <= at.later+1; after++ { // one more for its own retry
				add(step{point, at.number, late, after})
			}
		}
		for _, fault := range []Fault{Refused, LostReply, Aborted} {
			lacks := func(at stop) bool { return !slices.Contains(faultsAt(at.visit), fault) }
			if len(first) == 0 && len(all) > 1 && !slices.ContainsFunc(all, lacks) {
				add(step{point, everyCall, fault, 0})
			}
		}
	}
	return plans
}

// An outage ends by itself, so that code which waits it out ends too: after so many
// attempts of a call with no limit, or so many faults in all.
const (
	outageAttempts = 100
	outageFaults   = 100_000
)

// A player puts the faults of a plan into a run.
type player struct {
	plan    plan
	run     *run
	names   *paths
	shown   map[Fault]error
	visited map[string]int
	began   map[int]*call // for each step, the call that first got its fault
	ended   map[int]bool  // for each step, whether its outage is over
}

func (p *player) choose(v *visit) *hook.Fault {
	point := p.names.nameOf(v)
	p.visited[point]++
	for i, s := range p.plan {
		if s.point != point || !p.isDue(i, v) {
			continue
		}
		fault := effect(s.fault, v.kind, p.shown)
		if s.fault == late {
			fault.Later = func(send func()) {
				v.call.record(func(r *run) { r.delayed = append(r.delayed, &delayed{v, s.after, send}) })
			}
		}
		if p.began[i] == nil {
			p.began[i] = v.call
		}
		p.run.inject(v, i, fault.Err)
		return fault
	}
	return nil
}

// isDue reports whether step i of the plan applies to v, which is at its point.
func (p *player) isDue(i int, v *visit) bool {
	s := p.plan[i]
	if s.visit == everyCall {
		first := !v.call.faulted
		for around := range v.call.outwards {
			first = first && !around.again
		}
		return first
	}
	if number := p.visited[s.point]; number <= s.visit {
		return number == s.visit
	}
	for around := range v.call.outwards {
		if around.unlimited && around.again && around.attempt.number > outageAttempts {
			p.ended[i] = true
		}
	}
	lasts := s.fault == down || s.fault == unavailable || s.fault == noReplies && v.call == p.began[i]
	return lasts && !p.ended[i] && len(p.run.faults) < outageFaults
}
