package retryhttp

import (
	"cmp"
	"net/http"

	"github.com/robustretry/retry"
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
	v.attach(resp, x.req)
	if f == nil {
		return resp
	}

	f.body.unsafe = x.unsafeAfresh()
	switch {
	case x.upload == nil:
	case repeatsElsewhere(resp.StatusCode):
		x.upload.abandon() // the client is about to call GetBody
	default:
		x.upload.end()
		if failed {
			f.body.upload = x.upload
		}
	}
	x.upload = nil
	if x.t.Resume && stop == nil {
		x.makeResumable(resp)
	}
	return resp
}

func (x *exchange) verdict(resp *http.Response, stop error) verdict {
	v := verdictOn(resp) // Base may be a Transport too
	v.permanent = v.permanent || x.unsafeAfresh()
	if resp.StatusCode < http.StatusBadRequest && hasKey(x.req) {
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
	if x.resp != nil {
		_ = x.resp.Body.Close()
	}
	switch {
	case x.req == nil:
	case !x.started && x.req.Body != nil:
		_ = x.req.Body.Close()
	case x.upload != nil:
		x.upload.abandon()
	}
}
