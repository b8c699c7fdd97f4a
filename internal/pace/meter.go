package pace

import "time"

// A meter measures the rate at which the server accepts requests, from one cut to the next.
// The quota was used up at both ends, so whatever got through between them is what it allows.
type meter struct {
	from     Turn          // whose refusal caused the latest cut
	refusals int64         // of later turns
	excused  time.Duration // the part of the pauses since then that does not count

	accepted, seconds float64 // sums over the past, which fades
}

// memory is the share of the older measurements that a new one keeps.
const memory = 0.75

func (m *meter) measured() bool { return m.seconds > 0 }

// count notes the refusal of t.
func (m *meter) count(t Turn) {
	if t.number > m.from.number {
		m.refusals++
	}
}

// measure ends a measurement at t, whose refusal has been counted, and begins the next. At
// least so many requests were accepted, and so many refusals are taken for acceptances. It
// returns the rate, and the number of requests that it has seen. Turns came no faster than limit.
func (m *meter) measure(t Turn, atLeast, overlooked, limit float64) (rate, requests float64) {
	accepted := max(atLeast, float64(t.number-m.from.number-m.refusals))
	requests = accepted + float64(m.refusals)
	*m = meter{
		from:     t,
		accepted: memory*m.accepted + accepted + overlooked,
		seconds:  memory*m.seconds + max((t.at-m.from.at-m.excused).Seconds(), accepted/limit),
	}
	return m.accepted / m.seconds, requests
}
