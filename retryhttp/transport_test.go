package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func TestABodyIsReplayedWhole(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, reply(503, ""), hangUp, reply(200, "ok"))
		s.transport.Policy.RetryIf = retry.IsTransient // which refuses a bare EOF
		req := must(http.NewRequest(http.MethodPut, s.URL, strings.NewReader("data")))
		body, ctx := req.Body, req.Context()
		equal(t, "response", text(s.transport.RoundTrip(req)), "200 ok")
		bodies, _ := s.seen()
		equal(t, "bodies", bodies, []string{"data", "data", "data"})
		equal(t, "the caller's request is as it was", req.Body == body && req.Context() == ctx && len(req.Header) == 0, true)
	})
}

func TestABodyThatCannotBeReplayedIsSentOnce(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, reply(503, "busy"))
		equal(t, "response", text(s.do(http.MethodPut, io.MultiReader(strings.NewReader("data")))), "503 busy")
		equal(t, "requests", s.requests(), 1)

		req := must(http.NewRequest(http.MethodPut, s.URL, strings.NewReader("data")))
		req.GetBody = func() (io.ReadCloser, error) { return nil, io.ErrUnexpectedEOF }
		_, err := s.client.Do(req)
		matches(t, err, io.ErrUnexpectedEOF)
		equal(t, "the status is kept", retry.As[*retryhttp.StatusError]()(err), true)
		equal(t, "gave up, as if GetBody were the network", retry.IsExhausted(err), false)
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestAnUploadIsNotBuffered(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, must(io.Copy(io.Discard, r.Body)))
	}))
	defer s.Close()
	req := must(http.NewRequest(http.MethodPut, s.URL, io.LimitReader(zeros{}, 1<<30)))
	req.ContentLength = 1 << 30

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	equal(t, "response", text(retryhttp.NewClient(quick()).Do(req)), "200 1073741824")
	runtime.ReadMemStats(&after)
	// The race detector empties sync.Pools at random, which makes garbage but holds none.
	if grew := int64(after.HeapSys - before.HeapSys); grew > 64<<20 {
		t.Errorf("the heap grew by %d bytes", grew)
	}
}

func TestTheRequestsBodyIsClosedWhenNothingIsSent(t *testing.T) {
	done, cancel := context.WithCancel(t.Context())
	cancel()
	for want, c := range map[string]struct {
		ctx context.Context
		p   retry.Policy
	}{
		"context canceled":       {done, quick()},
		"AttemptTimeout is -1ns": {t.Context(), retry.Policy{AttemptTimeout: -1}},
	} {
		body := &trackedBody{Reader: zeros{}}
		req := must(http.NewRequestWithContext(c.ctx, http.MethodPost, "http://localhost", body))
		got := text((&retryhttp.Transport{Base: canned(200, nil), Policy: c.p}).RoundTrip(req))
		equal(t, got, strings.Contains(got, want), true)
		equal(t, "closes", body.closed.Load(), 1)
	}
}

func TestGivingUpOnAStatusHandsOverTheResponse(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for _, c := range []struct {
			policy   string
			timeout  time.Duration
			requests int
		}{
			{"", 0, 4},
			{"timeout=1m", 0, 4},
			{"attempts=1", 0, 1},
			{"budget=1% burst=2", 0, 3},
			{"base=1h elapsed=1m", 0, 1},
			{"base=1h", time.Minute, 1},
		} {
			s := start(t, reply(503, "busy"))
			s.transport.Policy, s.client.Timeout = must(retry.ParsePolicy(c.policy, quick())), c.timeout
			equal(t, c.policy, text(s.do(http.MethodGet, nil)), "503 busy")
			equal(t, "requests", s.requests(), c.requests)
		}
	})
}

