//go:build servers && unix

package http_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/retryhttp"
)

// An upstream echoes bodies, and can be stopped and started on one address.
type upstream struct {
	addr     string
	server   *http.Server
	requests atomic.Int64
}

func (u *upstream) start() {
	l := kit.Must(net.Listen("tcp", u.addr))
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.requests.Add(1)
		_, _ = w.Write(kit.Must(io.ReadAll(r.Body)))
	})}
	u.addr, u.server = l.Addr().String(), server
	go func() { _ = server.Serve(l) }()
}

func TestBehindNginx(t *testing.T) {
	up := &upstream{addr: "127.0.0.1:0"}
	up.start()
	defer func() { _ = up.server.Close() }()
	nginx := sandbox.NginxProxy(t, up.addr)

	// send returns the final status and body, and the statuses that were retried.
	send := func(method, path string, onRetry func(retry.Event)) string {
		var retried []int
		p := kit.Patient(nil)
		p.Observer = func(_ context.Context, e retry.Event) {
			if status, ok := errors.AsType[*retryhttp.StatusError](e.Err); ok && e.Kind == retry.EventRetry {
				retried = append(retried, status.StatusCode)
				onRetry(e)
			}
		}
		resp := kit.Must(retryhttp.NewClient(p).Do(kit.Must(http.NewRequestWithContext(kit.Context(t), method, "http://"+nginx+path, strings.NewReader("data")))))
		defer resp.Body.Close()
		return fmt.Sprintf("%d %.4s after %v", resp.StatusCode, kit.Must(io.ReadAll(resp.Body)), retried)
	}

	t.Run("a rate limit is waited out with one retry", func(t *testing.T) {
		kit.Want(t, "first", send(http.MethodPut, "/limited", nil), "200 data after []")
		kit.Want(t, "second", send(http.MethodPut, "/limited", func(e retry.Event) {
			kit.Want(t, "waited for Retry-After", e.Delay >= time.Second, true)
		}), "200 data after [429]")
	})
	t.Run("an upstream dies and comes back", func(t *testing.T) {
		kit.Check(t, up.server.Close())
		up.requests.Store(0)
		kit.Want(t, "POST", send(http.MethodPost, "/", nil), "502 <htm after []")
		kit.Want(t, "PUT", send(http.MethodPut, "/", func(e retry.Event) {
			if e.Attempt == 3 {
				up.start()
			}
		}), "200 data after [502 502 502]")
		kit.Want(t, "requests that arrived", up.requests.Load(), 1)
	})
}
