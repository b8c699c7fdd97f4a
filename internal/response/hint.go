package response

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// hintHeaders are read in order, and the first that asks for a wait decides.
var hintHeaders = [...]struct {
	name string
	read func(value string, h Header) (time.Duration, bool)

	// A rate limit's reset time rides on every response, so it counts only when
	// this other header is 0.
	remaining string
}{
	{name: "Retry-After-Ms", read: milliseconds},                                           // the SDKs of OpenAI, Anthropic and Azure
	{name: "X-Ms-Retry-After-Ms", read: milliseconds},                                      // Azure's SDK
	{name: "X-Amz-Retry-After", read: milliseconds},                                        // aws-sdk-go-v2, aws/retry
	{name: "Retry-After", read: secondsOrDate},                                             // RFC 9110, section 10.2.3
	{name: "Ratelimit", read: spentQuota},                                                  // the IETF's draft
	{name: "X-Ratelimit-Reset-After", read: resetTime, remaining: "X-Ratelimit-Remaining"}, // Discord
	{name: "X-Ratelimit-Reset", read: resetTime, remaining: "X-Ratelimit-Remaining"},       // GitHub
	{name: "X-Rate-Limit-Reset", read: resetTime, remaining: "X-Rate-Limit-Remaining"},     // the same, spelt otherwise
	{name: "Ratelimit-Reset", read: resetTime, remaining: "Ratelimit-Remaining"},           // GitLab, and early drafts
}

// Hint returns the wait that a response asks for. It is zero if there is none,
// or it is unreadable or in the past, and the longest Duration if it is longer still.
func Hint(h Header) time.Duration {
	wait, _ := hint(h)
	return wait
}

// hint also reports whether there was one, which may have been for no wait at all.
func hint(h Header) (wait time.Duration, found bool) {
	for i := range hintHeaders {
		header := &hintHeaders[i]
		if len(h[header.name]) == 0 || header.remaining != "" && !isZero(get(h, header.remaining)) {
			continue
		}
		value := get(h, header.name)
		if header.name == "Ratelimit" { // a list, which may take several lines
			value = strings.Join(h[header.name], ",")
		}
		wait, ok := header.read(value, h)
		if wait > 0 {
			return wait, true
		}
		found = found || ok
	}
	return 0, found
}

func milliseconds(value string, _ Header) (time.Duration, bool) {
	n, ok := number(value)
	return duration(n / 1000), ok
}

func secondsOrDate(value string, h Header) (time.Duration, bool) {
	if n, ok := number(value); ok {
		return duration(n), true
	}
	at, ok := parseDate(value)
	return until(at, h), ok
}

// resetTime tells a wait from a time since 1970 by its size.
func resetTime(value string, h Header) (time.Duration, bool) {
	const year2001 = 1e9
	n, ok := number(value)
	if !ok || n < year2001 {
		return secondsOrDate(value, h)
	}
	if n >= 1000*year2001 {
		n /= 1000 // it was in milliseconds
	}
	return until(time.Unix(0, 0).Add(duration(n)), h), true
}

// spentQuota reads a list such as `"hour";r=0;t=30, "day";r=7;t=9000`, and returns
// the longest wait t of the quotas that have nothing remaining.
func spentQuota(value string, _ Header) (wait time.Duration, found bool) {
	for quota := range strings.SplitSeq(strings.ToLower(value), ",") {
		var spent, timed bool
		var seconds float64
		for parameter := range strings.SplitSeq(quota, ";") {
			key, v, _ := strings.Cut(parameter, "=")
			switch strings.TrimSpace(key) {
			case "r":
				spent = isZero(strings.TrimSpace(v))
			case "t":
				seconds, timed = number(strings.TrimSpace(v))
			}
		}
		if spent && timed {
			wait, found = max(wait, duration(seconds)), true
		}
	}
	return wait, found
}

// number reads digits, with or without a fraction. Too many digits give +Inf.
func number(value string) (float64, bool) {
	if value == "" || strings.Trim(value, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(value, 64)
	return n, err == nil || n > 0
}

func isZero(value string) bool {
	n, ok := number(value)
	return ok && n == 0
}

func duration(seconds float64) time.Duration {
	if ns := math.Round(seconds * float64(time.Second)); ns < math.MaxInt64 {
		return time.Duration(ns)
	}
	return math.MaxInt64
}

// until measures against the response's Date, because the server's clock may not
// be ours.
func until(at time.Time, h Header) time.Duration {
	now, ok := parseDate(get(h, "Date"))
	if !ok {
		now = time.Now()
	}
	return max(at.Sub(now), 0)
}

// parseDate reads HTTP's three forms of a date. It also takes any letter case,
// and the "UTC" that time.RFC1123 writes.
func parseDate(value string) (time.Time, bool) {
	value = strings.Replace(strings.ToUpper(value), "UTC", "GMT", 1)
	for _, layout := range [...]string{"Mon, 02 Jan 2006 15:04:05 GMT", time.RFC850, time.ANSIC} {
		if at, err := time.Parse(layout, value); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
