package retryhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry/internal/attempt"
	"github.com/robustretry/retry/internal/errtree"
)

// A responseBody is the body of a flight's response. Closing it ends the flight.
type responseBody struct {
	io.ReadCloser
	ctx    *attempt.Context // in which the request was sent
	upload *upload          // to take back on Close, or nil
	stall  *stallWatch      // nil if there is no StallTimeout
	unsafe bool             // a failed read must not make a policy send the request afresh
	closed atomic.Bool
}

// install puts b in the place of resp's body. sent is the request that t sent for it.
func (b *responseBody) install(resp *http.Response, t *Transport, sent *http.Request) {
	if t.StallTimeout > 0 && resp.StatusCode != http.StatusSwitchingProtocols {
		b.stall = newStallWatch(resp, t, sent)
	}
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
	b.ctx.Release()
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
	b.ctx.Release()
	if b.upload != nil {
		b.upload.abandon()
	}
	return err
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

// A provisionalBody tells the call how its response ended, so that a retry earns from the
// budget only if its body does not fail. A caller who closes it early, or cancels, has had
// all that they wanted, so that is no failure.
type provisionalBody struct {
	io.ReadCloser
	settle  func(error) error
	settled atomic.Bool
	failure error // as settle marked it
}

// bodyMayFail reports whether resp has bytes still to come, and an end to reach.
func bodyMayFail(req *http.Request, resp *http.Response) bool {
	_, upgraded := resp.Body.(io.Writer)
	body, _ := resp.Body.(*responseBody)
	empty := body != nil && body.ReadCloser == http.NoBody || resp.ContentLength == 0 && resp.ProtoMajor > 1
	return !upgraded && !empty && req.Method != http.MethodHead
}

func (b *provisionalBody) Read(p []byte) (int, error) {
	if b.failure != nil {
		return 0, b.failure
	}
	n, err := b.ReadCloser.Read(p)
	switch {
	case err == nil || b.settled.Swap(true):
	case err == io.EOF || errtree.Is(err, context.Canceled):
		_ = b.settle(nil)
	default:
		b.failure = b.settle(err)
		err = b.failure
	}
	return n, err
}

func (b *provisionalBody) Close() error {
	if !b.settled.Swap(true) {
		_ = b.settle(nil)
	}
	return b.ReadCloser.Close()
}
