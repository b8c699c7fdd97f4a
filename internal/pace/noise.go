package pace

import "time"

// noise keeps refusals that come at random, whatever the rate, from cutting it to nothing.
//
// Overlooking all that are rarer than some share would be simpler. But a real limit would then
// refuse that share too, and of several processes on one quota the most tolerant would take it all.
type noise struct {
	credit     float64 // how many refusals may be overlooked
	overlooked int64   // since the latest that was acted on

	peak    float64 // the highest rate that was accepted before the present fall
	spacing float64 // a moving mean of the requests accepted between two cuts
}

// firstCredit keeps a chance refusal from ending the first quick growth.
const firstCredit = 2

// earn is called for each turn beyond those that a round needs. At a high rate a round has many,
// so the rate would grow too slowly to make up for even one refusal in a hundred.
func (n *noise) earn() { n.credit = min(n.credit+0.013, 3) }

// overlooks reports whether to ignore a refusal that has no hint.
func (n *noise) overlooks() bool {
	if n.credit < 1 {
		return false
	}
	n.credit--
	n.overlooked++
	return true
}

// noteCut takes in a cut from rate, after so many requests were accepted and so many in a row refused.
func (n *noise) noteCut(accepted, rate float64, closed int) {
	n.peak = max(n.peak, rate)
	n.spacing += (min(accepted, 40) - n.spacing) / 5
	if closed >= 3 { // chance does not do that
		n.spacing = 0
	}
}

// undo returns a rate to try in place of one that has fallen far for no good reason. A rate that
// is that much too high gets dense refusals, so sparse ones cannot explain such a fall. The rate to
// try is above the peak, which noise may have kept low. If it is too high, that shows at once.
// A hint rules it out: its pause refills the quota, which makes a real limit's refusals sparse too.
func (n *noise) undo(rate float64, hint time.Duration) (_ float64, ok bool) {
	peak := n.peak
	if rate >= 0.64*peak {
		return 0, false
	}
	n.peak = 0
	return 1.65 * peak, hint == 0 && n.spacing >= 7
}
