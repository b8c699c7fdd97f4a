//go:build servers && unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

const nginxConfig = `daemon off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	limit_req_zone $server_port zone=one:1m rate=1r/s;
	server {
		listen %s;
		location / { proxy_pass http://%[2]s; }
		location /limited {
			limit_req zone=one; limit_req_status 429; add_header Retry-After 1 always;
			proxy_pass http://%[2]s;
		}
	}
}`

// An upstream echoes bodies, and can be stopped and started on one address.
type upstream struct {
	addr     string
	server   *http.Server
	requests atomic.Int64
}

func (u *upstream) start() {
	l := must(net.Listen("tcp", u.addr))
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.requests.Add(1)
		_, _ = w.Write(must(io.ReadAll(r.Body)))
	})}
	u.addr, u.server = l.Addr().String(), server
	go func() { _ = server.Serve(l) }()
}

func TestBehindNginx(t *testing.T) {
	up := &upstream{addr: "127.0.0.1:0"}
	up.start()
	defer func() { _ = up.server.Close() }()
	box := newSandbox(t)
	check(t, os.WriteFile(filepath.Join(box.dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, box.addr(), up.addr), 0o644))
	box.start(syscall.SIGTERM, "nginx", "-p", box.dir, "-c", "nginx.conf", "-e", "stderr")

	// send returns the final status and body, and the statuses that were retried.
	send := func(method, path string, onRetry func(retry.Event)) string {
		var retried []int
		p := patient(nil)
		p.Observer = func(_ context.Context, e retry.Event) {
			if status, ok := errors.AsType[*retryhttp.StatusError](e.Err); ok && e.Kind == retry.EventRetry {
				retried = append(retried, status.StatusCode)
				onRetry(e)
			}
		}
		resp := must(retryhttp.NewClient(p).Do(must(http.NewRequest(method, "http://"+box.addr()+path, strings.NewReader("data")))))
		defer resp.Body.Close()
		return fmt.Sprintf("%d %.4s after %v", resp.StatusCode, must(io.ReadAll(resp.Body)), retried)
	}

	t.Run("a rate limit is waited out with one retry", func(t *testing.T) {
		want(t, "first", send(http.MethodPut, "/limited", nil), "200 data after []")
		want(t, "second", send(http.MethodPut, "/limited", func(e retry.Event) {
			want(t, "waited for Retry-After", e.Delay >= time.Second, true)
		}), "200 data after [429]")
	})
	t.Run("an upstream dies and comes back", func(t *testing.T) {
		check(t, up.server.Close())
		up.requests.Store(0)
		want(t, "POST", send(http.MethodPost, "/", nil), "502 <htm after []")
		want(t, "PUT", send(http.MethodPut, "/", func(e retry.Event) {
			if e.Attempt == 3 {
				up.start()
			}
		}), "200 data after [502 502 502]")
		want(t, "requests that arrived", up.requests.Load(), 1)
	})
}

func TestTheSignalsPassThroughNginx(t *testing.T) {
	nginx := func(upstream string) string {
		box := newSandbox(t)
		config := fmt.Appendf(nil, nginxConfig, box.addr(), strings.TrimPrefix(upstream, "http://"))
		check(t, os.WriteFile(filepath.Join(box.dir, "nginx.conf"), config, 0o644))
		box.start(syscall.SIGTERM, "nginx", "-p", box.dir, "-c", "nginx.conf", "-e", "stderr")
		return "http://" + box.addr()
	}
	for strip, requests := range map[bool]int64{false: 4, true: 16} { // the first shows the way up, the second the way down
		want(t, "requests at the bottom", atTheBottom(t, chains["mix"], func(i int, l *link) {
			if l.strip = strip; i == 2 {
				l.proxy = nginx
			}
		}), requests)
	}
}
