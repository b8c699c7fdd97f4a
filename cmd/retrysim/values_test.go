package main

import (
	"math"
	"testing"
	"time"
)

func FuzzFlagValues(f *testing.F) {
	for _, text := range []string{"200/s", "1k", "08", "70%", "p50=40ms,p99=400ms", "1m 30s", "nan"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseRate(text)
		_, _ = parseSeed(text)
		if n, err := parseCount(text); err == nil && (n > math.MaxInt32 || n < -math.MaxInt32) {
			t.Errorf("%q is the count %d", text, n)
		}
		if chance, err := parseChance(text); err == nil && chance > 1 {
			t.Errorf("%q is the chance %v", text, chance)
		}
		if p50, p99, err := parseLatency(text, time.Nanosecond); err == nil && (p50 < 0 || p99 < 0) {
			t.Errorf("%q is the latency %v, %v", text, p50, p99)
		}
	})
}
