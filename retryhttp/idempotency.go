package retryhttp

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

const keyHeader = "Idempotency-Key"

func idempotent(req *http.Request) bool {
	if idempotentMethod(req.Method) {
		return true
	}
	key, _ := idempotencyKey(req)
	return key != ""
}

// idempotentMethod follows RFC 9110, section 9.2.2.
func idempotentMethod(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// idempotencyKey finds the header even if it was put in the map in another case.
func idempotencyKey(req *http.Request) (key string, present bool) {
	for name, values := range req.Header {
		if strings.EqualFold(name, keyHeader) {
			return strings.TrimSpace(strings.Join(values, "")), true
		}
	}
	return "", false
}

func withNewKey(req *http.Request) *http.Request {
	var u [16]byte
	_, _ = rand.Read(u[:])                      // never fails
	u[6], u[8] = u[6]&0x0f|0x40, u[8]&0x3f|0x80 // a version 4 UUID
	req = req.Clone(req.Context())
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set(keyHeader, fmt.Sprintf(`"%x-%x-%x-%x-%x"`, u[:4], u[4:6], u[6:8], u[8:10], u[10:]))
	return req
}

// A delivery tracks whether an attempt can have left.
//
// A dial error is no proof that it did not: net/http may have delivered the
// request on one connection and then failed to dial another for a replay of its
// own. Nor does WroteRequest help, which fires even when no byte left.
type delivery struct{ sought, connected atomic.Bool }

func watchDelivery(ctx context.Context) (context.Context, *delivery) {
	d := new(delivery)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { d.sought.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { d.connected.Store(true) },
	}), d
}

// neverLeft needs GetConn to have fired, as proof that the transport traces at all.
func (d *delivery) neverLeft() bool { return d.sought.Load() && !d.connected.Load() }
