package retryhttp

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/neterr"
	"github.com/robustretry/retry/internal/response"
)

// RetryableStatus reports whether code is 408, 425, 429, 500, 502, 503, 504, 520
// to 524, or 529. None of them promises that the request was not applied.
func RetryableStatus(code int) bool { return response.RetryableStatus(code) }

// IsRetryable is [retry.IsRetryable]. For a [*StatusError] it is true if the status is a
// [RetryableStatus], 403 with a hint, or 413 with Retry-After. The headers X-Should-Retry and
// Stripe-Should-Retry override that, either way.
func IsRetryable(err error) bool { return retry.IsRetryable(err) }

// A StatusError is a response as an error.
type StatusError struct {
	StatusCode int
	Header     http.Header
	Body       []byte // the first 4 KiB
}

func statusOf(resp *http.Response) *StatusError {
	return &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
}

// Error returns the status alone, because headers and bodies may hold secrets.
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
}

// ErrorType returns the status code, such as "503", for logs and metrics.
func (e *StatusError) ErrorType() string { return strconv.Itoa(e.StatusCode) }

// RetryAfter returns the wait that the response asks for, which makes it a hint
// to any [retry.Policy]. It reads Retry-After-Ms and its like, then Retry-After,
// and only without those the reset time of a rate limit that has nothing remaining.
// A date is measured against the Date header if there is one.
//
// The result is zero if no header is there, readable and in the future, and the
// longest Duration if the wait is longer still.
func (e *StatusError) RetryAfter() time.Duration { return response.Hint(e.Header) }

// When a proxy refuses CONNECT, net/http keeps only the reason phrase. These are
// the phrases that say to try again, in lower case.
var connectRefusals = map[string]int{
	"too many requests":               http.StatusTooManyRequests,
	"bad gateway":                     http.StatusBadGateway,
	"proxy error":                     http.StatusBadGateway, // Apache
	"service unavailable":             http.StatusServiceUnavailable,
	"service temporarily unavailable": http.StatusServiceUnavailable, // nginx
	"gateway timeout":                 http.StatusGatewayTimeout,
	"gateway time-out":                http.StatusGatewayTimeout, // nginx, and RFC 2616
}

// refusedConnect returns the status with which a proxy refused to open a tunnel
// for req, if that is what err is, or else 0.
func refusedConnect(req *http.Request, err error) (code int) {
	if req.URL != nil && req.URL.Scheme == "https" {
		errtree.Any(err, func(err error) bool {
			code = connectRefusals[strings.ToLower(strings.TrimSpace(neterr.Words(err)))]
			return code != 0
		})
	}
	return code
}
