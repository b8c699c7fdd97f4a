package retryhttp

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/robustretry/retry"
)

// A Transport is an [http.RoundTripper] with retries. The zero value works. It is
// safe for concurrent use, as long as its fields do not change.
//
// # The resends of net/http
//
// net/http has resends of its own, below ours. An idempotent request gets them all, and they count
// as no attempt. Go 1.27 makes none after PROTOCOL_ERROR, which is then final. Any other request
// gets only those that are certainly harmless:
//
//   - after a reused HTTP/1 connection failed before it took a byte;
//   - after an HTTP/2 server refused the stream (REFUSED_STREAM);
//   - after a GOAWAY excluded the stream, if the request has a body and Base is the Transport of
//     net/http or of x/net/http2.
//
// It is not sent again after a reset with PROTOCOL_ERROR, or when an HTTP/1 connection drops after
// the request left. The error is then Permanent.
//
// With no body, or under another Base such as a tracer's, net/http does not let us tell a GOAWAY
// from a PROTOCOL_ERROR, so the request fails with a Permanent error.
//
// # Request bodies
//
// A body that can seek is closed once, at the end. One that can neither seek nor be made anew is
// sent again if no byte of it was read, as when a reverse proxy's dial is refused, or a server
// refuses a request that has "Expect: 100-continue". If an HTTP/1 server keeps the connection open
// after that refusal, net/http sends the body anyway.
//
// An io.ErrUnexpectedEOF from the request's own body comes back Permanent, because a policy further
// out would take it for a lost connection.
//
// A server may answer while an upload is still being sent. Before a retry, the earlier attempt is
// cut off from the body and its last Read is waited out, so a GetBody that seeks one shared file is
// safe.
//
// # Silent connections
//
// An HTTP/2 connection that silently drops everything would stay in the pool. So the next request
// after a timeout has Request.Close set, which retires the connection that it lands on without
// cutting other streams. That request may time out too, and the one after it gets a new connection.
// The Transport of golang.org/x/net/http2 gives such a request a connection of its own and keeps
// the silent one, so with that Base set ReadIdleTimeout.
//
// # Logs and limits
//
//   - A request that would be retried but for its method logs "not retrying" at level Info, and one
//     held back by its body logs it at level Warn.
//   - Policy.Diagnose may be asked about one failure twice.
//   - The observer hears of a success when the headers arrive. A retry earns from the budget only
//     once its body has ended or been closed, and nothing if the body fails.
//   - A response that is retried is drained, up to 256 KiB and 50 ms, and closed before the wait.
//     If the retry then cannot start, because GetBody fails or the time has run out, you get an
//     error that holds the status.
//   - A Base of your own should end a blocked read of a body when the request's context ends. If it
//     does not, a stalled body is closed under it after 30 s.
//   - A Base of your own must pass the request's context on. It is how we stop net/http from
//     sending a POST twice.
//   - A refused CONNECT is known only by its reason phrase, so a proxy with unusual wording gets
//     one attempt.
type Transport struct {
	// Base makes each attempt. Nil means [http.DefaultTransport].
	Base http.RoundTripper

	// Policy says when and how to try again, with these differences:
	//   - RetryIf judges only errors, and nil means [IsRetryable];
	//   - an empty Name means the method and the host, with _OTHER for a method that IANA does not list;
	//   - AttemptTimeout runs until the response's headers arrive, and the body
	//     then lives until it is closed.
	//
	// Its other functions see a response as a [*StatusError] without a Body. Diagnose
	// is asked about each status of 400 or more. Its Kind says whether that is one to
	// retry, unless RetryStatus is set, and its NotApplied lets any method be repeated.
	// A status of 400 or more that is not one to retry is an answer (see [retry.Call.Answer]).
	Policy retry.Policy

	// RetryStatus picks the responses to retry. It must leave the body unread.
	// Nil means those that [IsRetryable] describes, and a 409 that follows an
	// earlier attempt with the same idempotency key. Either way, a response with
	// "X-Should-Retry: false" is not retried.
	RetryStatus func(*http.Response) bool

	// Idempotent reports whether a request is harmless to repeat. Nil means that
	// IANA lists its method as idempotent, as it does GET, HEAD, PUT and DELETE,
	// or that it has an Idempotency-Key or X-Idempotency-Key header.
	Idempotent func(*http.Request) bool

	// AddIdempotencyKey adds an Idempotency-Key header where the method is not
	// idempotent and the header is missing: a random UUID in double quotes, the
	// same on each attempt and after a redirect. Set it only for servers that
	// honour the header.
	AddIdempotencyKey bool

	// PolicyFor, if not nil, replaces Policy. It is called once for each request,
	// so that policies can differ by route or by host (see [PerHost]), or be reloaded.
	PolicyFor func(*http.Request) retry.Policy

	// NotApplied reports whether a failed response proves that nothing was
	// applied, so that a request of any method may be repeated. The status must
	// still be one to retry. It must leave the body unread. Nil means that no
	// response proves it.
	NotApplied func(*http.Response) bool

	// Resume makes a download that is cut carry on where it stopped, under the
	// same policy. It applies to a 200 or 206 response to a GET that has a strong
	// ETag, or no ETag and a Last-Modified at least a second before its Date. It
	// does not apply if net/http decompressed the response, or it announces trailers.
	//
	// Where it cannot go on safely, as when the file has changed, Read returns the
	// error that cut the body, so that a policy further out may start again.
	Resume bool

	// StallTimeout is the longest that a Read of a response's body may wait for
	// bytes. It then fails with a timeout, or resumes, and an HTTP/2 connection is
	// retired as after an AttemptTimeout. It does not apply to a 101 response.
	// Zero means no limit.
	StallTimeout time.Duration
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
// body. A retry gets the body from GetBody, or else by seeking it back. A body
// that allows neither is sent again only if none of it was read.
//
// If it gives up on a status it returns that response, unread, and a nil error,
// unless the request's context has ended. An invalid policy is an error, and
// nothing is sent.
//
// If a request may have been applied and sending it afresh would not be safe,
// the error is [retry.Permanent], so that no policy further out repeats it.
// The same goes for an error from reading its response, and from [Check].
// If the request was retried, an error from reading its response is exhausted
// (see [retry.IsExhausted]).
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := exchange{t: t, policy: &t.Policy, req: req}
	defer x.release()
	if t.PolicyFor != nil {
		x.policy = policies.Get().(*retry.Policy)
		*x.policy = t.PolicyFor(req)
	}
	if t.StallTimeout < 0 {
		return nil, fmt.Errorf("retryhttp: StallTimeout is %v, want 0 or more", t.StallTimeout)
	}
	x.req = x.assess(t, req)
	x.upload = newUpload(req)
	stop := x.run()
	if stop == nil || x.resp != nil && req.Context().Err() == nil {
		return x.handOver(stop), nil
	}
	return nil, x.handOverError(stop)
}

// A retry.Call points to its policy, so one from PolicyFor would otherwise cost an allocation.
var policies = sync.Pool{New: func() any { return new(retry.Policy) }}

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
	method := cmp.Or(req.Method, http.MethodGet)
	// The name labels metrics, and a proxy passes on any method that its callers make up.
	// So one that IANA does not list gets OpenTelemetry's word for that.
	if !idempotentMethod(method) && !slices.Contains([]string{http.MethodPost, http.MethodPatch, http.MethodConnect, "LOCK"}, method) {
		method = "_OTHER"
	}
	return method + " " + req.URL.Host
}
