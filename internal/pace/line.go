package pace

import (
	"container/heap"
	"container/list"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// A Line is a [Pace] on the real clock, with a queue of the goroutines that wait for a turn.
// It has no goroutine of its own: the first in the queue keeps the timer. The zero Line is
// ready for use, and safe for concurrent use.
type Line struct {
	pacing atomic.Bool

	mu       sync.Mutex
	pace     Pace
	origin   time.Time // of the Pace's times
	queue    list.List // of *waiter
	byLatest waiters
	slowest  time.Duration // of the recent attempts that succeeded
}

// Never is the bound of a call that has none.
const Never = time.Duration(math.MaxInt64)

// Bounds are how long from now a call can wait.
type Bounds struct {
	Start time.Duration // its attempt must have started by then
	End   time.Duration // and must have ended before then
}

// A Verdict says whether a call has its turn.
type Verdict uint8

// The verdicts.
const (
	InTime Verdict = iota
	PastStart
	PastEnd
	Canceled
)

// A waiter is one call in the queue.
type waiter struct {
	wake   chan struct{}
	place  *list.Element // nil once it has left
	index  int           // in byLatest
	latest time.Duration // at which a turn is of use
	late   Verdict       // the bound that sets latest

	turn    Turn
	verdict Verdict
}

// Pacing reports whether attempts may have to wait. It costs one atomic load.
func (l *Line) Pacing() bool { return l.pacing.Load() }

// lock returns the time, which is read under the lock so that it never goes back.
func (l *Line) lock() (now time.Duration) {
	l.mu.Lock()
	if l.origin.IsZero() {
		l.origin = time.Now()
	}
	return time.Since(l.origin)
}

// Rate is [Pace.Rate].
func (l *Line) Rate() float64 {
	now := l.lock()
	defer l.mu.Unlock()
	return l.pace.Rate(now)
}

// Current is [Pace.Current].
func (l *Line) Current(t Turn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pace.Current(t)
}

// Refused is [Pace.Refused]. It sends away the waiting calls that the pause makes late.
func (l *Line) Refused(t Turn, hint time.Duration) {
	now := l.lock()
	defer l.mu.Unlock()
	l.pace.Refused(now, t, hint)
	l.pacing.Store(true)
	l.dismissLate(now)
}

// Lengthen takes a further hint of an attempt whose refusal has been reported.
func (l *Line) Lengthen(hint time.Duration) {
	now := l.lock()
	defer l.mu.Unlock()
	l.pace.lengthen(now, hint)
	l.dismissLate(now)
}

// Succeeded notes how long the attempt of turn t took.
func (l *Line) Succeeded(t Turn) {
	now := l.lock()
	defer l.mu.Unlock()
	l.slowest = max(now-t.at, l.slowest/10*9)
}

// Forecast returns the verdict that a call would get at once if it joined now.
func (l *Line) Forecast(b Bounds) Verdict {
	now := l.lock()
	defer l.mu.Unlock()
	return l.forecast(now, b)
}

func (l *Line) forecast(now time.Duration, b Bounds) Verdict {
	if wait, late := l.longestWait(b); l.pace.Forecast(now, l.queue.Len())-now > wait {
		return late
	}
	return InTime
}

// longestWait returns how long a call can wait, and which bound says so. Behind other calls it
// leaves time for the attempt itself. Otherwise, under more demand than the quota allows, every
// turn would come just before its call's deadline and be wasted.
func (l *Line) longestWait(b Bounds) (time.Duration, Verdict) {
	if b.End != Never && l.queue.Len() > 0 {
		b.End -= min(l.slowest, b.End/4*3)
	}
	if b.Start < b.End {
		return max(b.Start, 0), PastStart
	}
	return max(b.End-1, 0), PastEnd
}

// Wait returns the caller's turn when it is due, or returns as soon as it is clear that the
// turn would be too late, or done is closed. Turns are given in the order of arrival.
func (l *Line) Wait(done <-chan struct{}, b Bounds) (Turn, Verdict) {
	w, turn, verdict := l.join(b)
	if w == nil {
		return turn, verdict
	}
	for {
		due, waiting := l.advance(w)
		if !waiting {
			return w.turn, w.verdict
		}
		select {
		case <-due:
		case <-w.wake:
		case <-done:
			l.cancel(w)
			return Turn{}, Canceled
		}
	}
}

// join returns a place in the queue, or else the outcome for a call that need not wait.
func (l *Line) join(b Bounds) (*waiter, Turn, Verdict) {
	now := l.lock()
	defer l.mu.Unlock()
	if l.queue.Len() == 0 && l.pace.Due() <= now {
		return nil, l.take(now), InTime
	}
	if verdict := l.forecast(now, b); verdict != InTime {
		return nil, Turn{}, verdict
	}
	wait, late := l.longestWait(b)
	w := &waiter{wake: make(chan struct{}, 1), latest: now + min(wait, Never-now), late: late}
	w.place = l.queue.PushBack(w)
	heap.Push(&l.byLatest, w)
	return w, Turn{}, InTime
}

func (l *Line) take(at time.Duration) Turn {
	turn := l.pace.Take(at)
	if turn == (Turn{}) {
		l.pacing.Store(false)
	}
	return turn
}

// catchUp is how late a timer may be without lowering the rate. Timers are good to about a
// millisecond, so without it no pace could pass a thousand turns a second.
const catchUp = 2 * time.Millisecond

// advance gives out the turns that are due. If w is then first in the queue, it returns w's timer.
func (l *Line) advance(w *waiter) (due <-chan time.Time, waiting bool) {
	now := l.lock()
	defer l.mu.Unlock()
	for l.queue.Len() > 0 && l.pace.Due() <= now {
		first := l.first()
		first.turn = l.take(max(l.pace.Due(), now-catchUp))
		l.leave(first, InTime)
	}
	l.dismissLate(now)
	if w.place != nil && l.first() == w {
		due = time.After(l.pace.Due() - now)
	}
	return due, w.place != nil
}

// dismissLate sends away the calls for which even the next turn is too late.
func (l *Line) dismissLate(now time.Duration) {
	for len(l.byLatest) > 0 && l.byLatest[0].latest < max(now, l.pace.Due()) {
		l.leave(l.byLatest[0], l.byLatest[0].late)
	}
}

func (l *Line) cancel(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.place != nil {
		l.leave(w, Canceled)
	}
}

func (l *Line) first() *waiter { return l.queue.Front().Value.(*waiter) }

// leave takes w out of the queue and wakes it. If it was first, the next one takes over the timer.
func (l *Line) leave(w *waiter, verdict Verdict) {
	wasFirst := l.first() == w
	l.queue.Remove(w.place)
	heap.Remove(&l.byLatest, w.index)
	w.place, w.verdict = nil, verdict
	w.signal()
	switch {
	case l.queue.Len() == 0:
		l.byLatest = nil // or a crowd that has gone would keep its memory
	case wasFirst:
		l.first().signal()
	}
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// waiters is a [heap.Interface] whose top is the call that can wait the least.
type waiters []*waiter

func (h waiters) Len() int           { return len(h) }
func (h waiters) Less(i, j int) bool { return h[i].latest < h[j].latest }

func (h waiters) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *waiters) Push(x any) {
	w := x.(*waiter)
	w.index, *h = len(*h), append(*h, w)
}

func (h *waiters) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return w
}
