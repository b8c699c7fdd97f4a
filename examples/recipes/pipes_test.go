package recipes

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

type pipes chan net.Conn // a net.Listener

func (p pipes) Addr() net.Addr { return new(net.TCPAddr) }
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func inMemory(t *testing.T, handler http.HandlerFunc) *http.Transport {
	listener, server := make(pipes), &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { synctest.Wait(); _ = server.Close() })
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		listener <- far
		return near, nil
	}}
}

func TestPingTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		err := newBilling("http://billing.test", &http.Client{Transport: inMemory(t, hang)}).ping(t.Context())
		if !errors.Is(err, retry.ErrAttempts) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want four timeouts", err)
		}
	})
}

func TestATransportInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int64
		base := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			switch requests.Add(1) {
			case 1:
				<-r.Context().Done()
			case 2:
				w.Header().Set("Retry-After", "30")
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		policy, start := retry.Recommended(), time.Now()
		policy.AttemptTimeout = time.Minute
		resp, err := (&http.Client{Transport: &retryhttp.Transport{Base: base, Policy: policy}}).Get("http://billing.test")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK || time.Since(start) < 90*time.Second {
			t.Errorf("got %s after %v, want 200 after the timeout and the hint", resp.Status, time.Since(start))
		}
	})
}