func TestCancellingLeavesNoResponseOpen(t *testing.T) {
	for _, when := range []string{"attempt", "last attempt", "wait"} {
		ctx, cancel := context.WithCancel(t.Context())
		body := &trackedBody{Reader: strings.NewReader("busy")}
		transport := &retryhttp.Transport{Policy: quick(), Base: baseFunc(func(*http.Request) (*http.Response, error) {
			if when != "wait" {
				cancel()
			}
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: body}, nil
		})}
		if when == "last attempt" {
			transport.Policy.MaxAttempts = 1
		}
		transport.Policy.Observer = func(_ context.Context, e retry.Event) {
			if cancel(); e.Kind == retry.EventRetry {
				equal(t, "closes before the wait", body.closed.Load(), 1)
			}
		}
		_, err := transport.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		matches(t, err, context.Canceled)
		equal(t, when+": the status is kept", retry.As[*retryhttp.StatusError]()(err), true)
		equal(t, when+": closes", body.closed.Load(), 1)
	}
}

func TestDiscardedResponsesKeepTheirConnection(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, reply(503, "busy"))
		for range 50 {
			text(s.do(http.MethodGet, nil))
		}
		equal(t, "requests", s.requests(), 200)
		if n := s.conns.Load(); n > 3 { // a busy machine may miss the time limit on draining
			t.Errorf("%d connections, want 1", n)
		}
	})
}

func TestDrainingIsBounded(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			w.(http.Flusher).Flush()
			stall(w, r)
		}, reply(200, "ok"))
		equal(t, "the response after a stalled one", text(s.do(http.MethodGet, nil)), "200 ok")
	})

	endless := &io.LimitedReader{R: zeros{}, N: 1 << 30}
	_ = retryhttp.Check(&http.Response{StatusCode: http.StatusBadGateway, Body: io.NopCloser(endless)})
	equal(t, "KiB read of an endless body", (1<<30-endless.N)>>10, 4+256)
}

func TestRetryStatusJudgesResponsesAndRetryIfErrors(t *testing.T) {
	s := starter(2)(t, reply(409, ""), hangUp, reply(503, "busy"))
	s.transport.RetryStatus = func(resp *http.Response) bool { return resp.StatusCode == http.StatusConflict }
	s.transport.Policy.RetryIf = retry.Or()
	_, err := s.do(http.MethodGet, nil)
	equal(t, "failed on the second request", err != nil && s.requests() == 2, true)
	equal(t, "response", text(s.do(http.MethodGet, nil)), "503 busy")
	equal(t, "requests", s.requests(), 3)
}

func TestABadCertificateIsTriedOnce(t *testing.T) {
	s := starter(1)(t, reply(200, ""))
	_, err := retryhttp.NewClient(quick()).Get(s.URL)
	equal(t, "failed", err != nil, true)
	equal(t, "connections", s.conns.Load(), 1)
}

func TestRetryAfterSetsTheWait(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"1.5":                           1500 * time.Millisecond,
		"Sat, 01 Jan 2000 00:00:30 GMT": 30 * time.Second, // a bubble's clock starts at midnight
		"Fri, 31 Dec 1999 00:00:00 GMT": time.Second,
		"-1":                            time.Second,
		"soon":                          time.Second,
		"9223372037":                    0, // ends at once
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			transport := &retryhttp.Transport{
				Base:   canned(429, http.Header{"Retry-After": {value}}),
				Policy: retry.Policy{MaxAttempts: 2, Jitter: retry.NoJitter, Logger: silent},
			}
			resp := must(transport.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)))
			equal(t, value, time.Since(start), want)
			equal(t, "refused the hint", errors.Is(retryhttp.Check(resp), retry.ErrRetryAfter), want == 0)
		})
	}
}

