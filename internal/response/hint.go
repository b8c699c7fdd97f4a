package response

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// A hintHeader is a header that may ask for a wait.
type hintHeader struct {
	name string
	read func(value string, h Header) (time.Duration, bool)

	// A rate limit's reset time rides on every response, so it counts only when
	// this other header is 0.
	remaining string
}

// retryHeaders say when to retry. The first that asks for a wait decides.
var retryHeaders = [...]hintHeader{
	{name: "Retry-After-Ms", read: milliseconds},      // the SDKs of OpenAI, Anthropic and Azure
	{name: "X-Ms-Retry-After-Ms", read: milliseconds}, // Azure's SDK
	{name: "X-Amz-Retry-After", read: milliseconds},   // aws-sdk-go-v2, aws/retry
	{name: "Retry-After", read: secondsOrDate},        // RFC 9110, section 10.2.3
}

// quotaHeaders are ways to say when one quota is renewed. The first that asks for a wait decides.
var quotaHeaders = [...]hintHeader{
	{name: "Ratelimit", read: spentQuota},                                                  // the IETF's draft
	{name: "X-Ratelimit-Reset-After", read: resetTime, remaining: "X-Ratelimit-Remaining"}, // Discord
	{name: "X-Ratelimit-Reset", read: resetTime, remaining: "X-Ratelimit-Remaining"},       // GitHub
	{name: "X-Rate-Limit-Reset", read: resetTime, remaining: "X-Rate-Limit-Remaining"},     // the same, spelt otherwise
	{name: "Ratelimit-Reset", read: resetTime, remaining: "Ratelimit-Remaining"},           // GitLab, and early drafts
}

// modelHeaders are the two quotas of OpenAI's API and those like it. A retry needs both.
var modelHeaders = [...]hintHeader{
	{name: "X-Ratelimit-Reset-Requests", read: withUnits, remaining: "X-Ratelimit-Remaining-Requests"},
	{name: "X-Ratelimit-Reset-Tokens", read: withUnits, remaining: "X-Ratelimit-Remaining-Tokens"},
}

// Hint returns the wait that a response asks for. It is zero if there is none,
// or it is unreadable or in the past, and the longest Duration if it is longer still.
func Hint(h Header) time.Duration {
	wait, _ := hint(h)
	return wait
}

// hint also reports whether there was one, which may have been for no wait at all.
func hint(h Header) (wait time.Duration, found bool) {
	wait, found = firstHint(retryHeaders[:], h)
	if found {
		return wait, true
	}
	if age, _ := number(get(h, "Age")); age > 0 {
		return 0, false // the response came from a cache, so its quotas are out of date
	}
	wait, found = firstHint(quotaHeaders[:], h)
	for i := range modelHeaders {
		renewal, spent := modelHeaders[i].in(h)
		wait, found = max(wait, renewal), found || spent
	}
	return wait, found
}

func firstHint(headers []hintHeader, h Header) (wait time.Duration, found bool) {
	for i := range headers {
		wait, ok := headers[i].in(h)
		if wait > 0 {
			return wait, true
		}
		found = found || ok
	}
	return 0, found
}

func (header *hintHeader) in(h Header) (time.Duration, bool) {
	lines := h[header.name]
	if len(lines) == 0 || tooLong(lines) || header.remaining != "" && !isZero(get(h, header.remaining)) {
		return 0, false
	}
	if header.name == "Ratelimit" { // a list, which may take several lines
		return header.read(strings.Join(lines, ","), h)
	}
	return header.read(strings.TrimSpace(lines[0]), h)
}

// withUnits reads "1.5s" or "6m0s", or else a plain reset time.
func withUnits(value string, h Header) (time.Duration, bool) {
	if wait, err := time.ParseDuration(value); err == nil && wait >= 0 {
		return wait, true
	}
	return resetTime(value, h)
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
