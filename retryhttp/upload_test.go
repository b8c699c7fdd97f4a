package retryhttp_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

type trackedFile struct {
	*os.File
	closed atomic.Int64
}

func (f *trackedFile) Close() error { f.closed.Add(1); return f.File.Close() }

func tempFile(t *testing.T, data []byte) string {
	name := filepath.Join(t.TempDir(), "upload")
	matches(t, os.WriteFile(name, data, 0o600), nil)
	return name
}

func TestAnEarlyAnswerNeverCorruptsAnUpload(t *testing.T) {
	data := randomBytes(4 << 20)
	name := tempFile(t, append([]byte("skip"), data...))
	for _, http2 := range []bool{false, true} {
		var requests atomic.Int64
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _ = http.NewResponseController(w).EnableFullDuplex(); r.Header.Get("Retry") == "" {
				reply(503, "")(w, r)
				w.(http.Flusher).Flush()
				_, _ = io.Copy(io.Discard, r.Body)
			} else if got, err := io.ReadAll(r.Body); err == nil {
				requests.Add(1)
				equal(t, "stored whole", bytes.Equal(got, data), true)
			}
		}))
		s.EnableHTTP2 = http2
		s.Config.ReadTimeout = patience
		s.StartTLS()
		s.Client().Transport.(*http.Transport).DialContext = dial
		defer s.Close()
		client := &http.Client{Transport: &retryhttp.Transport{Policy: quick(), Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Retry", strings.Repeat("+", retry.Retries(req.Context())))
			return s.Client().Transport.RoundTrip(req)
		})}}

		for i := range 6 {
			file := &trackedFile{File: must(os.Open(name))}
			rewind := func() (io.ReadCloser, error) {
				_, err := file.Seek(int64(len("skip")), io.SeekStart)
				return io.NopCloser(file), err
			}
			req := must(http.NewRequest(http.MethodPut, s.URL, must(rewind())))
			req.GetBody = rewind
			if i%2 == 1 {
				req.Body, req.GetBody = file, nil
			}
			equal(t, "response", text(client.Do(req)), "200 ")
			equal(t, "closes", file.closed.Load(), int64(i%2))
			_ = file.File.Close()
		}
		equal(t, "uploads stored", requests.Load(), 6)
	}
}

// slowly takes a second for each byte.
type slowly struct{ *strings.Reader }

func (r slowly) Read(p []byte) (int, error) { time.Sleep(time.Second); return r.Reader.Read(p[:1]) }
func (slowly) Close() error                 { return nil }

func TestAReadInFlightIsWaitedOut(t *testing.T) {
	for code, getBody := range map[int]bool{503: true, 502: false, 307: true} {
		synctest.Test(t, func(t *testing.T) {
			var stored []byte
			answered := false
			// This Base goes on reading after it has answered, and never closes the body.
			transport := &retryhttp.Transport{Policy: quick(), Base: baseFunc(func(req *http.Request) (*http.Response, error) {
				if !answered {
					answered = true
					go io.Copy(io.Discard, req.Body) //nolint:errcheck // it is cut off
					time.Sleep(1500 * time.Millisecond)
					return canned(code, http.Header{"Location": {"/next"}})(req)
				}
				stored = must(io.ReadAll(req.Body))
				return canned(200, nil)(req)
			})}
			body := slowly{strings.NewReader("0123456789")}
			req := must(http.NewRequest(http.MethodPut, "http://localhost", body))
			if getBody {
				req.GetBody = func() (io.ReadCloser, error) { _, err := body.Seek(0, io.SeekStart); return body, err }
			}
			_ = must((&http.Client{Transport: transport}).Do(req)).Body.Close()
			equal(t, "stored", string(stored), "0123456789")
		})
	}
}

func TestAProxiedPostWhoseDialIsRefusedGoesAgain(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, reply(200, "ok"), hangUp)
		s.refuseDials(func(n int64) bool { return n == 1 })
		proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.URL)))
		proxy.Transport, proxy.ErrorLog = s.transport, s.Config.ErrorLog
		front := httptest.NewServer(proxy)
		defer front.Close()
		front.Client().Timeout = patience
		equal(t, "response", text(front.Client().Post(front.URL, "", strings.NewReader("one"))), "200 ok")
		equal(t, "after a lost reply", text(front.Client().Post(front.URL, "", strings.NewReader("two"))), "502 ")
		bodies, _ := s.seen()
		equal(t, "bodies", bodies, []string{"one", "two"})
	})
}

func TestAFileIsClosedOnceWhenEveryAttemptFails(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for _, handler := range []http.HandlerFunc{hangUp, reply(503, "")} {
			s, file := start(t, handler), &trackedFile{File: must(os.Open(tempFile(t, []byte("data"))))}
			text(s.do(http.MethodPut, file))
			bodies, _ := s.seen()
			equal(t, "bodies", bodies, []string{"data", "data", "data", "data"})
			equal(t, "closes", file.closed.Load(), 1)
		}
	})
}

func TestABaseMayCallGetBodyToSignARequest(t *testing.T) {
	s := starter(1)(t, reply(503, ""), reply(200, ""))
	s.transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
		equal(t, "signed", string(must(io.ReadAll(must(req.GetBody())))), "data")
		return s.Client().Transport.RoundTrip(req)
	})
	getBody := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("data")), nil }
	req := must(http.NewRequest(http.MethodPut, s.URL, must(getBody())))
	req.GetBody = getBody
	text(s.client.Do(req))
	bodies, _ := s.seen()
	equal(t, "bodies", bodies, []string{"data", "data"})
}
