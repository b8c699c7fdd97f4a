package retryhttp

import (
	"io"
	"reflect"
	"sync"
	"time"
)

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
		b.ctx.Release()
		go b.interrupt() // its Close may block for a moment
	} else if closesDuringRead(body) {
		go closeBody()
	}
}

// closesDuringRead reports whether body is known to allow Close while a Read is
// blocked. An io.ReadCloser need not.
func closesDuringRead(body io.ReadCloser) bool {
	t := reflect.TypeOf(body)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.PkgPath() {
	case "net/http", "net/http/internal/http2", "golang.org/x/net/http2":
		return true
	}
	return t == reflect.TypeFor[io.PipeReader]()
}
