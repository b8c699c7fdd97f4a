package retrysim

import "time"

// A recovery finds when a stall stops costing calls. It counts only the failures that the
// model blames on the stall, so chance cannot delay it however few the calls are.
// The zero value never recovers.
type recovery struct {
	from    time.Duration // the end of the stall
	closing time.Duration // the start of the last stretch in which calls arrive
	until   time.Duration // its end

	second      time.Duration // the end of the second being counted, after from
	ended, lost int           // calls in it
	lastBad     time.Duration // the end of the latest bad second, after from

	// In the last stretch: attempts that the stall cost, less calls that succeeded. It shows
	// a storm under a policy so patient that it loses no call until the arrivals end.
	storm int
}

func newRecovery(from, until time.Duration, rate float64) recovery {
	// The last stretch holds a few calls, so that a lull does not pass for recovery.
	stretch := min(max(5*time.Second, seconds(5/rate)), (until-from)/2)
	return recovery{from: from, closing: until - stretch, until: until}
}

// attemptLost records an attempt that failed because of the stall.
func (r *recovery) attemptLost(now time.Duration) {
	if r.closing <= now && now < r.until {
		r.storm++
	}
}

func (r *recovery) succeeded(now time.Duration) {
	if r.closing <= now && now < r.until {
		r.storm--
	}
	r.callEnded(now, false)
}

// callEnded records a call that succeeded, failed anyway, or was lost to the stall.
func (r *recovery) callEnded(now time.Duration, lost bool) {
	if now < r.from || r.until == 0 {
		return
	}
	if now-r.from >= r.second {
		r.lastBad = r.took()
		r.second, r.ended, r.lost = (now-r.from).Truncate(time.Second)+time.Second, 0, 0
	}
	r.ended++
	if lost {
		r.lost++
	}
}

func (r *recovery) took() time.Duration {
	if 5*r.lost > r.ended {
		return r.second
	}
	return r.lastBad
}

func (r *recovery) done() bool { return r.until > 0 && r.from+r.took() <= r.closing && r.storm <= 0 }
