// Package retryhttp retries HTTP requests, as an [http.RoundTripper].
//
// It repeats a request only where that is safe: if the request is idempotent,
// or provably never left. It honours Retry-After, never buffers a body, and
// hands over the last response when it gives up on a status.
//
// Its names, logs and error texts carry a request's method and host and nothing
// else. [http.Client] itself adds the URL, query included, to its errors.
package retryhttp

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
)

// A Transport is an [http.RoundTripper] with retries. The zero value works. It is
// safe for concurrent use, as long as its fields do not change.
type Transport struct {
	// Base makes each attempt. Nil means [http.DefaultTransport].
	Base http.RoundTripper

	// Policy says when and how to try again, with these differences:
	//   - RetryIf judges only errors, and nil means [IsRetryable];
	//   - an empty Name means the method and the host;
	//   - AttemptTimeout runs until the response's headers arrive, and the body
	//     then lives until it is closed.
	//
	// Its other functions see a response to retry as a [*StatusError] without
	// a Body. Any other response counts as a success.
	Policy retry.Policy

	// RetryStatus picks the responses to retry. It must leave the body unread.
	// Nil means those with a [RetryableStatus].
	RetryStatus func(*http.Response) bool

	// Idempotent reports whether a request is harmless to repeat. Nil means that
	// its method is GET, HEAD, OPTIONS, TRACE, PUT or DELETE, or that it has an
	// Idempotency-Key header.
	Idempotent func(*http.Request) bool

	// AddIdempotencyKey adds that header where the method is not idempotent and
	// the header is missing: a random UUID in double quotes, the same on each
	// attempt. Set it only for servers that honour the header.
	AddIdempotencyKey bool
}

// NewClient returns a client that retries under p, over [http.DefaultTransport].
// It panics if p is invalid.
func NewClient(p retry.Policy) *http.Client {
	if err := p.Validate(); err != nil {
		panic(err)
	}
	return &http.Client{Transport: &Transport{Policy: p}}
}

// RoundTrip sends req, with retries. It never changes req and always closes its
// body. A body is replayed through GetBody; without that it is sent once.
//
// If it gives up on a status it returns that response, unread, and a nil error,
// unless the request's context has ended. An invalid Policy is an error, and
// nothing is sent.
//
// If a request may have been applied and sending it afresh would not be safe,
// the error is [retry.Permanent], so that no policy further out repeats it.
// [Check] does the same for a response.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := t.newExchange(req)
	p := t.Policy
	p.RetryIf, p.Observer = x.retryIf, x.observe
	p.AttemptTimeout = min(p.AttemptTimeout, 0) // send times attempts; a negative value stays, to be refused
	if p.Name == "" {
		p.Name = describe(req)
	}

	err := retry.DoVoid(req.Context(), p, x.attempt)
	switch {
	case err == nil:
		if RetryableStatus(x.resp.StatusCode) && x.unsafeAfresh() { // RetryStatus let it pass, but IsRetryable would not
			return noteVerdict(x.resp, x.req, nil, true), nil
		}
		return x.resp, nil
	case !x.started && req.Body != nil:
		_ = req.Body.Close()
	case x.resp != nil && req.Context().Err() == nil:
		return noteVerdict(x.resp, x.req, err, x.unsafeAfresh()), nil
	case x.resp != nil:
		_ = x.resp.Body.Close()
		if ended := req.Context().Err(); !errtree.Is(err, ended) {
			err = fmt.Errorf("%w after %w", ended, err)
		}
	}
	if x.unsafeAfresh() {
		err = retry.Permanent(fmt.Errorf("%w (%s)", err, mayBeApplied))
	}
	return nil, err
}

// CloseIdleConnections calls that method of Base, if it has one.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

// describe returns all that we ever say of a request. The rest may hold secrets.
func describe(req *http.Request) string {
	if req == nil || req.URL == nil {
		return "HTTP request"
	}
	return cmp.Or(req.Method, http.MethodGet) + " " + req.URL.Host
}
