package quota_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/robustretry/retry/internal/quota"
)

func TestLimits(t *testing.T) {
	const s = time.Second
	for _, tt := range []struct {
		name     string
		limit    quota.Limit
		cost     float64
		at, want []time.Duration
	}{
		{"a bucket refills evenly", &quota.Bucket{Rate: 0.5, Burst: 2}, 1,
			[]time.Duration{0, 0, 0, s, 2 * s, 2 * s}, []time.Duration{0, 0, 2 * s, s, 0, 2 * s}},
		{"a bucket holds no more than its burst", &quota.Bucket{Rate: 1, Burst: 1}, 1,
			[]time.Duration{0, 9 * s, 9 * s}, []time.Duration{0, 0, s}},
		{"refusals put a bucket in debt, up to a burst", &quota.Bucket{Rate: 1, Burst: 1, CountsRefusals: true}, 1,
			[]time.Duration{0, 0, 0, 2 * s}, []time.Duration{0, 2 * s, 2 * s, 0}},
		{"a window opens all at once", &quota.Window{Quota: 4, Period: 10 * s}, 2,
			[]time.Duration{7 * s, 8 * s, 9 * s, 10 * s, 10 * s, 10 * s}, []time.Duration{0, 0, s, 0, 0, 10 * s}},
		{"a sliding window opens as it closed", &quota.Sliding{Quota: 2, Period: 10 * s}, 1,
			[]time.Duration{7 * s, 8 * s, 10 * s, 17 * s, 17 * s}, []time.Duration{0, 0, 7 * s, 0, s}},
		{"refusals keep a sliding window closed", &quota.Sliding{Quota: 1, Period: 10 * s, CountsRefusals: true}, 1,
			[]time.Duration{0, 5 * s, 10 * s, 20 * s}, []time.Duration{0, 10 * s, 10 * s, 0}},
		{"a slot is free when its request ends", &quota.Concurrency{Slots: 2}, 3,
			[]time.Duration{0, s, 2 * s, 3 * s, 3 * s}, []time.Duration{0, 0, s, 0, s}},
	} {
		var got []time.Duration
		for _, at := range tt.at {
			got = append(got, tt.limit.Admit(at, tt.cost))
		}
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s: waits (-want +got):\n%s", tt.name, diff)
		}
	}
}

func TestRetryAfterRoundsUpToSeconds(t *testing.T) {
	for wait, want := range map[time.Duration]time.Duration{1: time.Second, time.Second: time.Second, time.Second + 1: 2 * time.Second} {
		if got := quota.RetryAfter(wait); got != want {
			t.Errorf("RetryAfter(%v) = %v, want %v", wait, got, want)
		}
	}
}
