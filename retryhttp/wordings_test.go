package retryhttp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry/retryhttp"
)

// These failures are known only by their words. Go itself produces each one here, so a
// release that changes the words fails this test, and does not stop retries in silence.
func TestGoProducesEachWording(t *testing.T) {
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"
	goAway := func(last, code byte) [][]byte {
		return [][]byte{frame(goAwayFrame, 0, 0, 0, 0, 0, last, 0, 0, 0, code)}
	}
	for words, produce := range map[string]func(*testing.T) error{
		"malformed HTTP response":                            cutAt("HTTP/1"),
		"malformed HTTP status code":                         cutAt("HTTP/1.1 20"),
		"malformed MIME header: missing colon":               cutAt("HTTP/1.1 200 OK\r\nDate"),
		"malformed MIME header line":                         cutAt("HTTP/1.1 200 OK\r\nDate: a\r"),
		"http: unexpected EOF reading trailer":               cutAt(chunked),
		"http: suspiciously long trailer after chunked body": cutAt(chunked + "Checksum: 1"),

		"http: server closed idle connection": func(t *testing.T) error {
			addr, _ := serveTCP(t, func(*net.TCPConn, int64) {})
			closed := make(chan struct{})
			base := &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := dial(ctx, network, addr)
				return closeSignal{conn, closed}, err
			}}
			return traced(base, "http://"+addr, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { <-closed }})
		},
		"net/http: cannot rewind body after connection loss": func(*testing.T) error {
			base := new(http.Transport)
			base.RegisterProtocol("http", baseFunc(func(req *http.Request) (*http.Response, error) {
				_ = req.Body.Close()
				return nil, http.ErrSkipAltProtocol
			}))
			return putStream(base, "http://localhost")
		},
		"http: CloseIdleConnections called": whilePooled(func(*http.Transport) {}, func(_ *testing.T, base *http.Transport) { base.CloseIdleConnections() }),
		"http: idle connection timeout":     whilePooled(func(base *http.Transport) { base.IdleConnTimeout = time.Millisecond }, func(*testing.T, *http.Transport) {}),
		"http: putIdleConn: too many idle connections": whilePooled(func(base *http.Transport) { base.MaxIdleConns = 1 }, func(t *testing.T, base *http.Transport) {
			other := httptest.NewServer(reply(200, ""))
			t.Cleanup(other.Close)
			matches(t, fetch(base, http.MethodGet, other.URL), nil)
		}),

		"http2: server sent GOAWAY": func(t *testing.T) error {
			url, _ := rawHTTP2(t, func(stream byte) [][]byte { return goAway(stream, 0) })
			return fetch(h2c(), http.MethodGet, url)
		},
		"http2: Transport received GOAWAY": func(t *testing.T) error {
			url, _ := rawHTTP2(t, func(byte) [][]byte { return goAway(0, 2) })
			return fetch(h2c(), http.MethodGet, url)
		},
		"http2: Transport: cannot retry err": func(t *testing.T) error {
			url, _ := rawHTTP2(t, refuseStream)
			return putStream(h2c(), url)
		},
		"http2: client connection lost": func(t *testing.T) error {
			url, _ := rawHTTP2(t, func(byte) [][]byte { return nil })
			base := h2c()
			base.HTTP2 = &http.HTTP2Config{SendPingTimeout: 200 * time.Millisecond, PingTimeout: time.Millisecond}
			return fetch(base, http.MethodGet, url)
		},
		"http2: Transport received Server's graceful shutdown GOAWAY": func(t *testing.T) error {
			url, _ := rawHTTP2(t, excludeStream)
			return fetch(connectTo(t, url), http.MethodGet, url)
		},
		"http2: client connection force closed": func(t *testing.T) error {
			var conn atomic.Pointer[http.ClientConn]
			url, _ := rawHTTP2(t, func(byte) [][]byte { _ = conn.Load().Close(); return nil })
			conn.Store(connectTo(t, url))
			return fetch(conn.Load(), http.MethodGet, url)
		},
		"http2: client conn could not be established": func(t *testing.T) error {
			url, _ := rawHTTP2(t, accept)
			conn := connectTo(t, url)
			_ = conn.Close()
			return fetch(conn, http.MethodGet, url)
		},
		"http2: client conn not usable": func(t *testing.T) error {
			url, _ := rawHTTP2(t, accept)
			conn := connectTo(t, url)
			matches(t, fetch(conn, http.MethodGet, url), nil)
			_ = conn.Close()
			return fetch(conn, http.MethodGet, url)
		},

		"remote error: tls: internal error": func(t *testing.T) error {
			s := starter(1)(t, reply(200, ""))
			s.failHandshakes(1)
			return fetch(s.transport.Base, http.MethodGet, s.URL)
		},
	} {
		t.Run(words, func(t *testing.T) {
			err := produce(t)
			judged(t, words, err, true)
			if err != nil && !strings.Contains(err.Error(), words) {
				t.Errorf("Go says %q", err)
			}
		})
	}
}

