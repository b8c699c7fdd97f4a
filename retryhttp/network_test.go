package retryhttp_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// serveTCP gives each connection to handle, and counts them.
func serveTCP(t *testing.T, handle func(conn *net.TCPConn, n int64)) (addr string, conns *atomic.Int64) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	conns = new(atomic.Int64)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			n := conns.Add(1)
			go func() {
				defer conn.Close()
				_ = conn.SetDeadline(time.Now().Add(patience))
				handle(conn.(*net.TCPConn), n)
			}()
		}
	}()
	return l.Addr().String(), conns
}

// answering reads a request on each connection, writes what answer returns, and hangs up.
func answering(t *testing.T, answer func() string) (addr string, conns *atomic.Int64) {
	return serveTCP(t, func(conn *net.TCPConn, _ int64) {
		if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.Copy(io.Discard, req.Body)
			_, _ = io.WriteString(conn, answer())
		}
	})
}

func fetch(base http.RoundTripper, method, url string) error {
	return doAndRead(&http.Client{Transport: base}, must(http.NewRequest(method, url, nil)))
}

// doAndRead returns the first error from sending req, its status, or reading its body.
func doAndRead(client *http.Client, req *http.Request) error {
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := retryhttp.Check(resp); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// judged checks that both classifiers give the wanted answer for a real failure.
func judged(t *testing.T, what string, err error, want bool) {
	t.Helper()
	if err == nil || retry.IsTransient(err) != want || retryhttp.IsRetryable(err) != want {
		t.Errorf("%s: %v: transient %v and retryable %v, want %v", what, err, retry.IsTransient(err), retryhttp.IsRetryable(err), want)
	}
}

// postsSent makes a POST under two policies, and returns how far count rose.
func postsSent(t *testing.T, base http.RoundTripper, url string, count *atomic.Int64) int64 {
	before := count.Load()
	_ = retry.DoVoid(t.Context(), quick(), func(context.Context) error {
		return fetch(&retryhttp.Transport{Base: base, Policy: quick()}, http.MethodPost, url)
	})
	return count.Load() - before
}

func TestAResponseCutAtAnyByteIsTransient(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	must(io.WriteString(z, "hello"))
	_ = z.Close()
	const head = "HTTP/1.1 200 OK\r\nConnection: close\r\n"
	for _, whole := range []string{
		"HTTP/1.1 103\r\nLink: </a>\r\n\r\n" + head + "Content-Length: 5\r\n\r\nhello",
		head + "Transfer-Encoding: chunked\r\n\r\n5;a=b\r\nhello\r\n0\r\nChecksum: 1\r\n\r\n",
		fmt.Sprintf("%sContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", head, zipped.Len(), &zipped),
	} {
		var cut atomic.Int64
		addr, conns := answering(t, func() string { return whole[:cut.Load()] })
		for n := range len(whole) {
			cut.Store(int64(n))
			judged(t, fmt.Sprintf("%q", whole[:n]), fetch(&http.Transport{DialContext: dial}, http.MethodGet, "http://"+addr), true)
			equal(t, "POSTs", postsSent(t, &http.Transport{DialContext: dial}, "http://"+addr, conns), 1)
		}
	}
}

func TestAPeerThatDoesNotSpeakHTTPIsHopeless(t *testing.T) {
	for _, greeting := range []string{"SSH-2.0-OpenSSH_9.2\r\n", "220 mail ESMTP\r\n", "-ERR unknown command\r\n", "\r\n", "HTTP/1.1 200 OK\r\nnot a header\r\n\r\n"} {
		addr, _ := answering(t, func() string { return greeting })
		judged(t, greeting, fetch(&http.Transport{DialContext: dial}, http.MethodGet, "http://"+addr), false)
	}
}

func h2c() *http.Transport {
	base := &http.Transport{DialContext: dial, Protocols: new(http.Protocols)}
	base.Protocols.SetUnencryptedHTTP2(true)
	return base
}

// The types of HTTP/2 frame.
const dataFrame, headersFrame, resetFrame, settingsFrame, goAwayFrame = 0, 1, 3, 4, 7

func frame(kind, flags, stream byte, payload ...byte) []byte {
	return append([]byte{0, 0, byte(len(payload)), kind, flags, 0, 0, 0, stream}, payload...)
}

// rawHTTP2 answers each request with frames. After a GOAWAY it hangs up.
func rawHTTP2(t *testing.T, answer func(stream byte) [][]byte) (url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	addr, _ := serveTCP(t, func(conn *net.TCPConn, _ int64) {
		_, _ = io.CopyN(io.Discard, conn, 24) // the preface
		_, _ = conn.Write(frame(settingsFrame, 0, 0))
		for head := make([]byte, 9); ; {
			if _, err := io.ReadFull(conn, head); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, int64(head[1])<<8|int64(head[2]))
			if head[3] != headersFrame {
				continue
			}
			requests.Add(1)
			for _, f := range answer(head[8]) {
				if _, _ = conn.Write(f); f[3] == goAwayFrame {
					_ = conn.CloseWrite()
				}
			}
		}
	})
	return "http://" + addr, requests
}

