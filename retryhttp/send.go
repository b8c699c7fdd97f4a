package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/attempt"
)

// A flight is a send that can be interrupted. Its parts share one allocation.
type flight struct {
	req  http.Request
	body responseBody
}

// newFlight returns a flight within the attempt that ctx belongs to. An AttemptTimeout's
// context can be cancelled already, and a second one on top would double the cost.
func (x *exchange) newFlight(ctx context.Context) *flight {
	if x.policy.AttemptTimeout > 0 {
		timed := ctx.(*attempt.Context)
		if !timed.Direct { // an earlier send in this attempt may be reading it
			timed.Direct = true
		}
		return &flight{body: responseBody{ctx: timed}}
	}
	f := new(struct {
		flight
		ctx attempt.Context
	})
	f.ctx.Parent, f.ctx.Direct, f.body.ctx = ctx, true, &f.ctx
	return &f.flight
}

// send gives the request to Base once, within the attempt that ctx belongs to. The proof is
// nil if it does not matter whether the request left.
func (x *exchange) send(ctx context.Context) (resp *http.Response, proof *delivery, err error) {
	base, timeout := x.baseFor(ctx), x.policy.AttemptTimeout
	retire, count := x.t.claimSuspect(x.req) || x.retire, retry.RemoteRetries(ctx)

	// Most first attempts need nothing of a flight. net/http's own transport lets
	// Close end a read that stalls, where any other needs a context to cancel.
	_, standard := base.(*http.Transport)
	changesRequest := x.started || x.needsProof() || retire || count > 0 || x.upload != nil
	watchesBody := timeout > 0 || x.t.Resume || x.t.StallTimeout > 0 || x.redirected || x.afterWrite
	if standard && !changesRequest && !watchesBody {
		x.started = true
		resp, err = roundTrip(base, x.req)
		return resp, nil, err
	}

	f := x.newFlight(ctx)
	ctx = f.body.ctx
	if x.needsProof() {
		proof = newDelivery()
		if _, nested := base.(*Transport); !x.idempotent && !nested { // a nested one guards its own Base
			proof.guard.arm(f.body.ctx, &proof.trace, base, x.req)
		}
		ctx = httptrace.WithClientTrace(ctx, &proof.trace)
	}
	f.req = *x.req.WithContext(ctx)
	f.req.Close = f.req.Close || retire && f.req.Header.Get("Upgrade") == ""
	if count > 0 && count > largest(f.req.Header[countHeader]) {
		f.req.Header = cloneWith(f.req.Header, countHeader, strconv.Itoa(count))
	}
	if hasBody(x.req) {
		if err := x.supplyBody(ctx, &f.req); err != nil {
			x.stuck = true
			return nil, nil, err
		}
	}
	guarded := proof != nil && proof.guard.ctx != nil
	if guarded && proof.guard.withheld {
		f.req.GetBody = nil
	}
	x.flight, x.started = f, true
	resp, err = x.fly(base)
	if err != nil && guarded {
		err = proof.guard.explain(err)
	}
	if err != nil && x.upload != nil {
		x.upload.loan.revoke()
	}
	return resp, proof, err
}

// fly sends x.flight. The AttemptTimeout runs until the headers arrive, and the body then
// keeps the attempt's context.
func (x *exchange) fly(base http.RoundTripper) (resp *http.Response, err error) {
	f, timeout := x.flight, x.policy.AttemptTimeout
	resp, err = roundTrip(base, &f.req)
	if timeout > 0 && err == nil {
		x.call.Keep() // closing the body releases the context
	}
	if timeout > 0 && f.body.ctx.TimedOut() && x.req.Context().Err() == nil {
		if err == nil {
			_ = resp.Body.Close() // too late: its context has ended
		}
		return nil, timeoutError(timeout)
	}
	if err != nil {
		if timeout == 0 { // otherwise the call ends its own context
			f.body.ctx.Release()
		}
		return nil, err
	}
	f.body.install(resp, x.t, &f.req)
	return resp, nil
}

// supplyBody gives an attempt's copy of the request its body.
func (x *exchange) supplyBody(ctx context.Context, req *http.Request) (err error) {
	u := x.upload
	if x.started {
		x.call.Keep() // a wait for the earlier attempt's last Read is not the server's time
		defer x.call.Rearm()
	}
	switch {
	case u != nil:
		req.Body, err = u.lend(x.req.Context())
		if req.GetBody != nil { // net/http calls it for replays of its own
			req.GetBody = func() (io.ReadCloser, error) { return u.getBody(ctx) }
		}
	case x.started:
		req.Body, err = req.GetBody()
	}
	if err == nil || err == x.req.Context().Err() {
		return err // bare, so that the policy keeps the failure before it
	}
	return fmt.Errorf("retryhttp: getting the request's body again: %w (after %w)", err, cmp.Or(x.failure, errNoResponse))
}

// roundTrip returns a response with a Body, or else an error. Like http.Client, it
// allows a Base to leave Body nil.
func roundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, fmt.Errorf("retryhttp: Base (%T) returned no response and no error", base)
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	if resp.TLS != nil {
		noteProtocol(base, req, resp)
	}
	return resp, nil
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no response within the AttemptTimeout of %v", time.Duration(e))
}
func (timeoutError) Timeout() bool { return true }
func (timeoutError) Unwrap() error { return context.DeadlineExceeded }
