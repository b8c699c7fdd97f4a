package retrysim

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestAgendaAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var a agenda
	var pending []time.Duration
	for i := range 100 { // more than a page of ties, under the lowest digit and a higher one
		pending = append(pending, time.Duration(i%2*1000))
		a.add(&call{at: pending[i]})
	}
	for i := 0; i < 5000 || len(pending) > 0; i++ {
		if i < 5000 && r.IntN(5) < 3 {
			at := a.now + time.Duration(r.Int64()>>(12+r.IntN(55))) // ties and every digit
			a.add(&call{at: at})
			pending = append(pending, at)
			continue
		}
		slices.Sort(pending)
		var e call
		ok := a.pop(&e)
		if ok != (len(pending) > 0) || ok && e.at != pending[0] {
			t.Fatalf("step %d: popped %v, %v from %v", i, e.at, ok, pending)
		}
		pending = pending[min(1, len(pending)):]
	}
}
