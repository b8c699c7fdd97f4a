// Package health remembers which of several functions that do one job are well, and picks
// the one to call. Times are arguments, by any one clock.
package health

import (
	"sync"
	"sync/atomic"
	"time"
)

// restAfter is the number of failures in a row after which a function rests.
const restAfter = 3

// A Set is the health of some functions, in order of preference. It is safe for concurrent use.
type Set struct {
	firstRest, longestRest, longestHint time.Duration

	mu      sync.Mutex
	members []member
}

type member struct {
	troubled atomic.Bool // it has failed since its last success; read without the lock

	failures int           // in a row
	resting  bool          // until a success, though the time may be over
	until    time.Duration // when a call may try it
	rest     time.Duration // the length of its latest backoff

	hint, hintedAt time.Duration // its latest
}

// NewSet returns n functions that are well. A rest begins at firstRest and doubles up to
// longestRest, but a hint may make it as long as longestHint.
func NewSet(n int, firstRest, longestRest, longestHint time.Duration) *Set {
	const century = 100 * 365 * 24 * time.Hour // so that no sum overflows
	return &Set{firstRest: min(firstRest, century), longestRest: min(longestRest, century), longestHint: min(longestHint, century), members: make([]member, n)}
}

// A Turn is one attempt at one function. A Trial must end in Restore, Fail or Abandon.
type Turn struct {
	Index int
	Trial bool          // its rest is over, and this attempt alone finds out whether it is well
	Fresh bool          // it is not resting, and the call has not tried it
	Hint  time.Duration // what is left of its latest hint
}

// A Visit is what one call has had to do with one function.
type Visit uint8

// The visits.
const (
	Untried Visit = iota
	Tried
	Barred // the call must not come back to it
)

// FirstIsWell reports whether the first function has not failed since its last success.
func (s *Set) FirstIsWell() bool { return !s.members[0].troubled.Load() }

// Start returns the turn of a call's first attempt.
func (s *Set) Start(now time.Duration) Turn {
	if s.FirstIsWell() {
		return Turn{}
	}
	turn, _ := s.Next(nil, now)
	return turn
}

// Next returns the first function that the call has not tried and that is not resting. If there
// is none it returns the one whose rest ends first. It reports false if all are barred.
func (s *Set) Next(visits []Visit, now time.Duration) (_ Turn, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	best := -1
	for i := range s.members {
		m := &s.members[i]
		switch {
		case (visits == nil || visits[i] == Untried) && m.restLeft(now) == 0:
			return Turn{Index: i, Trial: s.claim(m, now), Fresh: true}, true
		case visits != nil && visits[i] == Barred:
		case best < 0 || m.sooner(&s.members[best], now):
			best = i
		}
	}
	if best < 0 {
		return Turn{}, false
	}
	m := &s.members[best]
	turn := Turn{Index: best}
	if m.restLeft(now) == 0 {
		turn.Trial = s.claim(m, now)
	} else if m.hint > 0 {
		turn.Hint = max(m.hint-(now-m.hintedAt), 0)
	}
	return turn, true
}

func (m *member) restLeft(now time.Duration) time.Duration {
	if !m.resting {
		return 0
	}
	return max(m.until-now, 0)
}

// sooner breaks a tie by the failures, so that a call takes turns among functions that all fail.
func (m *member) sooner(other *member, now time.Duration) bool {
	mine, others := m.restLeft(now), other.restLeft(now)
	return mine < others || mine == others && m.failures < other.failures
}

// claim reports whether a turn at m is a trial, and if so keeps other calls away. It does
// that only for so long, because the trial may hang.
func (s *Set) claim(m *member, now time.Duration) bool {
	if m.resting {
		m.until = now + s.longestRest
	}
	return m.resting
}

// Restore records that a function is well.
func (s *Set) Restore(t Turn) {
	m := &s.members[t.Index]
	if !m.troubled.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m.failures, m.resting, m.rest, m.hint = 0, false, 0, 0
	m.troubled.Store(false)
}

// Fail records a failure, with its hint or zero. The attempts that were under way when a
// rest began, or that had nowhere else to go, do not make it longer.
func (s *Set) Fail(t Turn, hint, now time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &s.members[t.Index]
	m.troubled.Store(true)
	m.failures = min(m.failures+1, 1<<30)
	if t.Trial && m.resting || !m.resting && m.failures >= restAfter {
		m.rest = min(max(2*m.rest, s.firstRest), s.longestRest)
		m.resting, m.until = true, now+m.rest
	}
	if hint > 0 {
		m.resting, m.until = true, now+max(m.restLeft(now), min(hint, s.longestHint))
		m.hint, m.hintedAt = hint, now
	}
}

// Abandon records an attempt that showed nothing, so that another call may make the trial.
func (s *Set) Abandon(t Turn, now time.Duration) {
	if !t.Trial {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members[t.Index].until = now
}
