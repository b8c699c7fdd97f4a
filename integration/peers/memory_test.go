package peers_test

import (
	"context"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"
)

// The heap and stack that each of 100,000 waiting calls holds. make bench-peers
// runs each contestant in a process of its own, because the runtime reuses dead
// goroutines and learns its initial stack size from earlier ones.
func BenchmarkWaiting(b *testing.B) {
	const waiting = 100_000
	for _, c := range contestants {
		b.Run("impl="+c.name, func(b *testing.B) {
			ctx, cancel := context.WithCancel(b.Context())
			var wg sync.WaitGroup
			defer wg.Wait()
			defer cancel()
			calls := c.build(setup{ctx: ctx, op: &operation{fails, errFlaky, 0}, wait: time.Hour})

			before := held()
			for range waiting {
				wg.Go(func() { _ = calls(1) })
			}
			blocked := []metrics.Sample{{Name: "/sched/goroutines/waiting:goroutines"}}
			for metrics.Read(blocked); blocked[0].Value.Uint64() < waiting; metrics.Read(blocked) {
				runtime.Gosched()
			}
			b.ReportMetric(float64(held()-before)/waiting, "B/call")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func held() int64 {
	for range 3 { // each collection may halve a stack
		runtime.GC()
	}
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}
