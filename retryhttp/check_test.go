package retryhttp_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func TestCheck(t *testing.T) {
	body := &trackedBody{Reader: strings.NewReader(strings.Repeat("x", 5000))}
	resp := &http.Response{
		StatusCode: 399, Header: http.Header{"A": {"b"}}, Body: body,
		Request: httptest.NewRequest(http.MethodGet, "http://localhost/path", nil),
	}
	matches(t, retryhttp.Check(resp), nil)
	equal(t, "closes", body.closed.Load(), 0)

	resp.StatusCode = http.StatusBadRequest
	err := retryhttp.Check(resp)
	status, _ := errors.AsType[*retryhttp.StatusError](err)
	equal(t, "status", status, &retryhttp.StatusError{StatusCode: 400, Header: resp.Header, Body: []byte(strings.Repeat("x", 4096))})
	equal(t, "text", err.Error(), "GET localhost: status 400 Bad Request")
	equal(t, "closes", body.closed.Load(), 1)
}

func TestRetriesDoNotMultiply(t *testing.T) {
	outer := quick()
	outer.RetryIf = retryhttp.IsRetryable
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, c := range map[string]struct {
			arrange  func(*server)
			requests int
		}{
			"over a retrying client":  {func(*server) {}, 4},
			"over a plain client":     {func(s *server) { s.client = s.Client() }, 4},
			"with its retries off":    {func(s *server) { s.transport.Policy.MaxAttempts = 1 }, 4},
			"with a client's timeout": {func(s *server) { s.client.Timeout = time.Minute }, 4},
			"with no time to wait":    {func(s *server) { s.client.Timeout, s.transport.Policy.BaseDelay = time.Minute, time.Hour }, 4},
			"over two transports":     {func(s *server) { s.client.Transport = &retryhttp.Transport{Base: s.transport, Policy: quick()} }, 4},
		} {
			s := start(t, reply(503, "busy"))
			c.arrange(s)
			err := retry.DoVoid(t.Context(), outer, s.call(http.MethodPut))
			status, _ := errors.AsType[*retryhttp.StatusError](err)
			equal(t, name+": requests", s.requests(), c.requests)
			equal(t, name+": body", string(status.Body), "busy")
			equal(t, name+": out of time", errors.Is(err, retry.ErrDeadline), name == "with no time to wait")
			equal(t, name+": exhausted", retry.IsExhausted(err), true)
		}
	})
}

func TestADeadlineTreatsResetsAndStatusesAlike(t *testing.T) {
	for _, failure := range []error{nil, syscall.ECONNRESET} {
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			p := retry.Policy{BaseDelay: 100 * time.Millisecond, Jitter: retry.NoJitter, RetryIf: retryhttp.IsRetryable, Logger: silent}
			transport := &retryhttp.Transport{Policy: p, Base: baseFunc(func(req *http.Request) (*http.Response, error) {
				if requests++; failure != nil {
					return nil, failure
				}
				return canned(503, nil)(req)
			})}
			ctx, cancel := context.WithTimeout(t.Context(), 690*time.Millisecond)
			defer cancel()
			_ = retry.DoVoid(ctx, p, func(ctx context.Context) error {
				resp, err := transport.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
				if err != nil {
					return err
				}
				return retryhttp.Check(resp)
			})
			equal(t, "requests", requests, 3)
		})
	}
}

func TestARefusalAfterALostReplyMayBeOurOwnDoing(t *testing.T) {
	type handlers = []http.HandlerFunc
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, c := range map[string]struct {
			method, condition string
			handlers          handlers
			refusedDial       bool
			applied           bool
		}{
			"If-Match":                  {http.MethodPut, "If-Match", handlers{hangUp, reply(412, "")}, false, true},
			"If-None-Match, a 504":      {http.MethodPut, "If-None-Match", handlers{reply(504, ""), reply(412, "")}, false, true},
			"already there":             {http.MethodPut, "", handlers{hangUp, reply(409, "")}, false, true},
			"already deleted":           {http.MethodDelete, "", handlers{hangUp, reply(404, "")}, false, true},
			"already made":              {"MKCOL", "", handlers{hangUp, reply(405, "")}, false, true},
			"after a redirect":          {http.MethodPut, "If-Match", handlers{hangUp, redirect(307), reply(412, "")}, false, true},
			"a first 412":               {http.MethodPut, "If-Match", handlers{reply(412, "")}, false, false},
			"a first 412 elsewhere":     {http.MethodPut, "If-Match", handlers{redirect(307), reply(412, "")}, false, false},
			"the first never left":      {http.MethodPut, "If-Match", handlers{reply(412, "")}, true, false},
			"a read":                    {http.MethodGet, "If-Match", handlers{hangUp, reply(412, "")}, false, false},
			"not about what is written": {http.MethodPut, "If-Match", handlers{hangUp, reply(401, "")}, false, false},
		} {
			s := start(t, c.handlers...)
			s.refuseDials(func(n int64) bool { return c.refusedDial && n == 1 })
			req := must(http.NewRequest(c.method, s.URL, nil))
			if c.condition != "" {
				req.Header.Set(c.condition, "*")
			}
			err := doAndRead(s.client, req)
			equal(t, name+": a status", retry.As[*retryhttp.StatusError]()(err), true)
			equal(t, name+": may be applied", retry.Diagnose(err).Veto == "may_be_applied", c.applied)
			equal(t, name+": permanent", retry.IsPermanent(err), c.applied)
		}
	})
}

func TestA412AfterNetHTTPsOwnResendMayBeOurOwnDoing(t *testing.T) {
	s := starter(1)(t, reply(200, ""), hangUp, reply(412, ""))
	text(s.do(http.MethodGet, nil)) // net/http sends again only on a connection that it has reused
	s.transport.Policy.MaxAttempts = 1
	req := must(http.NewRequest(http.MethodPut, s.URL, nil))
	req.Header = http.Header{"If-Match": {`"1"`}, "Idempotency-Key": {"k"}}
	equal(t, "veto", retry.Diagnose(doAndRead(s.client, req)).Veto, "may_be_applied")
	equal(t, "requests", s.requests(), 3)
}