func cutAt(start string) func(*testing.T) error {
	return func(t *testing.T) error {
		addr, _ := answering(t, func() string { return start })
		return fetch(&http.Transport{DialContext: dial}, http.MethodGet, "http://"+addr)
	}
}

type closeSignal struct {
	net.Conn
	closed chan struct{}
}

func (c closeSignal) Close() error { close(c.closed); return c.Conn.Close() }

func traced(base http.RoundTripper, url string, trace *httptrace.ClientTrace) error {
	ctx := httptrace.WithClientTrace(context.Background(), trace)
	return doAndRead(&http.Client{Transport: base, Timeout: patience}, must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
}

func putStream(base http.RoundTripper, url string) error {
	return doAndRead(&http.Client{Transport: base}, must(http.NewRequest(http.MethodPut, url, io.MultiReader(strings.NewReader("data")))))
}

// whilePooled runs act at the moment when net/http has put a connection back in its pool, but
// has not yet handed over the response that came on it.
func whilePooled(arrange func(*http.Transport), act func(*testing.T, *http.Transport)) func(*testing.T) error {
	return func(t *testing.T) error {
		s := httptest.NewServer(reply(200, ""))
		t.Cleanup(s.Close)
		base, failed, acted := &http.Transport{DialContext: dial}, make(chan struct{}), make(chan struct{})
		arrange(base)
		defer func() { close(failed); <-acted }()
		return traced(base, s.URL, &httptrace.ClientTrace{PutIdleConn: func(error) { act(t, base); close(acted); <-failed }})
	}
}

// connectTo returns one HTTP/2 connection, whose errors no pool hides by sending again.
func connectTo(t *testing.T, url string) *http.ClientConn {
	conn := must(h2c().NewClientConn(t.Context(), "http", strings.TrimPrefix(url, "http://")))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// failHandshakes makes a callback of the server fail in the first n handshakes.
func (s *server) failHandshakes(n int64) {
	var handshakes atomic.Int64
	s.TLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if handshakes.Add(1) <= n {
			return nil, errors.New("the store of certificates is down")
		}
		return nil, nil
	}
}

func TestAPostGoesAgainAfterAHandshakesInternalError(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, reply(200, "ok"))
		s.failHandshakes(2)
		equal(t, "response", text(s.do(http.MethodPost, strings.NewReader("data"))), "200 ok")
		equal(t, "requests", s.requests(), 1)
	})
}

func TestOtherAlertsAreFinal(t *testing.T) {
	s := starter(1)(t, reply(200, ""))
	s.TLS.ClientAuth, s.TLS.MaxVersion = tls.RequireAnyClientCert, tls.VersionTLS12
	judged(t, "no certificate of the client's", fetch(&retryhttp.Transport{Base: s.transport.Base, Policy: quick()}, http.MethodGet, s.URL), false)
	equal(t, "connections", s.conns.Load(), 1)
}
