package pace

import (
	"math"
	"time"
)

// The rate grows in rounds, and each refusal cuts it. The growth after a cut starts very slowly
// and speeds up, so the rate stays near a limit that holds, and soon finds one that has risen.
// The constants are tuned together against the limits in table_test.go.
const (
	firstRate = 4        // attempts a second
	minRate   = 1.0 / 60 // so that no run of refusals stalls a pool
	maxRate   = 1e6

	firstStep = 1     // the growth in a round, until the first cut
	maxStep   = 1.5   // at any time
	stepKept  = 0.04  // by a cut
	minStep   = 0.001 // after a cut
	stepGain  = 0.03  // by which the step itself grows in a round

	turnsInRound = 2
	minRound     = 150 * time.Millisecond
	hintedRound  = 300 * time.Millisecond // where a refusal costs a pause
	maxLag       = 30 * time.Second       // a refusal that takes longer ended a stream

	margin   = 0.966 // every cut goes this far under what was measured
	cutPower = 0.75  // a cut goes part of the way to the measurement, which may be off

	pauseGrowth = 2.5                  // from one probe of a closed window to the next
	maxPause    = 8 * time.Second      // between two probes of a closed window
	maxHint     = 24 * 365 * time.Hour // keeps sums of times from overflowing
	calm        = 2 * time.Minute      // without a refusal, after which the pacing stops
)

// A Pace is the rate of one quota, as learnt so far. The zero Pace is not pacing. Times count
// from any origin, are not negative and never go back. A Pace is not safe for concurrent use.
type Pace struct {
	rate  float64       // zero unless pacing
	due   time.Duration // of the next turn
	turns int64         // given out so far

	step       float64
	round      time.Duration // the least length of one
	roundBegan time.Duration
	roundTurns int
	busyUntil  time.Duration // the calls used most of a recent round's turns

	// The latest refusal that was acted on.
	actedAfter int64         // this many turns
	resumedAt  time.Duration // the end of its pause
	hint       time.Duration
	lag        time.Duration // from its turn until it came back

	refusedAt time.Duration // the latest refusal of any kind
	closed    int           // the refusals in a row with nothing accepted between them
	probing   bool          // the next turn goes alone

	meter meter
	noise noise
}

// A Turn is the permission for one attempt. The zero Turn is that of an attempt that was not paced.
type Turn struct {
	number int64 // from 1
	at     time.Duration
	rate   float64
}

// Rate returns the attempts a second, or 0 if p is not pacing.
//
// The pacing stops two minutes after the last refusal and its pause, unless the calls still use
// most of the turns. Under a slow limit refusals are rarer than that, and to stop would let
// every waiting call go at once.
func (p *Pace) Rate(now time.Duration) float64 {
	if now < max(p.refusedAt, p.resumedAt)+calm || now < p.busyUntil {
		return p.rate
	}
	return 0
}

// Due returns the earliest time of the next turn.
func (p *Pace) Due() time.Duration { return p.due }

// Forecast returns when a call would have its turn, with so many calls ahead of it and no more
// refusals. It counts on growth only before the first cut, since later growth ends in another.
func (p *Pace) Forecast(now time.Duration, ahead int) time.Duration {
	at, left, rate := max(now, p.due), float64(ahead), p.Rate(now)
	if rate == 0 {
		return now
	}
	for !p.meter.measured() && rate < maxRate {
		turns := max(turnsInRound, math.Ceil(rate*p.round.Seconds()))
		if turns >= left {
			break
		}
		at, left, rate = at+seconds(turns/rate), left-turns, rate*(1+p.step)
	}
	return at + seconds(left/rate)
}

// Take gives out the next turn. now must not be before Due.
func (p *Pace) Take(now time.Duration) Turn {
	if p.Rate(now) == 0 {
		p.rate = 0
		return Turn{}
	}
	p.turns++
	if now <= p.due+p.interval() { // a rate that nobody uses has proved nothing, and does not grow
		p.roundTurns++
	}
	switch {
	case p.roundTurns <= turnsInRound:
	case now-p.roundBegan < p.round:
		p.noise.earn()
	default:
		p.grow(now)
	}
	p.due = now + p.interval()
	if p.probing {
		p.due, p.probing = max(p.due, now+p.lag*3/2), false
	}
	return Turn{p.turns, now, p.rate}
}

// grow ends a round.
func (p *Pace) grow(now time.Duration) {
	if length := now - p.roundBegan; float64(p.roundTurns) > 0.6*p.rate*length.Seconds() {
		p.busyUntil = now + 3*length + time.Second
	}
	p.rate = min(p.rate*(1+p.step), maxRate)
	p.step = min(p.step*(1+stepGain*max(1, p.boldness())), maxStep)
	p.roundBegan, p.roundTurns = now, 1
}

