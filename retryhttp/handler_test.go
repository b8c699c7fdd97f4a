package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
	"weak"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// giveUp spends retries on a dead dependency, and returns the attempts that it made.
func giveUp(ctx context.Context) (attempts int) {
	_ = retry.DoVoid(ctx, quick(), func(context.Context) error { attempts++; return syscall.ECONNREFUSED })
	return attempts
}

func afterGivingUp(h http.HandlerFunc) http.HandlerFunc {
	return retryhttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { giveUp(r.Context()) })
		}
		wg.Wait()
		h(w, r)
	})).ServeHTTP
}

func TestWhichResponsesAreMarked(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, c := range map[string]struct {
			handler  http.HandlerFunc
			header   string
			requests int
		}{
			"a retryable failure": {afterGivingUp(reply(503, "")), "false", 1},
			"a success":           {afterGivingUp(reply(200, "")), "", 1},
			"a final failure":     {afterGivingUp(reply(404, "")), "", 1},
			"its own header":      {afterGivingUp(with(reply(503, ""), "X-Should-Retry", "true")), "true", 4},
			"its own failure":     {retryhttp.Handler(reply(503, "")).ServeHTTP, "", 4},
			"after a 103": {afterGivingUp(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(http.StatusEarlyHints)
				reply(502, "")(w, r)
			}), "false", 1},
			"after a copy that failed at once": {afterGivingUp(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(w, iotest.ErrReader(io.ErrUnexpectedEOF))
				reply(502, "")(w, r)
			}), "false", 1},
		} {
			s := start(t, c.handler)
			resp := must(s.do(http.MethodGet, nil))
			equal(t, name, resp.Header.Get("X-Should-Retry"), c.header)
			equal(t, name+": requests", s.requests(), c.requests)
			gaveUp, _ := errors.AsType[*retry.Error](retryhttp.Check(resp))
			equal(t, name+": ErrServerStop", gaveUp != nil && gaveUp.Reason == retry.ErrServerStop, c.header == "false")
			_ = resp.Body.Close()
		}
	})
}

func TestTheCountIsSentOnlyWithRetries(t *testing.T) {
	var counts []string
	s := starter(1)(t, func(w http.ResponseWriter, r *http.Request) {
		counts = append(counts, strings.Join(r.Header["Retry-Count"], ","))
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	req := must(http.NewRequest(http.MethodGet, s.URL, nil))
	text(s.client.Do(req))
	serving, _ := retry.Serving(t.Context(), 7)
	text(s.client.Do(req.WithContext(serving)))
	equal(t, "counts", counts, []string{"", "1", "2", "3", "7"})
	equal(t, "the caller's headers", len(req.Header), 0)
}

func countIn(header http.Header) (count int) {
	req := httptest.NewRequest(http.MethodGet, "/", nil)
	req.Header = header
	retryhttp.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		count = retry.RemoteRetries(r.Context())
	})).ServeHTTP(httptest.NewRecorder(), req)
	return count
}

func TestReadingTheCount(t *testing.T) {
	for lines, want := range map[string]int{
		"Retry-Count:  2 ": 2, "retry-count: 1, 3 | Retry-Count: 2": 3, "Retry-Count: -1": 0, "Retry-Count: two": 0,
		"Retry-Count: 99999999999999999999": 0, "X-Envoy-Attempt-Count: 1": 0, "X-Envoy-Attempt-Count: 3 | Retry-Count: 1": 2,
	} {
		equal(t, lines, countIn(headers(lines)), want)
	}
}

func FuzzRetryCount(f *testing.F) {
	f.Add("1, 2", "-9223372036854775808")
	f.Fuzz(func(t *testing.T, ours, envoys string) {
		count := countIn(http.Header{"Retry-Count": {ours}, "X-Envoy-Attempt-Count": {envoys}})
		if count < 0 || count > 0 && !strings.ContainsAny(ours+envoys, "123456789") {
			t.Errorf("%q and %q give %d", ours, envoys, count)
		}
	})
}

