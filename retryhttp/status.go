package retryhttp

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry"
)

// RetryableStatus reports whether code is 408, 425, 429, 500, 502, 503 or 504.
// None of them promises that the request was not applied.
func RetryableStatus(code int) bool {
	switch code {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// IsRetryable reports whether err is transient or holds a [*StatusError] with a
// [RetryableStatus], and no inner policy has exhausted it. Beyond
// [retry.IsTransient] it knows the lost connections that net/http reports only
// in words, such as GOAWAY, and it refuses what a [Transport] found unsafe to
// repeat even after [http.Client.Timeout] has stripped the error's marks.
func IsRetryable(err error) bool {
	text := fmt.Sprint(err)
	if retry.IsExhausted(err) || strings.Contains(text, mayBeApplied) {
		return false
	}
	return retryable(err) || slices.ContainsFunc(lostConnection, func(words string) bool { return strings.Contains(text, words) })
}

var retryable = retry.Or(
	retry.AsFunc(func(e *StatusError) bool { return RetryableStatus(e.StatusCode) }),
	retry.IsTransient,
	retry.Is(net.ErrClosed), // when the server hangs up during an upload, net/http may close the connection first
)

// mayBeApplied is in the text of the errors that a Transport makes permanent.
// When http.Client's Timeout passes, their text is all that it keeps.
const mayBeApplied = "not safe to repeat, because it may have been applied"

var lostConnection = []string{
	"http: server closed idle connection",
	"http2: server sent GOAWAY",
	"http2: Transport received GOAWAY",
	"http2: Transport: cannot retry err",
	"http2: client connection lost",
}

// A StatusError is a response as an error.
type StatusError struct {
	StatusCode int
	Header     http.Header
	Body       []byte // the first 4 KiB
}

// Error returns the status alone, because headers and bodies may hold secrets.
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
}

// RetryAfter returns the wait that the Retry-After header asks for, which makes
// it a hint to any [retry.Policy]. The header holds seconds, fractions included,
// or a date, which is measured against the Date header if there is one. The
// result is zero if the header is missing, unreadable or in the past, and the
// longest Duration if it is longer still.
func (e *StatusError) RetryAfter() time.Duration {
	value := strings.TrimSpace(e.Header.Get("Retry-After"))
	if strings.Trim(value, "0123456789.") == "" {
		// Nonsense gives 0 and too many digits give +Inf, which both serve.
		seconds, _ := strconv.ParseFloat(value, 64)
		if ns := math.Round(seconds * float64(time.Second)); ns < math.MaxInt64 {
			return time.Duration(ns)
		}
		return math.MaxInt64
	}
	at, err := parseDate(value)
	if err != nil {
		return 0
	}
	now, err := parseDate(e.Header.Get("Date")) // the server's clock may not be ours
	if err != nil {
		now = time.Now()
	}
	return max(at.Sub(now), 0)
}

// parseDate also takes any letter case, and the "UTC" that time.RFC1123 writes.
func parseDate(value string) (time.Time, error) {
	return http.ParseTime(strings.Replace(strings.ToUpper(strings.TrimSpace(value)), "UTC", "GMT", 1))
}