// boldness makes a low rate grow faster than a high one. Without it, processes that share a
// quota would keep whatever unequal shares they happened to get.
func (p *Pace) boldness() float64 { return math.Pow(10/p.rate, 0.25) }

func (p *Pace) interval() time.Duration { return seconds(1 / p.rate) }

// Current reports whether t was given out after the latest refusal that p acted on.
func (p *Pace) Current(t Turn) bool { return t.number > p.actedAfter }

// Refused learns that the attempt of turn t was refused. A positive hint pauses all turns for
// that long.
func (p *Pace) Refused(now time.Duration, t Turn, hint time.Duration) {
	hint = min(max(hint, 0), maxHint)
	if p.Rate(now) == 0 {
		p.start(now, hint)
		return
	}
	p.refusedAt = now
	p.meter.count(t)
	if !p.Current(t) {
		p.refusedLate(now, t, hint)
		return
	}
	p.lag = min(now-t.at, maxLag)
	if hint == 0 && p.closed == 0 && p.noise.overlooks() {
		return
	}

	p.rate = min(p.rate, t.rate) // any growth since that turn was a mistake
	accepted := float64(t.number - p.actedAfter - 1 - p.noise.overlooked)
	if accepted > 0 {
		p.cut(t, accepted, hint)
		p.pause(now, hint, p.interval())
		return
	}
	// A window has closed, and the rate is not to blame for how long it stays so.
	p.closed, p.probing = p.closed+1, true
	wait := max(1/p.rate, 0.01) * math.Pow(pauseGrowth, float64(p.closed))
	p.pause(now, hint, max(p.interval(), seconds(min(wait, maxPause.Seconds()))))
}

func (p *Pace) start(now, hint time.Duration) {
	*p = Pace{rate: firstRate, step: firstStep, turns: p.turns, refusedAt: now, noise: noise{credit: firstCredit}}
	p.pause(now, hint, p.interval())
	p.meter = meter{from: Turn{number: p.turns, at: p.due}}
}

// refusedLate takes the refusal of an attempt that left before the latest one was acted on.
// The rate has answered for it already.
func (p *Pace) refusedLate(now time.Duration, t Turn, hint time.Duration) {
	if t == (Turn{}) && !p.meter.measured() { // refusals take at least this long to come back
		p.round = max(p.round, min(now-p.meter.from.at, maxLag))
	}
	p.lengthen(now, hint)
}

// lengthen obeys a hint only if it is longer than that of the latest pause, so that many
// refusals with one hint make one pause.
func (p *Pace) lengthen(now, hint time.Duration) {
	if hint > p.hint {
		p.hint, p.due = hint, max(p.due, now+min(hint, maxHint))
		p.actedAfter, p.resumedAt, p.noise.overlooked = p.turns, p.due, 0
	}
}

// cut lowers the rate toward what the server has been accepting.
func (p *Pace) cut(t Turn, accepted float64, hint time.Duration) {
	measured, requests := p.meter.measure(t, accepted, float64(p.noise.overlooked), p.rate)
	p.noise.noteCut(accepted, min(p.rate, measured), p.closed)

	share := min(max(measured/p.rate, 1/requests), 1) // a few requests cannot justify a deep cut
	p.rate = max(p.rate*margin*math.Pow(share, cutPower), minRate)
	p.step, p.closed = max(p.step*stepKept, minStep*p.boldness()), 0

	if rate, ok := p.noise.undo(p.rate, hint); ok {
		p.rate, p.meter = min(rate, maxRate), meter{from: t, accepted: 1, seconds: 1 / rate}
	}
}

// pause holds all turns for the hint, or for least if that is longer, and starts a round.
func (p *Pace) pause(now, hint, least time.Duration) {
	p.due = max(p.due, now+max(hint, least))
	p.round = max(minRound, p.lag*4/3) // a round's refusals are back before the next one

	// An honest hint lasts until a window opens, so most of its pause was no loss. The same long
	// hint twice is a fixed penalty: time lost, and a reason to risk the next refusal much later.
	lost, patience := hint/3, hint/90
	if hint == p.hint && hint > 2*time.Second {
		lost, patience = hint/3*2, hint/8
	}
	if hint > 0 {
		p.meter.excused += min(hint, lost+time.Second*2/3)
		p.round = max(p.round, hintedRound)
	}
	if p.meter.measured() {
		p.round = max(p.round, patience)
	}

	p.actedAfter, p.resumedAt, p.hint = p.turns, p.due, hint
	p.roundBegan, p.roundTurns, p.noise.overlooked = p.due, 0, 0
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
