package retrysim

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/robustretry/retry"
)

// The policies that Tune always reports, but for their timeout. A test holds the second
// to retry.Recommended.
const (
	noRetries   = "attempts=1"
	recommended = "attempts=4 base=100ms jitter=full budget=adaptive"
)

// timeoutKey returns the key for a timeout, or for none if d is negative.
func timeoutKey(d time.Duration) string {
	if d < 0 {
		return " timeout=none"
	}
	return " timeout=" + d.String()
}

// searchSpace returns the policies to try for a filled Outage, in the order in which to
// try them. Each text names every key in which the zero Policy and Recommended differ, so
// it means the same over either.
func searchSpace(s Outage, random *rand.Rand) []string {
	timeouts := timeoutKeys(s)
	texts := product([]string{"attempts=2", "attempts=3", "attempts=4", "attempts=6"},
		[]string{" base=20ms", " base=100ms", " base=1s", " base=5s"},
		[]string{" jitter=full", " jitter=20%"},
		[]string{" budget=adaptive", " budget=10%", " budget=none"},
		timeouts)
	texts = append(texts, product([]string{noRetries}, timeouts)...)
	random.Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
	if s.RateLimit == 0 {
		return texts
	}
	paced := product([]string{"attempts=20", "attempts=4"}, []string{" base=100ms jitter=full budget=adaptive pace=adaptive"}, timeouts)
	return append(paced, texts...)
}

func timeoutKeys(s Outage) []string {
	// A timeout either cuts off the slowest requests, or outwaits a queue too.
	slow := max(s.sizing().latency().median, s.LatencyP99)
	timeouts := []string{timeoutKey(s.Timeout)}
	for _, d := range []time.Duration{2 * slow, max(4*slow, time.Second), max(8*slow, 5*time.Second)} {
		if d = roundUp(d); s.Deadline == 0 || d < s.Deadline {
			timeouts = union(timeouts, timeoutKey(d))
		}
	}
	if s.Timeout > 0 {
		timeouts = append(timeouts, timeoutKey(noTimeout))
	}
	return timeouts
}

// roundUp returns d with two digits at most.
func roundUp(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return (d + unit - 1).Truncate(unit)
}

// spares reports whether a text of the search space limits the load that it adds.
func spares(text string) bool { return !strings.Contains(text, "budget=none") }

// product returns every text that takes one piece from each of the choices.
func product(choices ...[]string) []string {
	if len(choices) == 0 {
		return []string{""}
	}
	var texts []string
	for _, rest := range product(choices[1:]...) {
		for _, piece := range choices[0] {
			texts = append(texts, piece+rest)
		}
	}
	return texts
}

func union(texts []string, more ...string) []string {
	texts = slices.Clone(texts)
	for _, text := range more {
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

func policyOf(text string) retry.Policy {
	p, _ := retry.ParsePolicy(text, retry.Policy{}) // the text is our own
	return p
}

func candidateOf(text string) Candidate {
	return Candidate{Name: text, Policy: func() retry.Policy { return policyOf(text) }, NoTimeout: true}
}
