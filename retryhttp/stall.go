package retryhttp

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// A stallWatch is the state of one body's StallTimeout.
type stallWatch struct {
	timeout time.Duration
	timer   *time.Timer
	stalled bool
	step    int // the most bytes that the next Read may ask for, or 0 for any number

	// Who is to retire the connection after a stall, and for which request's host.
	// They are nil if there is no need; see suspects.
	transport *Transport
	sent      *http.Request
}

func newStallWatch(resp *http.Response, t *Transport, sent *http.Request) *stallWatch {
	w := &stallWatch{timeout: t.StallTimeout}
	if len(resp.TransferEncoding) > 0 {
		w.step = 1
	}
	if resp.ProtoMajor >= 2 && !sent.Close && sent.URL != nil {
		w.transport, w.sent = t, sent
	}
	return w
}

func (b *responseBody) timedRead(p []byte) (n int, err error) {
	w := b.stall
	switch {
	case w == nil:
		return b.ReadCloser.Read(p)
	case w.stalled:
		return 0, w.err()
	case w.timer == nil:
		w.timer = time.AfterFunc(w.timeout, b.interrupt)
	default:
		w.timer.Reset(w.timeout)
	}
	if w.step == 0 {
		n, err = b.ReadCloser.Read(p)
	} else {
		n, err = b.readStep(p)
	}
	if w.timer.Stop() {
		return n, err
	}
	w.stalled = true
	if w.transport != nil {
		w.transport.addSuspect(w.sent)
	}
	return n, w.err()
}

// maxStep is the size of net/http's own buffer, so that a fast body costs one read of
// the socket for each step.
const maxStep = 4 << 10

// readStep reads from an HTTP/1 body that has chunks. Inside a chunk net/http returns
// only when the buffer is full, so a large buffer would make a slow body look silent.
// So the buffer starts at one byte, doubles while it fills at once, and starts again
// after a wait.
func (b *responseBody) readStep(p []byte) (int, error) {
	w, start := b.stall, time.Now()
	n, err := b.ReadCloser.Read(p[:min(len(p), w.step)])
	if time.Since(start) > w.timeout/16 {
		w.step = 1
	} else if n == w.step {
		w.step = min(2*w.step, maxStep)
	}
	return n, err
}

func (w *stallWatch) err() error {
	return fmt.Errorf("no bytes within the StallTimeout of %v: %w", w.timeout, context.DeadlineExceeded)
}
