package retryhttp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func TestStallTimeoutBoundsOnlyABlockedRead(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for method, permanent := range map[string]bool{http.MethodGet: false, http.MethodPost: true} {
			s := start(t, stallAfter(2, whole))
			s.transport.StallTimeout = 100 * time.Millisecond
			slow := must(s.do(method, nil))
			must(io.ReadFull(slow.Body, make([]byte, 1)))

			err := s.read(method)(t.Context()) // meanwhile, a StallTimeout passes
			matches(t, err, context.DeadlineExceeded)
			equal(t, "permanent", retry.IsPermanent(err), permanent)
			equal(t, "the slow reader's next byte", must(io.ReadFull(slow.Body, make([]byte, 1))), 1)
			_ = slow.Body.Close()
		}
	})
}

func TestOnlySilenceInALargeChunkIsAStall(t *testing.T) {
	const size = 100_000
	for name, c := range map[string]struct {
		burst, piece, sent int // the first burst bytes come at once, and then a piece at a time
		every              time.Duration
		want               error
	}{
		"a byte at a time":        {0, 1, size, 900 * time.Millisecond, nil},
		"small pieces":            {0, 100, size, 900 * time.Millisecond, nil},
		"a packet at a time":      {0, 1400, size, 900 * time.Millisecond, nil},
		"tiny pieces, often":      {0, 10, size, 10 * time.Millisecond, nil},
		"fast, and then it slows": {50_000, 1400, size, 300 * time.Millisecond, nil},
		"steady, and then silent": {0, 100, 5000, 900 * time.Millisecond, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			_ = server.SetDeadline(time.Now().Add(1000 * time.Hour))
			go func() {
				defer server.Close()
				must(http.ReadRequest(bufio.NewReader(server)))
				_, err := fmt.Fprintf(server, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s", size, make([]byte, c.burst))
				for at := c.burst; at < c.sent && err == nil; at += c.piece {
					time.Sleep(c.every)
					_, err = server.Write(make([]byte, min(c.piece, size-at)))
				}
				if c.sent == size {
					_, _ = io.WriteString(server, "\r\n0\r\n\r\n")
				}
				_, _ = io.Copy(io.Discard, server)
			}()
			base := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return client, nil }}
			resp := must((&http.Client{Transport: &retryhttp.Transport{Base: base, StallTimeout: time.Second}}).Get("http://pipe/"))
			got, err := io.ReadAll(resp.Body)
			_ = resp.Body.Close()
			matches(t, err, c.want)
			equal(t, name+": bytes", len(got), c.sent)
			time.Sleep(time.Minute) // for the server to end
		})
	}
}

func TestAConnectionOnWhichABodyStalledIsRetired(t *testing.T) {
	for name, resume := range map[string]bool{"without Resume": false, "a download that may not go on": true} {
		var silenced atomic.Bool
		s := starter(2)(t, stallAfter(10, whole), reply(200, "ok"))
		s.relay(t, func(n int64, _ *net.TCPConn, _ []byte) bool { return n > 1 || !silenced.Load() })
		s.transport.StallTimeout, s.transport.Resume = 100*time.Millisecond, resume
		s.transport.Policy.RetryIf = func(error) bool { return false }
		resp := must(s.do(http.MethodGet, nil))
		silenced.Store(true)
		_, err := io.ReadAll(resp.Body)
		matches(t, err, context.DeadlineExceeded)
		_ = resp.Body.Close()

		// This request retires the connection. It is cancelled, since a timeout would do that too.
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(300*time.Millisecond, cancel)
		text(s.client.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, s.URL, nil))))
		s.client.Timeout = 5 * time.Second
		equal(t, name, text(s.do(http.MethodGet, nil)), "200 ok")
	}
}

func TestADownloadLeavesASilentConnection(t *testing.T) {
	var silenced atomic.Bool
	s := starter(2)(t, stallAfter(10, whole), whole)
	s.relay(t, func(n int64, _ *net.TCPConn, _ []byte) bool { return n > 1 || !silenced.Load() })
	s.transport.StallTimeout, s.transport.Resume = 300*time.Millisecond, true
	resp := must(s.do(http.MethodGet, nil))
	silenced.Store(true)
	equal(t, "the body is whole", text(resp, nil) == "200 "+string(file), true)
}
