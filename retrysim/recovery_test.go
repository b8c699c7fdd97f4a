package retrysim

import (
	"testing"
	"time"
)

func TestRecoveryNeedsFiveGoodSecondsRunning(t *testing.T) {
	for perSecond, want := range map[string]time.Duration{ // successes from the stall's end, with a target of 2
		"22222":       0,
		"1199222":     2 * time.Second,
		"2222122222":  5 * time.Second,
		"2222022222":  5 * time.Second,
		"2222":        -1,
		"00000022222": -1, // calls stop arriving after ten seconds
	} {
		const from = 1500 * time.Millisecond
		r := recovery{from: from, until: from + 10*time.Second, target: 2}
		for second, digit := range perSecond {
			for range digit - '0' {
				r.success(from + time.Duration(second)*time.Second)
			}
		}
		if r.done != (want >= 0) || r.done && r.took() != want {
			t.Errorf("%s: done is %v after %v, want %v", perSecond, r.done, r.took(), want)
		}
	}
}
