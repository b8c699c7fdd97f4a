//go:build soak && servers && unix

package pace_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/retryhttp"
)

const nginxConfig = `daemon off; pid nginx.pid; error_log stderr crit; events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	limit_req_zone $server_port zone=one:1m rate=%dr/s;
	server {
		listen %s;
		location / { limit_req zone=one %s; limit_req_status 429; empty_gif; }
	}
}`

// counting counts the requests that reach nginx, and those that it refuses.
type counting struct {
	http.Transport
	requests, refused atomic.Int64
}

func (c *counting) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.Transport.RoundTrip(req)
	c.requests.Add(1)
	if err == nil && resp.StatusCode == http.StatusTooManyRequests {
		c.refused.Add(1)
	}
	return resp, err
}

// This test takes real time, so a busy machine can fail it.
func TestSoakAgainstLimitReq(t *testing.T) {
	const perSecond, calls = 20, 2400
	for _, tt := range []struct {
		options string
		burst   int // the requests that it accepts ahead of their time
	}{{"", 0}, {"burst=20", 0}, {"burst=20 nodelay", 20}} {
		t.Run("limit_req "+tt.options, func(t *testing.T) {
			t.Parallel()
			box := sandbox.New(t)
			kit.Check(t, os.WriteFile(filepath.Join(box.Dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, perSecond, box.Addr(), tt.options), 0o644))
			box.Start(syscall.SIGTERM, "nginx", "-p", box.Dir, "-c", "nginx.conf", "-e", "stderr")

			base := &counting{Transport: http.Transport{MaxIdleConnsPerHost: workers}}
			defer base.CloseIdleConnections()
			client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: retry.RateLimited()}, Timeout: 3 * time.Minute}
			var begun, succeeded atomic.Int64
			var wg sync.WaitGroup
			began := time.Now()
			for range workers {
				wg.Go(func() {
					for begun.Add(1) <= calls && time.Since(began) < 5*time.Minute {
						if fetch(client, "http://"+box.Addr()) {
							succeeded.Add(1)
						}
					}
				})
			}
			wg.Wait()

			used := 100 * float64(calls-1-tt.burst) / perSecond / time.Since(began).Seconds()
			refused := 100 * float64(base.refused.Load()) / float64(base.requests.Load())
			t.Logf("%.1f%% of the quota used, %.1f%% of all requests refused, %d calls failed", used, refused, calls-succeeded.Load())
			if used < 85 || refused >= 6 || succeeded.Load() != calls {
				t.Error("want at least 85% used, under 6% refused, and no call failed")
			}
		})
	}
}

func fetch(client *http.Client, url string) (ok bool) {
	resp, err := client.Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
