package retryhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/robustretry/retry"
)

// An exchange is the state of one request's attempts.
type exchange struct {
	t       *Transport
	req     *http.Request  // the caller's, or a copy with our key
	resp    *http.Response // the latest attempt's, until it is discarded
	failure error          // the latest

	idempotent bool
	ownKey     bool // we added the key, so a fresh request would get another
	replayable bool // the body can be had again
	started    bool // Base has been given the caller's body
	delivered  bool // an attempt may have reached the server
}

func (t *Transport) newExchange(req *http.Request) *exchange {
	x := &exchange{t: t, req: req, replayable: !hasBody(req) || req.GetBody != nil}
	if t.AddIdempotencyKey && !idempotentMethod(req.Method) {
		if _, keyed := idempotencyKey(req); !keyed {
			x.req, x.ownKey = withNewKey(req), true
		}
	}
	if t.Idempotent != nil {
		x.idempotent = t.Idempotent(x.req)
	} else {
		x.idempotent = idempotent(x.req)
	}
	return x
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// unsafeAfresh reports whether making the caller's request anew might apply it
// twice. That request may be one that was redirected to this.
func (x *exchange) unsafeAfresh() bool {
	for from := x.req.Response; from != nil && from.Request != nil; from = from.Request.Response {
		if !idempotentMethod(from.Request.Method) {
			return true
		}
	}
	return x.delivered && (!x.idempotent || x.ownKey)
}

// attempt sends the request once, and leaves any response in x.resp.
func (x *exchange) attempt(ctx context.Context) error {
	req := x.req
	var proof *delivery
	if !x.idempotent {
		ctx, proof = watchDelivery(ctx)
	}
	if x.started || proof != nil {
		req = req.WithContext(ctx)
	}
	if x.started && hasBody(req) {
		var err error
		if req.Body, err = req.GetBody(); err != nil {
			x.replayable = false
			return fmt.Errorf("retryhttp: getting the request's body again: %w (after %w)", err, x.failure)
		}
	}

	x.started = true
	resp, err := send(x.t.base(), req, x.t.Policy.AttemptTimeout)
	x.delivered = x.delivered || err == nil || proof == nil || !proof.neverLeft()
	switch {
	case err == io.EOF: // bare, it would read as a clean end
		return fmt.Errorf("connection closed without a response: %w", err)
	case err != nil:
		return err
	}

	x.resp = resp
	if x.t.RetryStatus == nil && RetryableStatus(resp.StatusCode) || x.t.RetryStatus != nil && x.t.RetryStatus(resp) {
		return applyVerdict(resp, &StatusError{StatusCode: resp.StatusCode, Header: resp.Header})
	}
	return nil
}

func (x *exchange) retryIf(err error) bool {
	switch {
	case !x.replayable, x.delivered && !x.idempotent:
		return false
	case x.resp != nil:
		// The status is one to retry, unless Base is a Transport too and has
		// already given up on it.
		return !retry.IsExhausted(err)
	case x.t.Policy.RetryIf != nil:
		return x.t.Policy.RetryIf(err)
	default:
		return IsRetryable(err)
	}
}

// observe lets go of a response once it is certain that a wait follows. Any
// sooner, and it could not be handed over on giving up.
func (x *exchange) observe(ctx context.Context, e retry.Event) {
	x.failure = e.Err
	if e.Kind == retry.EventRetry && x.resp != nil {
		discard(x.resp.Body)
		x.resp = nil
	}
	if x.t.Policy.Observer != nil {
		x.t.Policy.Observer(ctx, e)
	}
}

// Reading a response to its end keeps an HTTP/1 connection for reuse. Past these
// limits a new connection is cheaper.
const (
	drainBytes = 256 << 10
	drainTime  = 50 * time.Millisecond
)

func discard(body io.ReadCloser) {
	closeBody := sync.OnceFunc(func() { _ = body.Close() })
	defer closeBody()
	defer time.AfterFunc(drainTime, closeBody).Stop() // closing ends a blocked read
	_, _ = io.CopyN(io.Discard, body, drainBytes)
}
