package pace

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var unbounded = Bounds{Start: Never, End: Never}

func TestCancelledCallsLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Line
		l.Refused(Turn{}, time.Minute)
		done := make(chan struct{})
		var wg sync.WaitGroup
		for range 1000 {
			wg.Go(func() {
				if _, verdict := l.Wait(done, unbounded); verdict != Canceled {
					t.Errorf("verdict %v, want Canceled", verdict)
				}
			})
		}
		time.Sleep(time.Second)
		close(done)
		wg.Wait()
		if l.queue.Len() != 0 || l.byLatest != nil || l.pace.turns != 0 {
			t.Errorf("%d in the queue, room for %d in the heap and %d turns used; want none", l.queue.Len(), cap(l.byLatest), l.pace.turns)
		}
	})
}

func TestALineStopsPacingAtTheFirstTurnAfterTheCalm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Line
		l.Refused(Turn{}, time.Minute)
		time.Sleep(3 * time.Minute)
		if turn, verdict := l.Wait(nil, unbounded); turn != (Turn{}) || verdict != InTime || l.Pacing() {
			t.Errorf("turn %v, verdict %v, pacing %v; want no turn, InTime and false", turn, verdict, l.Pacing())
		}
	})
}

// The queue's own work for one turn: a call joins a crowd, and the first of the crowd leaves.
func BenchmarkTurn(b *testing.B) {
	for _, crowd := range []int{100, 100_000} {
		b.Run(fmt.Sprint("waiting=", crowd), func(b *testing.B) {
			var l Line
			l.Refused(Turn{}, time.Hour)
			bounds := Bounds{Start: Never, End: 2 * time.Hour}
			for range crowd {
				l.join(bounds)
			}
			for b.Loop() {
				l.join(bounds)
				l.leave(l.first(), InTime)
			}
		})
	}
}
