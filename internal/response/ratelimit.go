package response

import (
	"strings"
	"time"
)

// spentQuota reads the header RateLimit, and returns the longest wait of the quotas that have
// nothing remaining. The IETF's drafts have had two forms:
//
//	"hour";r=0;t=30, "day";r=7;t=9000
//	limit=100, remaining=0, reset=30
func spentQuota(value string, _ Header) (wait time.Duration, found bool) {
	var whole quota // of the second form
	for member := range strings.SplitSeq(withoutStrings(strings.ToLower(value)), ",") {
		var one quota
		for parameter := range strings.SplitSeq(member, ";") {
			key, v, _ := strings.Cut(parameter, "=")
			v = strings.TrimSpace(v)
			switch strings.TrimSpace(key) {
			case "r":
				one.spent = isZero(v)
			case "t":
				one.seconds, one.timed = number(v)
			case "remaining":
				whole.spent = isZero(v)
			case "reset":
				whole.seconds, whole.timed = number(v)
			}
		}
		wait, found = one.atLeast(wait, found)
	}
	return whole.atLeast(wait, found)
}

type quota struct {
	spent, timed bool
	seconds      float64
}

// atLeast adds q's wait, if it has one, to what has been found so far.
func (q quota) atLeast(wait time.Duration, found bool) (time.Duration, bool) {
	if q.spent && q.timed {
		return max(wait, duration(q.seconds)), true
	}
	return wait, found
}

// withoutStrings drops the quoted names, which may hold commas and semicolons.
func withoutStrings(value string) string {
	var quoted, escaped bool
	return strings.Map(func(r rune) rune {
		switch {
		case escaped:
			escaped = false
		case r == '"':
			quoted = !quoted
		case !quoted:
			return r
		case r == '\\':
			escaped = true
		}
		return -1
	}, value)
}
