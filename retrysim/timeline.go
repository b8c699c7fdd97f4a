package retrysim

import "time"

// The kinds of event that a timeline counts.
const (
	load = iota
	successes
)

const maxBuckets = 512

// A timeline counts events in buckets of time. It doubles its step as a run
// goes on, so its size is bounded.
type timeline struct {
	step    time.Duration
	used    int
	latest  int // the bucket of the latest event
	buckets [maxBuckets][2]int64
}

func (t *timeline) count(kind int, at time.Duration) {
	// Most events fall in the same bucket as the one before, which saves a slow division.
	if start := time.Duration(t.latest) * t.step; at < start || at-start >= t.step {
		for at/t.step >= maxBuckets {
			t.coarsen()
		}
		t.latest = int(at / t.step)
	}
	t.buckets[t.latest][kind]++
	t.used = max(t.used, t.latest+1)
}

func (t *timeline) coarsen() {
	old := t.buckets
	*t = timeline{step: 2 * t.step, used: (t.used + 1) / 2}
	for i, bucket := range old {
		t.buckets[i/2][load] += bucket[load]
		t.buckets[i/2][successes] += bucket[successes]
	}
}

// rates returns one kind as events a second, in the mean run.
func (t *timeline) rates(kind, runs int) []float64 {
	rates := make([]float64, t.used)
	for i := range rates {
		rates[i] = float64(t.buckets[i][kind]) / float64(runs) / t.step.Seconds()
	}
	return rates
}

// align gives timelines one step and length, because a peak's height depends on
// the step.
func align(ts []timeline) {
	step, used := time.Duration(0), 1
	for i := range ts {
		step = max(step, ts[i].step)
	}
	for i := range ts {
		for ts[i].step < step {
			ts[i].coarsen()
		}
		used = max(used, ts[i].used)
	}
	for i := range ts {
		ts[i].used = used
	}
}
