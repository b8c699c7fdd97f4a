package retryhttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/neterr"
)

// A responseBody is the body of a flight's response. Closing it ends the flight.
type responseBody struct {
	io.ReadCloser
	ctx    *flightContext
	upload *upload // to take back on Close, or nil
	unsafe bool    // a failed read must not make a policy send the request afresh

	stall  stallWatch
	closed atomic.Bool
}

// install puts b in the place of resp's body. sent is the request that t sent for it.
func (b *responseBody) install(resp *http.Response, t *Transport, sent *http.Request) {
	b.stall.begin(resp, t, sent)
	b.ReadCloser, resp.Body = resp.Body, b
	if conn, ok := b.ReadCloser.(io.Writer); ok {
		resp.Body = upgradedBody{b, conn}
	}
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.timedRead(p)
	if b.unsafe && err != nil && err != io.EOF {
		err = unsafeToRepeat(err)
	}
	return n, err
}

// interrupt ends a Read that is blocked, by whichever means are safe.
func (b *responseBody) interrupt() {
	b.ctx.cancel()
	if closesDuringRead(b.ReadCloser) {
		_ = b.closeInner()
		return
	}
	// The Read should end with its context. If it has not after so long, Close is all
	// that is left to try.
	const lastResort = 30 * time.Second
	time.AfterFunc(lastResort, func() { _ = b.closeInner() })
}

func (b *responseBody) closeInner() error {
	if b.closed.Swap(true) {
		return nil
	}
	return b.ReadCloser.Close()
}

func (b *responseBody) Close() error {
	err := b.closeInner()
	b.ctx.cancel()
	if b.upload != nil {
		b.upload.abandon()
	}
	return err
}

// unsafeToRepeat marks err as permanent, and says so in words too, because the
// words are all that outlasts an http.Client's Timeout.
func unsafeToRepeat(err error) error {
	return retry.Permanent(fmt.Errorf("%w (%s)", err, neterr.MayBeApplied))
}

// An upgradedBody keeps the body of a 101 response writable.
type upgradedBody struct {
	*responseBody
	io.Writer
}

func (b upgradedBody) CloseWrite() error {
	if conn, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Reading a response to its end keeps an HTTP/1 connection for reuse. Past these
// limits a new connection is cheaper.
const (
	drainBytes = 256 << 10
	drainTime  = 50 * time.Millisecond
)

// discard drains and closes body. It returns within drainTime, even if the server
// stalls.
func discard(body io.ReadCloser) {
	closeBody := sync.OnceFunc(func() { _ = body.Close() })
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer closeBody()
		_, _ = io.CopyN(io.Discard, body, drainBytes)
	}()
	select {
	case <-done:
		return
	case <-time.After(drainTime):
	}

	if b, ok := body.(*responseBody); ok {
		b.ctx.cancel()
		go b.interrupt() // its Close may block for a moment
	} else if closesDuringRead(body) {
		go closeBody()
	}
}

// closesDuringRead reports whether body is known to allow Close while a Read is
// blocked. An io.ReadCloser need not.
func closesDuringRead(body io.ReadCloser) bool {
	name := strings.TrimPrefix(reflect.TypeOf(body).String(), "*")
	return strings.HasPrefix(name, "http.") || name == "io.PipeReader"
}
