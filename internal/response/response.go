// Package response knows what an HTTP response says about retrying. It does not
// import net/http, which would add 2 MB to a program that needs only package retry.
package response

import "strings"

// A Header is an http.Header.
type Header = map[string][]string

// RetryableStatus reports whether a status alone says to try again.
func RetryableStatus(code int) bool {
	switch code {
	case 408, 425, 429, // request timeout, too early, too many requests
		500, 502, 503, 504, // internal error, bad gateway, unavailable, gateway timeout
		520, 521, 522, 523, 524, // Cloudflare could not get an answer from the origin
		529: // overloaded, at Anthropic and others
		return true
	}
	return false
}

// Retryable reports whether a response says to try again.
func Retryable(code int, h Header) bool {
	if code < 400 {
		return false
	}
	if yes, said := shouldRetry(h); said {
		return yes
	}
	switch code {
	case 403: // with a hint it is a rate limit, at GitHub
		_, hinted := hint(h)
		return hinted
	case 413: // RFC 9110 makes it temporary by Retry-After. A spent quota makes no request smaller.
		_, hinted := firstHint(retryHeaders[:], h)
		return hinted
	}
	return RetryableStatus(code)
}

// SaysStop reports whether the server has asked for no retry.
func SaysStop(h Header) bool {
	yes, said := shouldRetry(h)
	return said && !yes
}

// ShouldRetry is the header that the SDKs of OpenAI and Anthropic obey.
const ShouldRetry = "X-Should-Retry"

// shouldRetry reads the headers that override a status. Among several values, a
// "false" wins.
func shouldRetry(h Header) (yes, said bool) {
	for _, name := range [...]string{ShouldRetry, "Stripe-Should-Retry"} {
		for _, line := range h[name] {
			for value := range strings.SplitSeq(line, ",") {
				value = strings.TrimSpace(value)
				if strings.EqualFold(value, "false") {
					return false, true
				}
				yes = yes || strings.EqualFold(value, "true")
			}
		}
	}
	return yes, yes
}

func get(h Header, name string) string {
	if values := h[name]; len(values) > 0 && !tooLong(values) {
		return strings.TrimSpace(values[0])
	}
	return ""
}

// tooLong reports whether a header is far longer than any that holds a hint. net/http lets a
// server send megabytes.
func tooLong(lines []string) bool {
	left := 4 << 10
	for i := 0; i < len(lines) && left >= 0; i++ {
		left -= len(lines[i]) + 1
	}
	return left < 0
}
