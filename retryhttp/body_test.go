package retryhttp_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func TestACompressedResponseThatStallsIsDropped(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for _, wrapped := range []bool{false, true} {
			released := make(chan bool, 2)
			stalls := with(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(http.StatusServiceUnavailable)
				w.(http.Flusher).Flush()
				<-r.Context().Done()
				released <- true
			}, "Content-Encoding", "gzip")
			s := start(t, stalls, stalls, reply(200, "ok"))
			if wrapped {
				s.transport.Base = baseFunc(s.transport.Base.RoundTrip)
			}
			equal(t, "response", text(s.do(http.MethodGet, nil)), "200 ok")
			equal(t, "both were let go", []bool{<-released, <-released}, []bool{true, true})
		}
	})
}

// A fragile body blocks until its context ends, and must not be closed meanwhile.
type fragile struct {
	ctx   context.Context
	steps []string
}

func (b *fragile) Read([]byte) (int, error) {
	<-b.ctx.Done()
	time.Sleep(time.Second)
	b.steps = append(b.steps, "read")
	return 0, b.ctx.Err()
}

func (b *fragile) Close() error { b.steps = append(b.steps, "close"); return nil }

func TestABodyIsNotClosedDuringARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := new(fragile)
		transport := &retryhttp.Transport{Policy: quick(), Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			if body.ctx != nil {
				return canned(200, nil)(req)
			}
			body.ctx = req.Context()
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: body}, nil
		})}
		equal(t, "status", must(transport.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil))).StatusCode, 200)
		time.Sleep(time.Minute)
		synctest.Wait()
		equal(t, "steps", body.steps, []string{"read", "close"})
	})
}

func TestAPanicLeaksNoResponse(t *testing.T) {
	for name, c := range map[string]struct {
		code    int
		arrange func(*retryhttp.Transport)
	}{
		"an observer, on success":   {200, func(t *retryhttp.Transport) { t.Policy.Observer = func(context.Context, retry.Event) { panic("boom") } }},
		"an observer, on a failure": {503, func(t *retryhttp.Transport) { t.Policy.Observer = func(context.Context, retry.Event) { panic("boom") } }},
		"RetryStatus":               {503, func(t *retryhttp.Transport) { t.RetryStatus = func(*http.Response) bool { panic("boom") } }},
		"Backoff":                   {503, func(t *retryhttp.Transport) { t.Policy.Backoff = func(int) time.Duration { panic("boom") } }},
	} {
		body := &trackedBody{Reader: strings.NewReader("")}
		transport := &retryhttp.Transport{Policy: quick(), Base: baseFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: c.code, Body: body}, nil
		})}
		c.arrange(transport)
		func() {
			defer func() { equal(t, name+": the panic", recover(), any("boom")) }()
			_, _ = transport.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil))
		}()
		equal(t, name+": closes", body.closed.Load(), 1)
	}
}

func TestADownloadsBodyIsNotClosedDuringARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := new(fragile)
		transport := &retryhttp.Transport{Resume: true, Policy: quick(), Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			body.ctx = req.Context()
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Etag": {`"1"`}}, ContentLength: 9, Body: body}, nil
		})}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := must(transport.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))).Body.Read(make([]byte, 1))
		matches(t, err, context.DeadlineExceeded)
		equal(t, "steps", body.steps, []string{"read", "close"})
	})
}

func TestABodyThatIgnoresItsContextIsClosedInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the bubble fails if the drain is left blocked
		r, w := io.Pipe()
		p := quick()
		p.MaxAttempts = 2
		must((&retryhttp.Transport{Policy: p, Base: baseFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: struct{ io.ReadCloser }{r}}, nil
		})}).RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)))
		time.Sleep(time.Minute)
		_, err := w.Write([]byte("x"))
		matches(t, err, io.ErrClosedPipe)
	})
}

func TestAResponseWhoseBodyStallsIsLetGo(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		ended := make(chan error, 1)
		s := start(t, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			w.(http.Flusher).Flush()
			ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
			defer cancel()
			<-ctx.Done()
			ended <- ctx.Err()
		}, reply(200, "ok"))
		equal(t, "response", text(s.do(http.MethodGet, nil)), "200 ok")
		matches(t, <-ended, context.Canceled)
	})
}
