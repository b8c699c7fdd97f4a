package retryhttp_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// The frames with which an HTTP/2 peer answers a stream.
func accept(stream byte) [][]byte {
	const endStreamAndHeaders, status200 = 5, 0x88
	return [][]byte{frame(headersFrame, endStreamAndHeaders, stream, status200)}
}
func protocolError(stream byte) [][]byte { return [][]byte{frame(resetFrame, 0, stream, 0, 0, 0, 1)} }
func refuseStream(stream byte) [][]byte  { return [][]byte{frame(resetFrame, 0, stream, 0, 0, 0, 7)} }
func excludeStream(byte) [][]byte        { return [][]byte{frame(goAwayFrame, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)} }
func hintThenProtocolError(stream byte) [][]byte {
	const endHeaders, literalStatus = 4, 0x08
	return append([][]byte{frame(headersFrame, endHeaders, stream, literalStatus, 3, '1', '0', '3')}, protocolError(stream)...)
}

// failing returns a peer that answers its first n requests with fail, and accepts the rest.
func failing(t *testing.T, n int64, fail func(byte) [][]byte) (url string, requests *atomic.Int64) {
	var answered atomic.Int64
	return rawHTTP2(t, func(stream byte) [][]byte {
		if answered.Add(1) <= n {
			return fail(stream)
		}
		return accept(stream)
	})
}

// signing is a Base around net/http's that reads a copy of the body first.
func signing(t *testing.T, base http.RoundTripper) baseFunc {
	return func(req *http.Request) (*http.Response, error) {
		if req.ContentLength > 0 {
			equal(t, "signed", string(must(io.ReadAll(must(req.GetBody())))), "data")
		}
		return base.RoundTrip(req.Clone(req.Context()))
	}
}

// eachWrite runs test for each kind of request that must not be repeated, over each kind of Base.
func eachWrite(t *testing.T, test func(t *testing.T, transport *retryhttp.Transport, request func(url string) *http.Request)) {
	data := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("data")), nil }
	for name, change := range map[string]func(*http.Request){
		"POST":        func(*http.Request) {},
		"PATCH":       func(r *http.Request) { r.Method = http.MethodPatch },
		"own GetBody": func(r *http.Request) { r.GetBody = data },
		"no body":     func(r *http.Request) { r.Body, r.GetBody, r.ContentLength = nil, nil, 0 },
		"NoBody":      func(r *http.Request) { r.Body, r.ContentLength = http.NoBody, 0 },
		"unsafe PUT":  func(r *http.Request) { r.Method = http.MethodPut },
		"unsafe GET":  func(r *http.Request) { r.Method, r.Body, r.GetBody, r.ContentLength = http.MethodGet, nil, nil, 0 },
		"a blank key": func(r *http.Request) { r.Header.Set("Idempotency-Key", "") },
		"a key":       func(r *http.Request) { r.Header.Set("Idempotency-Key", "k") },
	} {
		for _, wrapped := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/wrapped=", wrapped), func(t *testing.T) {
				base := h2c()
				defer base.CloseIdleConnections()
				transport := &retryhttp.Transport{Base: base, Policy: quick()}
				if wrapped {
					transport.Base = signing(t, base)
				}
				if strings.HasPrefix(name, "unsafe") || name == "a key" {
					transport.Idempotent = func(*http.Request) bool { return false }
				}
				test(t, transport, func(url string) *http.Request {
					req := must(http.NewRequest(http.MethodPost, url, strings.NewReader("data")))
					change(req)
					return req
				})
			})
		}
	}
}

// resendsAfterAProtocolError returns 1 if net/http by itself sends a request again after
// that error, as Go 1.26 does. Go 1.27 takes it for final.
func resendsAfterAProtocolError(t *testing.T) int {
	url, requests := failing(t, 1, protocolError)
	_ = fetch(h2c(), http.MethodPut, url)
	return int(requests.Load()) - 1
}

func TestAWriteIsSentOnceAfterAProtocolError(t *testing.T) {
	resends := resendsAfterAProtocolError(t) // only a resend that we stop is worth a line in the log
	eachWrite(t, func(t *testing.T, transport *retryhttp.Transport, request func(string) *http.Request) {
		for _, fail := range []func(byte) [][]byte{protocolError, hintThenProtocolError} {
			var logs strings.Builder
			transport.Policy.Logger = slog.New(slog.NewTextHandler(&logs, nil))
			url, requests := failing(t, 2, fail)
			err := doAndRead(&http.Client{Transport: transport}, request(url))
			equal(t, "requests", requests.Load(), 1)
			equal(t, fmt.Sprint("permanent: ", err), retry.IsPermanent(err), true)
			equal(t, "advice to set GetBody", strings.Contains(fmt.Sprint(err), "GetBody"), false)
			equal(t, "lines in "+logs.String(), strings.Count(logs.String(), "\n"), resends)
			equal(t, "refusals", strings.Count(logs.String(), `level=INFO msg="not retrying"`), resends)
		}
	})
}

func TestAnIdempotentRequestKeepsNetHTTPsResendAfterAProtocolError(t *testing.T) {
	resends := resendsAfterAProtocolError(t)
	url, requests := failing(t, 1, protocolError)
	equal(t, "succeeded", fetch(&retryhttp.Transport{Base: h2c(), Policy: quick()}, http.MethodPut, url) == nil, resends == 1)
	equal(t, "requests", int(requests.Load()), 1+resends)
}