func TestHTTP2FailuresBeforeTheHeadersAndInTheBody(t *testing.T) {
	reset := func(code byte) func(byte) []byte {
		return func(stream byte) []byte { return frame(resetFrame, 0, stream, 0, 0, 0, code) }
	}
	goAway := func(code byte) func(byte) []byte {
		return func(stream byte) []byte { return frame(goAwayFrame, 0, 0, 0, 0, 0, stream, 0, 0, 0, code) }
	}
	for name, c := range map[string]struct {
		end  func(stream byte) []byte
		want bool
	}{
		"NO_ERROR": {reset(0), true}, "INTERNAL_ERROR": {reset(2), true}, "CANCEL": {reset(8), true}, "HTTP_1_1_REQUIRED": {reset(13), false},
		"GOAWAY": {goAway(0), true}, "GOAWAY with HTTP_1_1_REQUIRED": {goAway(13), false},
		"an unanswered ping": {func(byte) []byte { return frame(settingsFrame, 0, 0) }, true},
	} {
		for _, inBody := range []bool{false, true} {
			url, requests := rawHTTP2(t, func(stream byte) (frames [][]byte) {
				if inBody {
					const endHeaders, status200 = 4, 0x88
					frames = append(frames, frame(headersFrame, endHeaders, stream, status200), frame(dataFrame, 0, stream, 'x'))
				}
				return append(frames, c.end(stream))
			})
			base := h2c()
			if strings.Contains(name, "ping") {
				base.HTTP2 = &http.HTTP2Config{SendPingTimeout: 100 * time.Millisecond, PingTimeout: 10 * time.Millisecond}
			}
			judged(t, name, fetch(base, http.MethodGet, url), c.want)
			equal(t, name+": POSTs", postsSent(t, base, url, requests), 1)
			base.CloseIdleConnections()
		}
	}
}

// A relay is a TCP proxy in front of a server. tamper sees what the server sends
// on connection n, and may change it or return false to swallow it.
func (s *server) relay(t *testing.T, tamper func(n int64, conn *net.TCPConn, p []byte) bool) {
	addr, _ := serveTCP(t, func(conn *net.TCPConn, n int64) {
		upstream, err := dial(context.Background(), "tcp", s.Listener.Addr().String())
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(upstream, conn); _ = upstream.Close() }()
		for buf := make([]byte, 1<<15); err == nil; {
			var size int
			if size, err = upstream.Read(buf); size > 0 && tamper(n, conn, buf[:size]) {
				_, _ = conn.Write(buf[:size])
			}
		}
	})
	s.URL = "https://" + addr
}

func TestAFlippedBitIsTransient(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		var flip atomic.Bool
		s := start(t, reply(200, ""), func(http.ResponseWriter, *http.Request) { flip.Store(true) })
		s.relay(t, func(_ int64, _ *net.TCPConn, p []byte) bool {
			if flip.Swap(false) {
				p[len(p)-1] ^= 1
			}
			return true
		})
		matches(t, fetch(s.transport.Base, http.MethodGet, s.URL), nil)
		err := fetch(s.transport.Base, http.MethodDelete, s.URL)
		judged(t, "a flipped bit", err, true)
		equal(t, err.Error(), strings.Contains(err.Error(), "bad record MAC"), true)
		_ = retry.DoVoid(t.Context(), quick(), s.read(http.MethodPost))
		equal(t, "requests", s.requests(), 3)
	})
}

