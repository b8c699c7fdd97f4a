package retryhttp_test

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

var silent = slog.New(slog.DiscardHandler)

// patience bounds each wait for a socket, so that a test fails where it would hang.
const patience = time.Minute

// dial is for every client in the tests. Its connections fail after a silence of patience.
func dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	return c.Conn.Write(p)
}

func TestMain(m *testing.M) {
	http.DefaultTransport.(*http.Transport).DialContext = dial // for the examples
	m.Run()
}

func quick() retry.Policy { return retry.Policy{BaseDelay: time.Millisecond, Logger: silent} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func matches(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %v does not match %v", err, target)
		}
	}
}

// A server plays its handlers in turn, and then the last for ever.
type server struct {
	*httptest.Server
	transport *retryhttp.Transport
	client    *http.Client
	conns     atomic.Int64

	mu           sync.Mutex
	bodies, keys []string
}

type startFunc func(t *testing.T, handlers ...http.HandlerFunc) *server

// overBoth runs a test over HTTP/1.1 and HTTP/2, both with TLS.
func overBoth(t *testing.T, test func(t *testing.T, start startFunc)) {
	for name, major := range map[string]int{"HTTP1": 1, "HTTP2": 2} {
		t.Run(name, func(t *testing.T) { test(t, starter(major)) })
	}
}

func starter(major int) startFunc {
	return func(t *testing.T, handlers ...http.HandlerFunc) *server {
		s := &server{}
		s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			equal(t, "protocol", r.ProtoMajor, major)
			body, _ := io.ReadAll(r.Body)
			s.mu.Lock()
			s.bodies, s.keys = append(s.bodies, string(body)), append(s.keys, strings.Join(r.Header.Values("Idempotency-Key"), ","))
			handler := handlers[min(len(s.bodies), len(handlers))-1]
			s.mu.Unlock()
			handler(w, r)
		}))
		s.EnableHTTP2, s.Config.ErrorLog = major == 2, log.New(io.Discard, "", 0)
		s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				s.conns.Add(1)
			}
		}
		s.Config.ReadTimeout = patience
		s.StartTLS()
		s.Client().Transport.(*http.Transport).DialContext = dial
		t.Cleanup(s.Close)
		s.transport = &retryhttp.Transport{Base: s.Client().Transport, Policy: quick()}
		s.client = &http.Client{Transport: s.transport}
		return s
	}
}

func (s *server) seen() (bodies, keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bodies, s.keys
}

func (s *server) requests() int {
	bodies, _ := s.seen()
	return len(bodies)
}

func (s *server) do(method string, body io.Reader) (*http.Response, error) {
	return s.client.Do(must(http.NewRequest(method, s.URL, body)))
}

func reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(w http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
	hangUp(w, r)
}

// text reads and closes a response, or describes the error.
func text(resp *http.Response, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	defer resp.Body.Close()
	return resp.Status[:3] + " " + string(must(io.ReadAll(resp.Body)))
}

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// canned answers every request at once, with no network.
func canned(code int, header http.Header) baseFunc {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: code, Header: header, Body: http.NoBody}, nil
	}
}

type trackedBody struct {
	io.Reader
	closed atomic.Int64
}

func (b *trackedBody) Close() error { b.closed.Add(1); return nil }
