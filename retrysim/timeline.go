package retrysim

import "time"

// The kinds of event that a timeline counts.
const (
	load = iota
	successes
	turns // that a pacer gave out
	paces // the sum of the pace at each of those
	kinds
)

const maxBuckets = 512

// A timeline counts events in buckets of time. It doubles its step as a run
// goes on, so its size is bounded.
type timeline struct {
	step    time.Duration
	used    int
	latest  int // the bucket of the latest event
	buckets [maxBuckets][kinds]float64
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

func (t *timeline) notePace(at time.Duration, rate float64) {
	t.count(turns, at)
	t.buckets[t.latest][paces] += rate
}

// pace returns the mean pace at the turns of each step, or nil if there were none. A step
// that falls between two attempts keeps the pace before it.
func (t *timeline) pace() []float64 {
	var rates []float64
	previous := 0 // the latest step with an attempt
	for i, bucket := range t.buckets[:t.used] {
		if rates == nil && bucket[turns] > 0 {
			rates = make([]float64, t.used)
		}
		if rates == nil || bucket[load] == 0 {
			continue
		}
		for between := previous + 1; between < i; between++ {
			rates[between] = rates[previous]
		}
		rates[i], previous = bucket[paces]/max(bucket[turns], 1), i
	}
	return rates
}

func (t *timeline) coarsen() {
	old := t.buckets
	*t = timeline{step: 2 * t.step, used: (t.used + 1) / 2}
	for i, bucket := range old {
		for kind, sum := range bucket {
			t.buckets[i/2][kind] += sum
		}
	}
}

// rates returns one kind as events a second, in the mean run.
func (t *timeline) rates(kind, runs int) []float64 {
	rates := make([]float64, t.used)
	for i := range rates {
		rates[i] = t.buckets[i][kind] / float64(runs) / t.step.Seconds()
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