func TestNoGetIsLostWhenHTTP2ConnectionsDrop(t *testing.T) {
	s := starter(2)(t, reply(200, "ok"))
	var writes, drops atomic.Int64
	s.relay(t, func(_ int64, conn *net.TCPConn, _ []byte) bool {
		if writes.Add(1)%40 == 0 {
			drops.Add(1)
			_ = conn.SetLinger(0)
			_ = conn.Close()
		}
		return true
	})
	p := quick()
	p.MaxAttempts, p.MaxDelay, p.RetryIf = 50, time.Millisecond, retry.IsTransient
	var wg sync.WaitGroup
	for range 32 {
		wg.Go(func() {
			for range 30 {
				matches(t, retry.DoVoid(t.Context(), p, func(context.Context) error { return fetch(s.transport.Base, http.MethodGet, s.URL) }), nil)
			}
		})
	}
	wg.Wait()
	equal(t, "some connection dropped", drops.Load() > 0, true)
}

func TestASilentHTTP2ConnectionIsRetired(t *testing.T) {
	for method, failures := range map[string]int{http.MethodGet: 0, http.MethodPost: 2} {
		var silenced atomic.Bool
		hosts := []*server{starter(2)(t, reply(200, "ok")), starter(2)(t, reply(200, "ok"))}
		for _, s := range hosts {
			s.relay(t, func(n int64, _ *net.TCPConn, _ []byte) bool { return n > 1 || !silenced.Load() })
			text(s.do(http.MethodGet, nil))
			s.transport.Policy.AttemptTimeout = 300 * time.Millisecond
		}
		silenced.Store(true)
		for i := range 2 * failures {
			text(hosts[i%2].do(method, nil))
		}
		for _, s := range hosts {
			equal(t, method, text(s.do(method, nil)), "200 ok")
		}
	}
}

func TestRetiringAConnectionCutsNoOtherStream(t *testing.T) {
	release := make(chan struct{})
	s := starter(2)(t, func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		<-release
		_, _ = io.WriteString(w, "late")
	}, stall, reply(200, "ok"))
	slow := must(s.do(http.MethodGet, nil))
	s.transport.Policy.AttemptTimeout = 300 * time.Millisecond
	equal(t, "the request that timed out", text(s.do(http.MethodGet, nil)), "200 ok")
	close(release)
	equal(t, "the other stream", text(slow, nil), "200 late")
}

func TestAProxyThatRefusesConnect(t *testing.T) {
	for status, attempts := range map[string]int64{
		"429 Too Many Requests": 4, "502 Bad Gateway": 4, "503 Service Unavailable": 4, "504 Gateway Time-out": 4,
		"403 Forbidden": 1, "407 Proxy Authentication Required": 1,
	} {
		addr, conns := answering(t, func() string { return "HTTP/1.1 " + status + "\r\n\r\n" })
		base := &http.Transport{DialContext: dial, Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: addr})}
		err := fetch(&retryhttp.Transport{Base: base, Policy: quick()}, http.MethodPost, "https://"+addr)
		equal(t, status, conns.Load(), attempts)
		equal(t, status+": permanent", retry.IsPermanent(err), false)
		equal(t, status+": a status", retry.Event{Err: err}.ErrorType() == status[:3], attempts == 4)
		judged(t, "its words alone", fetch(base, http.MethodGet, "https://"+addr), false)
	}
}

func TestASOCKSProxyThatCannotConnect(t *testing.T) {
	for code, want := range map[byte]bool{5: true, 4: true, 2: false} { // refused, unreachable, not allowed
		addr, _ := serveTCP(t, func(conn *net.TCPConn, _ int64) {
			for _, answer := range [][]byte{{5, 0}, {5, code, 0, 1, 0, 0, 0, 0, 0, 0}} {
				_, _ = conn.Read(make([]byte, 512))
				_, _ = conn.Write(answer)
			}
		})
		base := &http.Transport{DialContext: dial, Proxy: http.ProxyURL(&url.URL{Scheme: "socks5", Host: addr})}
		judged(t, "SOCKS", fetch(base, http.MethodGet, "http://"+addr), want)
	}
}

func TestDialsThatMayPass(t *testing.T) {
	_, err := net.Dial("unix", filepath.Join(t.TempDir(), "s"))
	judged(t, "a stopped server's socket", err, true)
	_, err = net.Listen("unix", filepath.Join(t.TempDir(), "missing", "s"))
	judged(t, "listening in a missing folder", err, false)
}
