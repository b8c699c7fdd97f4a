package retryhttp

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/robustretry/retry/internal/attempt"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/neterr"
)

// Within one RoundTrip, net/http sends a request again by itself in these cases:
//
//	HTTP/1, a reused connection took no byte           harmless
//	HTTP/1, it dropped later; a GET, or a key header   may be applied twice
//	HTTP/2, REFUSED_STREAM or a GOAWAY that excludes   harmless
//	HTTP/2, PROTOCOL_ERROR                             may be applied twice
//
// For a request that is not idempotent, a resendGuard lets through only what it
// can tell is harmless.
//
// The plainest way is to withhold GetBody: net/http then returns an error that says
// which case it met. That does nothing for a request without a body, and a Base of
// another type may need GetBody to sign. So the guard also follows the attempt
// through httptrace, and cancels it when it takes a connection for a second send.
type resendGuard struct {
	ctx      *attempt.Context // of the send, to end it; nil if there is nothing to guard
	withheld bool             // the attempt has no GetBody, though the caller's request has
	trusted  bool             // net/http takes the request for idempotent

	mu       sync.Mutex
	conn     net.Conn // the latest send's
	sends    int
	protocol int  // of the latest send, 1 or 2; 0 until it writes a header
	answered bool // the latest send got a response, so another is Base's own choice
	stopped  bool
}

// arm makes g guard the send of req, whose context is ctx. The trace's GotConn must call
// gotConn, and the send must go without GetBody if g.withheld is then set.
func (g *resendGuard) arm(ctx *attempt.Context, trace *httptrace.ClientTrace, base http.RoundTripper, req *http.Request) {
	_, standard := base.(*http.Transport)
	g.trusted = trustedByNetHTTP(req)
	http2 := mayUseHTTP2(base, req)
	if standard && !http2 && !g.trusted && req.URL != nil && req.URL.Scheme == "http" {
		return // certainly HTTP/1, which resends such a request only if no byte left
	}
	g.ctx, g.withheld = ctx, http2 && hasBody(req) && req.GetBody != nil
	trace.WroteHeaderField = g.wroteHeader
	if !standard { // it may answer a challenge with a second send
		trace.GotFirstResponseByte = func() { g.setAnswered(true) }
		trace.Got1xxResponse = func(int, textproto.MIMEHeader) error { g.setAnswered(false); return nil }
	}
}

// trustedByNetHTTP follows net/http's Request.isReplayable.
func trustedByNetHTTP(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	_, key := req.Header[keyHeader]
	_, otherKey := req.Header[otherKeyHeader]
	return key || otherKey
}

func (g *resendGuard) gotConn(got httptrace.GotConnInfo) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped || g.sends > 0 && !g.allowsResend(got.Conn) {
		g.conn, g.stopped = got.Conn, true
		g.ctx.Release()
		return
	}
	g.conn, g.protocol, g.answered = got.Conn, 0, false
	g.sends++
}

// allowsResend reports whether the request may be sent on next, after the latest send.
func (g *resendGuard) allowsResend(next net.Conn) bool {
	switch {
	case g.answered:
		return true
	case g.withheld:
		return false // net/http would use the body that it has closed, so the exchange resends
	case g.protocol == 0:
		return true
	case g.protocol == 1:
		return !g.trusted // any other request it resends only if no byte left
	default:
		// A PROTOCOL_ERROR or a GOAWAY retires the connection, and a REFUSED_STREAM does not.
		return reflect.ValueOf(next).Comparable() && next == g.conn
	}
}

func (g *resendGuard) wroteHeader(name string, _ []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case name == "Host" && g.stopped:
		// HTTP/2 writes nothing once it is cancelled. HTTP/1 closes the connection, but in
		// a race with the write. This header is its first, and is still in the buffer.
		_ = g.conn.Close()
	case name == "Host":
		g.protocol = 1
	case g.protocol == 0:
		g.protocol = 2
	}
}

func (g *resendGuard) setAnswered(answered bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.answered = answered
}

var errNoResponse = fmt.Errorf("the connection or the stream ended without a response: %w", io.ErrUnexpectedEOF)

// An unprocessedError ended a send that the server certainly did not process.
type unprocessedError struct{ error }

func (e unprocessedError) Unwrap() error { return e.error }

func isUnprocessed(err error) bool {
	_, ok := err.(unprocessedError)
	return ok
}

// explain returns the attempt's error, as an unprocessedError if that is certain.
// The words that it looks for are net/http's, and x/net's too.
func (g *resendGuard) explain(err error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	unprocessed := false
	if g.stopped {
		err, unprocessed = errNoResponse, g.protocol == 0
	}
	errtree.Any(err, func(leaf error) bool {
		words := neterr.Words(leaf)
		if words == "net/http: cannot rewind body after connection loss" {
			unprocessed = g.protocol == 0
		}
		cause, _, ok := strings.Cut(words, " after Request.Body was written; define Request.GetBody")
		if ok {
			unprocessed = strings.Contains(cause, "; REFUSED_STREAM") || strings.Contains(cause, "graceful shutdown GOAWAY")
		}
		if ok && g.withheld {
			err = errors.New(cause) // without advice that the caller has followed already
		}
		return ok
	})
	if unprocessed && g.sends <= 1 {
		return unprocessedError{err}
	}
	return err
}

// mayUseHTTP2 reports whether base is one of Go's own transports, and may send req
// over HTTP/2. Over HTTP/1 GetBody stays, because only net/http knows whether a
// stale connection took a byte. A wrong guess costs a harmless resend, and doubles nothing.
func mayUseHTTP2(base http.RoundTripper, req *http.Request) bool {
	standard, ok := base.(*http.Transport)
	switch {
	case !ok:
		t := reflect.TypeOf(base)
		return t.Kind() == reflect.Pointer && t.Elem().PkgPath() == "golang.org/x/net/http2"
	case req.URL == nil:
		return false
	case req.URL.Scheme == "https":
		slot, hash := http1Slot(standard, req)
		return slot.Load() != hash
	default:
		return standard.Protocols != nil && standard.Protocols.UnencryptedHTTP2()
	}
}

// http1Hosts holds hashes of the hosts whose latest response over TLS was HTTP/1. A
// slot holds the latest that hashed to it, which bounds the memory.
var (
	http1Hosts [4096]atomic.Uint64
	http1Seed  = maphash.MakeSeed()
)

func http1Slot(base *http.Transport, req *http.Request) (slot *atomic.Uint64, hash uint64) {
	hash = maphash.String(http1Seed, req.URL.Host) ^ maphash.Comparable(http1Seed, base)
	return &http1Hosts[hash%uint64(len(http1Hosts))], hash
}

// noteProtocol remembers for mayUseHTTP2 which protocol req's host speaks over TLS.
func noteProtocol(base http.RoundTripper, req *http.Request, resp *http.Response) {
	standard, ok := base.(*http.Transport)
	if !ok {
		return
	}
	slot, hash := http1Slot(standard, req)
	switch known := slot.Load() == hash; {
	case resp.ProtoMajor == 1 && !known:
		slot.Store(hash)
	case resp.ProtoMajor != 1 && known:
		slot.Store(0)
	}
}