func TestSecretsStayOut(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		leaky := func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Set-Cookie"], w.Header()["Retry-After"] = []string{"secret"}, []string{"secret"}
			reply(503, "secret")(w, r)
		}
		s := start(t, hangUp, leaky, leaky, leaky, hangUp)
		var said strings.Builder
		s.transport.Policy.Logger = slog.New(slog.NewJSONHandler(&said, nil))
		s.transport.Policy.Observer = func(_ context.Context, e retry.Event) { fmt.Fprintf(&said, "%+v\n", e) }
		req := must(http.NewRequest(http.MethodGet, strings.Replace(s.URL, "//", "//secret:secret@", 1)+"/secret?secret#secret", nil))
		req.Header.Set("Authorization", "secret")

		fmt.Fprintln(&said, retryhttp.Check(must(s.transport.RoundTrip(req))))
		fmt.Fprintln(&said, text(s.transport.RoundTrip(req)))
		if strings.Contains(said.String(), "secret") || !strings.Contains(said.String(), `"name":"GET `+req.URL.Host+`"`) {
			t.Errorf("want the method and the host and no secret in:\n%s", &said)
		}
	})
}

type idleCloser struct {
	baseFunc
	calls atomic.Int64
}

func (c *idleCloser) CloseIdleConnections() { c.calls.Add(1) }

func TestCloseIdleConnectionsPassesThrough(t *testing.T) {
	base := &idleCloser{}
	(&http.Client{Transport: &retryhttp.Transport{Base: base}}).CloseIdleConnections()
	equal(t, "calls", base.calls.Load(), 1)
}

func TestNewClientRefusesABadPolicy(t *testing.T) {
	defer func() {
		equal(t, "the panic names the field", strings.Contains(fmt.Sprint(recover()), "MaxDelay"), true)
	}()
	retryhttp.NewClient(retry.Policy{MaxDelay: -1})
}

func TestAFirstTrySuccessAllocatesLittle(t *testing.T) {
	req, base := httptest.NewRequest(http.MethodGet, "http://localhost/", nil), canned(200, nil)
	allocs := func(rt http.RoundTripper) float64 {
		return testing.AllocsPerRun(100, func() { _ = must(rt.RoundTrip(req)).Body.Close() })
	}
	standard := new(http.Transport)
	standard.RegisterProtocol("http", base)
	perHost := retryhttp.PerHost(retry.Recommended)
	for name, c := range map[string]struct {
		transport *retryhttp.Transport
		limit     float64
	}{
		"net/http's Base":     {&retryhttp.Transport{Base: standard}, 0},
		"and an observer":     {&retryhttp.Transport{Base: standard, Policy: retry.Policy{Name: "api", Observer: func(context.Context, retry.Event) {}}}, 0},
		"and PerHost":         {&retryhttp.Transport{Base: standard, PolicyFor: perHost}, 0},
		"another Base":        {&retryhttp.Transport{Base: base}, 1},
		"with AttemptTimeout": {&retryhttp.Transport{Base: base, Policy: retry.Policy{AttemptTimeout: time.Minute}}, 2},
	} {
		if added := allocs(c.transport) - allocs(c.transport.Base); added > c.limit {
			t.Errorf("%s: it adds %v allocations, want at most %v", name, added, c.limit)
		}
	}
}

func TestWhatResponsesEarn(t *testing.T) {
	for name, c := range map[string]struct {
		method   string
		handlers []http.HandlerFunc
		want     float64
	}{
		"a retry that works":   {http.MethodPut, []http.HandlerFunc{hangUp, reply(200, "")}, 53.1},
		"after a 503":          {http.MethodPut, []http.HandlerFunc{reply(503, ""), reply(200, "")}, 50.1},
		"not found":            {http.MethodPut, []http.HandlerFunc{reply(404, "")}, 50.1},
		"not found on a retry": {http.MethodPut, []http.HandlerFunc{hangUp, reply(404, "")}, 50.1},
		"unsafe to repeat":     {http.MethodPost, []http.HandlerFunc{reply(503, "")}, 50},
		"a lost reply":         {http.MethodPost, []http.HandlerFunc{hangUp}, 50},
	} {
		s, p := starter(1)(t, c.handlers...), retry.Recommended()
		p.BaseDelay, p.Logger = time.Millisecond, silent
		for range 50 {
			p.Budget.Withdraw()
		}
		s.transport.Policy = p
		equal(t, name+": failed", strings.HasPrefix(text(s.do(c.method, nil)), "error"), name == "a lost reply")
		equal(t, name, p.Budget.Available(), c.want)
	}
}