func TestAWriteWhoseStreamIsRefusedGoesAgain(t *testing.T) {
	eachWrite(t, func(t *testing.T, transport *retryhttp.Transport, request func(string) *http.Request) {
		transport.Policy.MaxAttempts = 1 // as without us, it takes no retry
		url, requests := failing(t, 1, refuseStream)
		matches(t, doAndRead(&http.Client{Transport: transport}, request(url)), nil)
		equal(t, "requests", requests.Load(), 2)
	})
}

func TestAWriteThatAGoAwayExcludesGoesAgainIfNetHTTPSaysWhy(t *testing.T) {
	eachWrite(t, func(t *testing.T, transport *retryhttp.Transport, request func(string) *http.Request) {
		url, requests := failing(t, 3, excludeStream)
		req := request(url)
		err := doAndRead(&http.Client{Transport: transport}, req)
		if _, standard := transport.Base.(*http.Transport); standard && req.ContentLength > 0 {
			matches(t, err, nil)
			equal(t, "requests", requests.Load(), 4)
		} else {
			equal(t, "permanent", retry.IsPermanent(err), true)
			equal(t, "requests", requests.Load(), 1)
		}
	})
}

// overHTTP1 points the test's Base at an HTTP/1 server, with a connection in its pool.
func overHTTP1(t *testing.T, transport *retryhttp.Transport, s *server) {
	_, standard := transport.Base.(*http.Transport)
	transport.Base = s.Client().Transport
	if !standard {
		transport.Base = signing(t, transport.Base)
	}
	matches(t, fetch(transport, http.MethodGet, s.URL), nil)
}

func TestAWriteIsSentOnceWhenAReusedConnectionDrops(t *testing.T) {
	eachWrite(t, func(t *testing.T, transport *retryhttp.Transport, request func(string) *http.Request) {
		// Two requests that overlap leave a second idle connection, which a resend takes without waiting.
		var overlap, warm sync.WaitGroup
		overlap.Add(2)
		meet := func(http.ResponseWriter, *http.Request) { overlap.Done(); overlap.Wait() }
		s := starter(1)(t, meet, meet, reply(200, ""), hangUp)
		for range 2 {
			warm.Go(func() { matches(t, fetch(s.Client().Transport, http.MethodGet, s.URL), nil) })
		}
		warm.Wait()
		overHTTP1(t, transport, s)
		err := doAndRead(&http.Client{Transport: transport}, request(s.URL))
		s.Close() // which waits for any request under way
		equal(t, "requests", s.requests()-3, 1)
		equal(t, "permanent", retry.IsPermanent(err), true)
	})
}

// A staleConn refuses every write once it is stale.
type staleConn struct {
	net.Conn
	stale atomic.Bool
}

func (c *staleConn) Write(p []byte) (int, error) {
	if c.stale.Load() {
		return 0, syscall.EPIPE
	}
	return c.Conn.Write(p)
}

func TestAPostGoesAgainWhenAStaleConnectionTookNoByte(t *testing.T) {
	for _, wrapped := range []bool{false, true} {
		for _, body := range []string{"data", ""} {
			s := starter(1)(t, reply(200, "ok"))
			s.Client().Transport.(*http.Transport).DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := dial(ctx, network, addr)
				return &staleConn{Conn: conn}, err
			}
			if wrapped {
				s.transport.Base = signing(t, s.transport.Base)
			}
			text(s.do(http.MethodGet, nil))
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
				got.Conn.(*tls.Conn).NetConn().(*staleConn).stale.Store(got.Reused)
			}})
			equal(t, "response", text(s.client.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, s.URL, strings.NewReader(body))))), "200 ok")
			bodies, _ := s.seen()
			equal(t, "bodies", bodies, []string{"", body})
			equal(t, "connections", s.conns.Load(), 2)
		}
	}
}

func TestAPostKeepsItsBodyAndLengthAcrossRedirects(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for _, body := range []string{"data", ""} {
			s := start(t, redirect(307), redirect(308), func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, r.Header["Content-Length"], r.TransferEncoding)
			})
			resp := must(s.do(http.MethodPost, strings.NewReader(body)))
			equal(t, "the length", text(resp, nil), fmt.Sprintf("200 [%d] []", len(body)))
			bodies, _ := s.seen()
			equal(t, "bodies", bodies, []string{body, body, body})
			if body != "" {
				equal(t, "the response's Request gives it again", string(must(io.ReadAll(must(resp.Request.GetBody())))), body)
			}
		}
	})
}

func TestABaseMaySendAPostAgainAfterAChallenge(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, reply(401, ""), reply(200, "ok"))
		other := s.Client().Transport.(*http.Transport).Clone() // so that it goes on another connection
		defer other.CloseIdleConnections()
		s.transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
			equal(t, "the challenge", text(s.Client().Transport.RoundTrip(req)), "401 ")
			req = req.Clone(req.Context())
			req.Body = must(req.GetBody())
			return other.RoundTrip(req)
		})
		equal(t, "response", text(s.do(http.MethodPost, strings.NewReader("data"))), "200 ok")
	})
}