func TestTheSignalsEndAsTheResponseBegins(t *testing.T) {
	for name, c := range map[string]struct {
		begin    func(http.ResponseWriter)
		attempts int
	}{
		"nothing":     {func(http.ResponseWriter) {}, 1},
		"a 103":       {func(w http.ResponseWriter) { w.WriteHeader(http.StatusEarlyHints) }, 1},
		"a status":    {func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK) }, 4},
		"Write":       {func(w http.ResponseWriter) { must(w.Write([]byte("x"))) }, 4},
		"WriteString": {func(w http.ResponseWriter) { must(io.WriteString(w, "x")) }, 4},
		"ReadFrom":    {func(w http.ResponseWriter) { must(w.(io.ReaderFrom).ReadFrom(strings.NewReader("x"))) }, 4},
		"Flush":       {func(w http.ResponseWriter) { w.(http.Flusher).Flush() }, 4},
		"Hijack": {func(w http.ResponseWriter) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_ = conn.Close()
		}, 4},
	} {
		attempts, ctxs := make(chan int, 1), make(chan context.Context, 1)
		s := starter(1)(t, retryhttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.begin(w)
			ctx := context.WithoutCancel(r.Context())
			attempts <- giveUp(ctx)
			ctxs <- ctx
		})).ServeHTTP)
		req := must(http.NewRequest(http.MethodGet, s.URL, nil))
		req.Header.Set("Retry-Count", "1")
		text(s.Client().Do(req))
		equal(t, name, <-attempts, c.attempts)
		equal(t, name+": work that outlives the request", giveUp(<-ctxs), 4)
	}
}

func TestHandlerKeepsAResponseWritersPowers(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, afterGivingUp(func(w http.ResponseWriter, r *http.Request) {
			_, hijacker := w.(http.Hijacker)
			equal(t, "a Hijacker", hijacker, r.ProtoMajor == 1)
			matches(t, http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)), nil)
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Trailer", "Sum")
			equal(t, "copied", must(io.Copy(w, io.LimitReader(zeros{}, 100_000))), 100_000)
			matches(t, http.NewResponseController(w).Flush(), nil)
			w.Header().Set("Sum", "1")
		}), afterGivingUp(hangUp))

		var early int
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(code int, _ textproto.MIMEHeader) error { early = code; return nil }})
		resp := must(s.Client().Do(must(http.NewRequestWithContext(ctx, http.MethodGet, s.URL, nil))))
		equal(t, "length", len(text(resp, nil)), len("200 ")+100_000)
		equal(t, "the 103 and the trailer", fmt.Sprint(early, " ", resp.Trailer.Get("Sum")), "103 1")
		_, err := s.Client().Post(s.URL, "", nil)
		equal(t, "a panic aborts the response", err != nil, true)
	})
}

func TestAnUpgradeWorksThroughHandler(t *testing.T) {
	s := starter(1)(t, afterGivingUp(func(w http.ResponseWriter, r *http.Request) {
		with(reply(http.StatusSwitchingProtocols, ""), "Connection", "Upgrade", "Upgrade", "websocket")(w, r)
		conn, buffered, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(patience))
		// Hijack sends the 101 before it stops the server's own read, so a quick
		// client's first bytes may be in the buffer already.
		_, _ = io.CopyN(conn, buffered, 4)
	}))
	req := must(http.NewRequest(http.MethodGet, s.URL, nil))
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	s.transport.StallTimeout = time.Nanosecond // which a 101 is free of
	resp := must(s.client.Do(req))
	must(io.WriteString(resp.Body.(io.Writer), "ping"))
	equal(t, "echo", text(resp, nil), "101 ping")
}

func TestHandlerKeepsBytesThatArriveBeforeAHijack(t *testing.T) {
	s := httptest.NewServer(retryhttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(patience))
		_, _ = io.CopyN(conn, buffered, 4)
	})))
	defer s.Close()
	conn := must(net.Dial("tcp", s.Listener.Addr().String()))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\nping"))
	equal(t, "echo", string(must(io.ReadAll(conn))), "ping")
}

func TestHandlerLeavesThePatternForOuterHandlers(t *testing.T) {
	mux, req := http.NewServeMux(), httptest.NewRequest(http.MethodGet, "/users/1", nil)
	mux.Handle("/users/{id}", reply(200, ""))
	retryhttp.Handler(mux).ServeHTTP(httptest.NewRecorder(), req)
	equal(t, "pattern", req.Pattern, "/users/{id}")
}

func TestHandlerAllocatesLittle(t *testing.T) {
	handler, w := retryhttp.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), httptest.NewRecorder()
	req := httptest.NewRequest(http.MethodGet, "/", nil)
	req.Header.Set("Retry-Count", "2")
	if n := testing.AllocsPerRun(100, func() { handler.ServeHTTP(w, req) }); n > 2 {
		t.Errorf("%v allocations, want at most 2", n)
	}
}

func TestAKeptContextDoesNotKeepItsRequest(t *testing.T) {
	var kept context.Context
	req, body := httptest.NewRequest(http.MethodGet, "/", nil), &trackedBody{}
	req.Body = body
	w := httptest.NewRecorder()
	bodyRef, writerRef := weak.Make(body), weak.Make(w)
	retryhttp.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { kept = r.Context() })).ServeHTTP(w, req)
	runtime.GC()
	equal(t, "the body and the writer are freed", bodyRef.Value() == nil && writerRef.Value() == nil, true)
	runtime.KeepAlive(kept)
}
