package retryhttp_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func TestAttemptTimeoutEndsAtTheHeaders(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		release := make(chan struct{})
		s := start(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead {
				stall(w, r)
			}
			w.(http.Flusher).Flush()
			<-release
			_, _ = io.WriteString(w, "late")
		})
		s.transport.Policy.AttemptTimeout, s.transport.Policy.MaxAttempts = 100*time.Millisecond, 20
		slow := must(s.do(http.MethodGet, nil))

		s.transport.Policy.MaxAttempts = 2
		_, err := s.do(http.MethodHead, nil) // meanwhile, two timeouts pass
		matches(t, err, context.DeadlineExceeded, retry.ErrAttempts)
		equal(t, "a timeout", os.IsTimeout(err), true)

		close(release)
		equal(t, "the slow response", text(slow, nil), "200 late")
	})
}

func TestAnAttemptsContextLivesAsLongAsItsBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ctxs []context.Context
		late := &trackedBody{Reader: strings.NewReader("")}
		transport := &retryhttp.Transport{Policy: quick(), Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			if ctxs = append(ctxs, req.Context()); len(ctxs) == 1 {
				<-req.Context().Done()
				return &http.Response{StatusCode: http.StatusOK, Body: late}, nil
			}
			return &http.Response{StatusCode: http.StatusOK}, nil
		})}
		transport.Policy.AttemptTimeout = time.Second
		resp := must(transport.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)))
		equal(t, "closes of the response that came too late", late.closed.Load(), 1)
		equal(t, "Retries", retry.Retries(ctxs[1]), 1)

		time.Sleep(time.Hour)
		matches(t, ctxs[1].Err(), nil)
		_ = resp.Body.Close()
		matches(t, ctxs[1].Err(), context.Canceled)
	})
}

func TestAnUpgradedConnectionStaysWritable(t *testing.T) {
	s := starter(1)(t, reply(503, ""), func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	})
	s.transport.Policy.AttemptTimeout = time.Minute
	req := must(http.NewRequest(http.MethodGet, s.URL, nil))
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp := must(s.client.Do(req))

	must(io.WriteString(resp.Body.(io.Writer), "ping"))
	matches(t, resp.Body.(interface{ CloseWrite() error }).CloseWrite(), nil)
	equal(t, "echo", text(resp, nil), "101 ping")
}
