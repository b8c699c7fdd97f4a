package retryhttp

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
)

// handOver returns the latest response, prepared for the caller. stop is the
// policy's error, if the response was one to retry.
func (x *exchange) handOver(stop error) *http.Response {
	resp := x.resp
	x.resp = nil
	failed := stop != nil || resp.StatusCode >= http.StatusMultipleChoices
	var v verdict
	if failed {
		v = x.verdict(resp, stop)
	}
	f := x.flight
	if f != nil && resp.Request == &f.req {
		resp.Request = x.req // whose context outlives the body
	} else if f != nil && resp.Request != nil {
		resp.Request = resp.Request.WithContext(x.req.Context())
		if f.req.GetBody == nil { // it may have been withheld from net/http
			resp.Request.GetBody = x.req.GetBody
		}
	}
	if f != nil {
		x.watchBody(resp, failed)
		x.flight = nil
	}
	if failed {
		v.attach(resp, x.req)
	}
	return resp
}

// watchBody gives the body of a flight's response what it needs of the exchange.
func (x *exchange) watchBody(resp *http.Response, failed bool) {
	body := &x.flight.body
	body.unsafe = x.unsafeAfresh()
	switch {
	case x.upload == nil:
	case repeatsElsewhere(resp.StatusCode):
		x.upload.abandon() // the client is about to call GetBody
	default:
		x.upload.end()
		if failed {
			body.upload = x.upload
		}
	}
	x.upload = nil
	if x.settle != nil && x.t.Resume {
		x.makeResumable(resp)
	}
	if x.settle != nil {
		resp.Body = &provisionalBody{ReadCloser: resp.Body, settle: x.settle}
	}
}

// handOverError returns the policy's error, prepared for a caller who gets no response.
func (x *exchange) handOverError(err error) error {
	if ended := x.req.Context().Err(); x.resp != nil && !errtree.Is(err, ended) {
		err = fmt.Errorf("%w after %w", ended, err)
	}
	if x.unsafeAfresh() {
		err = unsafeToRepeat(err)
	}
	if x.started && x.upload != nil {
		if !x.upload.abandon() {
			err = retry.Permanent(err) // that Read would take bytes from the next try
		}
		x.upload = nil
	}
	return err
}

func (x *exchange) verdict(resp *http.Response, stop error) verdict {
	v := verdictOn(resp) // Base may be a Transport too
	v.permanent = v.permanent || x.unsafeAfresh()
	if resp.StatusCode < http.StatusBadRequest && hasKey(x.req) || repeatsElsewhere(resp.StatusCode) && !onlyReads(x.req.Method) {
		v.delivered = v.delivered || x.delivered
		v.key = cmp.Or(x.ownKey, v.key)
	}
	if gaveUp, ok := stop.(*retry.Error); ok {
		v.gaveUp = gaveUp
	}
	return v
}

// release closes what the caller has not been handed. It also runs after a panic.
func (x *exchange) release() {
	x.call.Release()
	if x.policy != &x.t.Policy {
		*x.policy = retry.Policy{}
		policies.Put(x.policy)
	}
	if x.resp != nil {
		_ = x.resp.Body.Close()
	}
	if x.flight != nil {
		x.flight.body.ctx.Release()
	}
	switch {
	case x.req == nil:
	case !x.started && x.req.Body != nil:
		_ = x.req.Body.Close()
	case x.upload != nil:
		x.upload.abandon()
	}
}
