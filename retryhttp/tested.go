package retryhttp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"

	"github.com/robustretry/retry/internal/hook"
)

// This file puts the faults of package retrytest in the place of Base, so that all
// above Base treats them as it would real ones.

// baseFor returns what makes the send that ctx belongs to.
func (x *exchange) baseFor(ctx context.Context) http.RoundTripper {
	if !x.tested || x.req.URL == nil {
		return x.t.base()
	}
	kind, method := hook.HTTP, cmp.Or(x.req.Method, http.MethodGet)
	if x.t.Resume && method == http.MethodGet {
		kind = hook.Download
	}
	if fault := hook.Visit(ctx, kind, method+" "+x.req.URL.Path); fault != nil {
		return &faultyBase{fault, x.t.base(), x.req.Context(), kind == hook.Download}
	}
	return x.t.base()
}

// A faultyBase makes one send, with a fault.
type faultyBase struct {
	fault   *hook.Fault
	base    http.RoundTripper
	callers context.Context // has none of the attempt's tracing
	resumes bool            // what is lost of a reply is its body
}

func (b *faultyBase) RoundTrip(req *http.Request) (*http.Response, error) {
	if b.resumes && b.fault.Runs {
		return b.cut(req)
	}
	var body []byte
	if hasBody(req) {
		var err error
		if b.fault.Left { // at once, because a late request is sent after its body is gone
			body, err = io.ReadAll(req.Body)
		}
		_ = req.Body.Close()
		if err != nil {
			return nil, err
		}
	}
	if trace := httptrace.ContextClientTrace(req.Context()); !b.fault.Left && trace != nil && trace.GetConn != nil {
		trace.GetConn(req.URL.Host) // and no GotConn, as when a dial fails
	}
	sent := req.Clone(b.callers)
	if hasBody(req) {
		sent.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		sent.Body, _ = sent.GetBody()
	}
	err := b.fault.Inject(b.callers, func(ctx context.Context) {
		if resp, err := roundTrip(b.base, sent.WithContext(ctx)); err == nil {
			_ = resp.Body.Close()
		}
	})
	if status, ok := err.(*StatusError); ok {
		return responseOf(status, req), nil
	}
	return nil, err
}

// cut lets a download begin, and ends its body early.
func (b *faultyBase) cut(req *http.Request) (*http.Response, error) {
	resp, err := roundTrip(b.base, req)
	if err != nil {
		return nil, b.fault.Err
	}
	if _, ok := spanOf(resp); !ok || resp.Body == http.NoBody {
		_ = resp.Body.Close()
		return nil, b.fault.Err
	}
	resp.Body = b.fault.Cut(resp.Body)
	return resp, nil
}

// responseOf returns the response that e describes.
func responseOf(e *StatusError, req *http.Request) *http.Response {
	resp := &http.Response{
		Status: fmt.Sprint(e.StatusCode, " ", http.StatusText(e.StatusCode)), StatusCode: e.StatusCode,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: e.Header.Clone(), Request: req,
		Body: io.NopCloser(bytes.NewReader(e.Body)), ContentLength: int64(len(e.Body)),
	}
	if resp.Header == nil {
		resp.Header = http.Header{}
	}
	return resp
}
