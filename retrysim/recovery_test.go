package retrysim

import (
	"strings"
	"testing"
	"time"
)

func TestRecoveryEndsWithTheLastSecondThatCostsCalls(t *testing.T) {
	const never = -1
	// Each word is a second from the stall's end: s is a call that succeeds, f one that
	// would have failed anyway, L one that is lost to the stall, and a a lost attempt.
	for events, want := range map[string]time.Duration{
		"s s s s s s s s s s":    0,
		". . . . . . . . . .":    0, // no call is no loss
		"f ff s f . . f f f f":   0,
		"L L s s s s s s s s":    2 * time.Second,
		"L . . L s s s s s s":    4 * time.Second, // a lull is no recovery
		"L Lssss s s s s s s s":  time.Second,     // a fifth is tolerated
		"aas s s s s s s s s s":  0,
		"L L L L L L . . . .":    never,
		"s s s s s s s s s s L":  never, // the last calls end after the arrivals do
		"a a a a a aa aas a a a": never, // no call is lost, but few get through
	} {
		const from = 1500 * time.Millisecond
		r := newRecovery(from, from+10*time.Second, 1)
		for second, word := range strings.Fields(events) {
			now := from + time.Duration(second)*time.Second
			for _, event := range word {
				switch event {
				case 's':
					r.succeeded(now)
				case 'a':
					r.attemptLost(now)
				case 'f', 'L':
					r.callEnded(now, event == 'L')
				}
			}
		}
		if r.done() != (want != never) || r.done() && r.took() != want {
			t.Errorf("%s: done is %v after %v, want %v", events, r.done(), r.took(), want)
		}
	}
}
