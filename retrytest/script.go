package retrytest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/hook"
)

// A Script picks the failures of an ordinary test, and records what the policies made of
// them. It is safe for concurrent use.
//
// A name matches any point or call whose name contains it, either as the product has it,
// such as "POST /orders", or as [Explore] writes it, such as "POST_orders".
type Script struct {
	t        testing.TB
	run      run
	failures []*failure // guarded by run.mu
}

// A failure is one call of Fail.
type failure struct {
	name     string
	err      error
	attempts []int
	fired    bool
}

// New returns a context for the code under test, and its script. Under that context waits
// take no time but count toward MaxElapsed, pacers are left alone, and an Unlimited call
// gives up after 1,000 attempts. Budgets are real. The context ends with the test.
func New(t testing.TB) (context.Context, *Script) {
	s := &Script{t: t}
	s.run.choose = s.choose
	ctx, end := s.run.open(t.Context())
	t.Cleanup(end)
	return ctx, s
}

// Fail returns err in place of the given attempts of each call with that name. They count
// from 1, and none means all. If it never does so, the test fails.
//
// For retryhttp a [*retryhttp.StatusError] becomes a response, and any other error counts as
// one that came after the request left, unless it shows otherwise as a failed dial does.
func (s *Script) Fail(name string, err error, attempts ...int) {
	s.t.Helper()
	if err == nil || slices.ContainsFunc(attempts, func(n int) bool { return n < 1 }) {
		s.t.Fatalf("retrytest: Fail(%q, %v, %v): want an error, and attempts that count from 1", name, err, attempts)
	}
	f := &failure{name: name, err: err, attempts: slices.Clone(attempts)}
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.failures = append(s.failures, f)
	s.t.Cleanup(func() {
		s.t.Helper()
		s.run.mu.Lock()
		defer s.run.mu.Unlock()
		if !f.fired {
			s.t.Errorf("retrytest: Fail(%q) never fired. Check its name and its attempts, and that the code gets the context from New. "+
				"The points that were reached: %q", name, s.points())
		}
	})
}

func (s *Script) points() (names []string) {
	for _, v := range s.run.visits {
		names = append(names, v.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *Script) choose(v *visit) *hook.Fault {
	current := v.call.attempt
	if current == nil { // a Remote outside any call
		current = &attempt{number: 1}
	}
	for _, f := range s.failures {
		named := matches(v.name, f.name) || matches(current.name, f.name)
		if named && (len(f.attempts) == 0 || slices.Contains(f.attempts, current.number)) {
			f.fired = true
			return &hook.Fault{Err: f.err, Left: isHTTP(v) && !retry.Diagnose(f.err).NotApplied}
		}
	}
	return nil
}

func matches(name, part string) bool {
	return name != "" && (strings.Contains(name, part) || strings.Contains(plain(name), part))
}

// Attempts returns how many attempts the calls with that name have made so far, failed ones included.
func (s *Script) Attempts(name string) (n int) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	for _, a := range s.run.attempts {
		if matches(a.name, name) {
			n++
			continue
		}
		for _, v := range a.visits {
			if matches(v.name, name) {
				n++
			}
		}
	}
	return n
}

// Waits returns the waits that all the calls would have made so far, in order. A retry
// that goes at once has none.
func (s *Script) Waits() []time.Duration {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return slices.Clone(s.run.waits)
}
