package retryhttp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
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

// refusesEarly answers 503 to the first request without reading its body, and echoes the later ones.
func refusesEarly(t *testing.T, http2 bool, refusals int64) (s *httptest.Server) {
	var requests atomic.Int64
	s = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= refusals {
			reply(503, "busy")(w, r)
			return
		}
		_, _ = w.Write(must(io.ReadAll(r.Body)))
	}))
	s.EnableHTTP2, s.Config.ReadTimeout = http2, patience
	s.StartTLS()
	t.Cleanup(s.Close)
	base := s.Client().Transport.(*http.Transport)
	base.DialContext, base.ExpectContinueTimeout = dial, patience
	return s
}

func TestABodyThatExpect100KeptUnreadGoesAgain(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		for refusals, want := range map[int64]string{3: "200 data", 4: "503 busy"} {
			for range 5 {
				s, body := refusesEarly(t, http2, refusals), &trackedBody{Reader: strings.NewReader("data")}
				req := must(http.NewRequest(http.MethodPut, s.URL, body))
				req.Header.Set("Expect", "100-continue")
				equal(t, "response", text((&retryhttp.Transport{Base: s.Client().Transport, Policy: quick()}).RoundTrip(req)), want)
			}
		}
	}
}

func TestAnUnreadBodyStaysWithAnAttemptThatIsNotRetried(t *testing.T) {
	var sent *http.Request
	transport := &retryhttp.Transport{Policy: retry.Policy{MaxAttempts: 1}, Base: baseFunc(func(req *http.Request) (*http.Response, error) {
		sent = req
		return canned(503, nil)(req)
	})}
	resp := must(transport.RoundTrip(must(http.NewRequest(http.MethodPut, "http://localhost", io.MultiReader(strings.NewReader("data"))))))
	defer resp.Body.Close()
	equal(t, "what Base reads late", string(must(io.ReadAll(sent.Body))), "data")
}

func TestARequestsOwnBodyFailingIsFinal(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for _, c := range []struct {
			failure error
			opens   int // under a second policy
		}{{io.ErrUnexpectedEOF, 1}, {fmt.Errorf("unzipping: %w", io.EOF), 1}, {syscall.ECONNRESET, 4}} {
			s, opens := start(t, reply(200, "")), 0
			open := func() (io.ReadCloser, error) {
				opens++
				return io.NopCloser(io.MultiReader(strings.NewReader("da"), iotest.ErrReader(c.failure))), nil
			}
			put := func(context.Context) error {
				req := must(http.NewRequest(http.MethodPut, s.URL, must(open())))
				req.GetBody = open
				return doAndRead(s.client, req)
			}
			matches(t, put(t.Context()), c.failure)
			equal(t, c.failure.Error(), opens, 1)

			opens = 0
			_ = retry.DoVoid(t.Context(), halfSpent(), put)
			equal(t, c.failure.Error()+", under a second policy", opens, c.opens)
		}
	})
}

// net/http closes the body when it finds that a connection is unusable, and then sends that
// closed body on another one, if its pool has one.
func TestAnUploadGoesAgainWhenItsHTTP2ConnectionHasJustClosed(t *testing.T) {
	for name, body := range map[string]io.Reader{
		"a body that seeks": seekable{bytes.NewReader([]byte("data"))},
		"a stream":          io.MultiReader(strings.NewReader("data")),
	} {
		s, closed := starter(2)(t, reply(200, "ok")), make(chan struct{})
		s.transport.Policy.RetryIf = retry.IsRetryable
		var dialled atomic.Bool
		s.Client().Transport.(*http.Transport).DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			if err != nil || dialled.Swap(true) {
				return conn, err
			}
			return trackedConn{conn, sync.OnceFunc(func() { close(closed) })}, nil
		}
		equal(t, name+": the request that opens the connection", text(s.do(http.MethodGet, nil)), "200 ok")

		closeIt := sync.OnceFunc(func() {
			s.CloseClientConnections()
			<-closed
			equal(t, name+": the request that opens another", text(s.do(http.MethodGet, nil)), "200 ok")
		})
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { closeIt() }})
		equal(t, name+": response", text(s.client.Do(must(http.NewRequestWithContext(ctx, http.MethodPut, s.URL, body)))), "200 ok")
		bodies, _ := s.seen()
		equal(t, name+": the whole body arrived", slices.Contains(bodies, "data"), true)
	}
}
