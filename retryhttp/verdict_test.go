package retryhttp_test

import (
	"bufio"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// A cache copies a stored response's header map for each user, and adds that user's cookie.
func TestTwoUsersOfOneResponseKeepTheirOwnCookies(t *testing.T) {
	for _, code := range []int{302, 404, 503} {
		s := starter(1)(t, with(reply(code, ""), "Set-Cookie", "lang=en"))
		stored := must(s.transport.RoundTrip(must(http.NewRequest(http.MethodGet, s.URL, nil))))
		_ = stored.Body.Close()
		alice, bob := maps.Clone(stored.Header), maps.Clone(stored.Header)
		alice.Add("Set-Cookie", "user=alice")
		bob.Add("Set-Cookie", "user=bob")
		equal(t, "Alice's cookies", alice["Set-Cookie"], []string{"lang=en", "user=alice"})
		equal(t, "room in TransferEncoding", cap(stored.TransferEncoding), len(stored.TransferEncoding))
	}
}

// tracedBody has the shape of a tracer's wrapper.
type tracedBody struct {
	bytes int
	body  io.ReadCloser
}

func (b *tracedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.bytes += n
	return n, err
}

func (b *tracedBody) Close() error { return b.body.Close() }

// rebuilders each give the Request and the Body of a new response that stands for old.
var rebuilders = map[string]func(old *http.Response) (*http.Request, io.ReadCloser){
	"its Request": func(old *http.Response) (*http.Request, io.ReadCloser) {
		_ = old.Body.Close()
		return old.Request, http.NoBody
	},
	"its Body":  func(old *http.Response) (*http.Request, io.ReadCloser) { return nil, old.Body },
	"NopCloser": func(old *http.Response) (*http.Request, io.ReadCloser) { return nil, io.NopCloser(old.Body) },
	"a buffer": func(old *http.Response) (*http.Request, io.ReadCloser) {
		return nil, io.NopCloser(bufio.NewReader(old.Body))
	},
	"a limit": func(old *http.Response) (*http.Request, io.ReadCloser) {
		return nil, http.MaxBytesReader(nil, old.Body, 100)
	},
	"a tracer's": func(old *http.Response) (*http.Request, io.ReadCloser) {
		return nil, struct{ io.ReadCloser }{&tracedBody{body: old.Body}}
	},
	"bytes put back": func(old *http.Response) (*http.Request, io.ReadCloser) {
		return nil, io.NopCloser(io.MultiReader(strings.NewReader("peeked"), old.Body))
	},
	"its Close": func(old *http.Response) (*http.Request, io.ReadCloser) {
		return nil, struct {
			io.Reader
			io.Closer
		}{strings.NewReader("decoded"), old.Body}
	},
}

func TestTheVerdictOutlastsRoundTrippersAroundOurs(t *testing.T) {
	outer := quick()
	outer.RetryIf = retryhttp.IsRetryable
	for name, rebuild := range rebuilders {
		wrap := func(base http.RoundTripper) baseFunc {
			return func(req *http.Request) (*http.Response, error) {
				old := must(base.RoundTrip(req))
				resp := &http.Response{StatusCode: old.StatusCode, Header: old.Header.Clone()}
				resp.Request, resp.Body = rebuild(old)
				return resp, nil
			}
		}
		s := starter(1)(t, reply(503, "busy"))
		for stack, client := range map[string]*http.Client{
			"alone":                   {Transport: wrap(s.transport)},
			"under a Timeout":         {Transport: wrap(s.transport), Timeout: patience},
			"under another Transport": {Transport: &retryhttp.Transport{Base: wrap(s.transport), Policy: quick()}},
		} {
			for method, want := range map[string]int{http.MethodPost: 1, http.MethodGet: 4} {
				before := s.requests()
				s.client = client
				_ = retry.DoVoid(t.Context(), outer, s.read(method))
				equal(t, name+", "+stack+": "+method, s.requests()-before, want)
			}
		}

		if name == "bytes put back" {
			continue // the client drains a redirect's body, and a MultiReader then holds it no more
		}
		s = starter(1)(t, reply(504, ""), redirect(307), reply(409, ""), reply(200, ""))
		s.transport.AddIdempotencyKey, s.client = true, &http.Client{Transport: wrap(s.transport), Timeout: patience}
		matches(t, s.read(http.MethodPost)(t.Context()), nil)
		_, keys := s.seen()
		equal(t, name+": keys across a redirect", keys, slices.Repeat(keys[:1], 4))
	}
}

func TestALaterRequestDoesNotInheritAVerdict(t *testing.T) {
	s := starter(1)(t, reply(503, ""))
	first := must(s.do(http.MethodGet, nil))
	equal(t, "the first is exhausted", retry.IsExhausted(retryhttp.Check(first)), true)
	sameContext := must(http.NewRequestWithContext(first.Request.Context(), http.MethodGet, s.URL, nil))
	equal(t, "through a plain client", retry.IsExhausted(retryhttp.Check(must(s.Client().Do(sameContext)))), false)

	for name, req := range map[string]*http.Request{"its context": sameContext, "its Request": first.Request} {
		for _, attempts := range []int{1, 4} {
			before := s.requests()
			s.transport.Policy.MaxAttempts = attempts
			equal(t, name+": exhausted", retry.IsExhausted(retryhttp.Check(must(s.transport.RoundTrip(req)))), attempts > 1)
			equal(t, name+": requests", s.requests()-before, attempts)
		}
	}
}

func TestAResponseWithNothingToSayIsLeftAlone(t *testing.T) {
	req := httptest.NewRequest(http.MethodGet, "http://localhost/", nil)
	for _, code := range []int{301, 304, 307, 404, 501} {
		body := &trackedBody{Reader: strings.NewReader("")}
		resp := &http.Response{StatusCode: code, Header: http.Header{"A": {"b"}}, Body: body, Request: req}
		base := new(http.Transport)
		base.RegisterProtocol("http", baseFunc(func(*http.Request) (*http.Response, error) { return resp, nil }))
		allocs := func(rt http.RoundTripper) float64 {
			return testing.AllocsPerRun(10, func() { must(rt.RoundTrip(req)) })
		}
		equal(t, "allocations", allocs(&retryhttp.Transport{Base: base}), allocs(base))
		equal(t, "the same Request and Body", resp.Request == req && resp.Body == body, true)
	}
}

func TestCheckEndsOnABodyThatHoldsItself(t *testing.T) {
	type ring struct {
		io.ReadCloser
		next, previous io.Reader
	}
	body := &ring{ReadCloser: http.NoBody}
	body.next, body.previous = body, body
	equal(t, "permanent", retry.IsPermanent(retryhttp.Check(&http.Response{StatusCode: http.StatusServiceUnavailable, Body: body})), false)
}

func TestCheckLetsGoOfALongBodyThatStalls(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		ended := make(chan error, 1)
		s := start(t, func(w http.ResponseWriter, r *http.Request) {
			reply(503, strings.Repeat("x", 5000))(w, r)
			w.(http.Flusher).Flush()
			ctx, cancel := context.WithTimeout(r.Context(), 20*time.Second)
			defer cancel()
			<-ctx.Done()
			ended <- ctx.Err()
		})
		equal(t, "permanent", retry.IsPermanent(retryhttp.Check(must(s.do(http.MethodPost, nil)))), true)
		matches(t, <-ended, context.Canceled)
	})
}

func TestTheVerdictDoesNotReachAProxysClients(t *testing.T) {
	s := starter(1)(t, reply(503, "busy"))
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.URL)))
	proxy.Transport = s.transport
	recorder := httptest.NewRecorder()
	proxy.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	equal(t, "headers", slices.Sorted(maps.Keys(recorder.Header())), []string{"Content-Length", "Content-Type", "Date"})
	equal(t, "exhausted", retry.IsExhausted(retryhttp.Check(recorder.Result())), false)
}
