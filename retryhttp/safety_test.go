package retryhttp_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func with(h http.HandlerFunc, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		h(w, r)
	}
}

func redirect(code int) http.HandlerFunc { return http.RedirectHandler("/next", code).ServeHTTP }

// breakOff sends the start of a body, and hangs up.
func breakOff(w http.ResponseWriter, r *http.Request) {
	reply(200, "the start")(w, r)
	w.(http.Flusher).Flush()
	hangUp(w, r)
}

// read is a decorated method's body that reads the whole response.
func (s *server) read(method string) func(context.Context) error {
	return func(ctx context.Context) error {
		resp, err := s.client.Do(must(http.NewRequestWithContext(ctx, method, s.URL, strings.NewReader("data"))))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if err := retryhttp.Check(resp); err != nil {
			return err
		}
		_, err = io.ReadAll(resp.Body)
		return err
	}
}

// The outer policy retries every error that is not permanent.
func TestOurOwnKeyIsNeverReplaced(t *testing.T) {
	type handlers = []http.HandlerFunc
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, c := range map[string]struct {
			handlers       handlers
			requests, keys int
			succeeds       bool
		}{
			"409 while the first is applied": {handlers{stall, reply(409, ""), reply(200, "")}, 3, 1, true},
			"409 for ever":                   {handlers{hangUp, reply(409, "")}, 4, 1, false},
			"a 401 after a 504":              {handlers{reply(504, ""), reply(401, "")}, 2, 1, false},
			"a 501":                          {handlers{reply(501, "")}, 1, 1, false},
			"a body that breaks off":         {handlers{breakOff}, 1, 1, false},
			"504, 307":                       {handlers{reply(504, ""), redirect(307), reply(200, "")}, 3, 1, true},
			"504, 307, 308, 409":             {handlers{reply(504, ""), redirect(307), redirect(308), reply(409, ""), reply(200, "")}, 5, 1, true},
			"504, 307, 404":                  {handlers{reply(504, ""), redirect(307), reply(404, "")}, 3, 1, false},
			"303, 404":                       {handlers{redirect(303), reply(404, "")}, 2, 1, false},
			"a first 401":                    {handlers{reply(401, ""), reply(200, "")}, 2, 2, true},
			"a first 409":                    {handlers{reply(409, ""), reply(200, "")}, 2, 2, true},
			"307, a first 401":               {handlers{redirect(307), reply(401, ""), reply(200, "")}, 3, 2, true},
		} {
			s := start(t, c.handlers...)
			s.transport.AddIdempotencyKey, s.transport.Policy.AttemptTimeout = true, 500*time.Millisecond
			err := retry.DoVoid(t.Context(), quick(), s.read(http.MethodPost))
			_, keys := s.seen()
			equal(t, name+": requests", len(keys), c.requests)
			equal(t, name+": keys", len(slices.Compact(slices.DeleteFunc(keys, func(k string) bool { return k == "" }))), c.keys)
			equal(t, name+": succeeded", err == nil, c.succeeds)
		}
	})
}

func TestAPostIsSentOnceWhateverItsAnswer(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, handler := range map[string]http.HandlerFunc{
			"breaks off":   breakOff,
			"429":          reply(429, ""),
			"522":          reply(522, ""),
			"403 and hint": with(reply(403, ""), "Retry-After", "0"),
			"should retry": with(reply(400, ""), "X-Should-Retry", "true"),
			"stalls in its body past the client's Timeout": func(w http.ResponseWriter, r *http.Request) {
				w.(http.Flusher).Flush()
				stall(w, r)
			},
			"stalls past the client's Timeout": stall,
		} {
			s := start(t, reply(200, ""), handler)
			text(s.do(http.MethodGet, nil)) // so that the timeout need not cover a handshake
			s.client.Timeout = 200 * time.Millisecond
			err := retry.DoVoid(t.Context(), quick(), s.read(http.MethodPost))
			equal(t, name+": POSTs", s.requests()-1, 1)
			equal(t, name+": permanent", retry.IsPermanent(err), true)
		}
		redirected := start(t, redirect(303), breakOff)
		_ = retry.DoVoid(t.Context(), quick(), redirected.read(http.MethodPost))
		equal(t, "requests when a receipt breaks off", redirected.requests(), 2)

		s := start(t, breakOff, reply(200, ""))
		matches(t, retry.DoVoid(t.Context(), quick(), s.read(http.MethodPut)), nil)
	})
}

func TestAClientsTimeoutDoesNotHideThatRetriesWereMade(t *testing.T) {
	s, outer := starter(2)(t, reply(200, ""), hangUp, stall), quick()
	text(s.do(http.MethodGet, nil))
	s.client.Timeout, outer.RetryIf = 300*time.Millisecond, retry.IsTransient
	_ = retry.DoVoid(t.Context(), outer, s.read(http.MethodGet))
	equal(t, "requests", s.requests()-1, 2)
}

func TestNotApplied(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for _, c := range []struct {
			last      http.HandlerFunc
			requests  int
			permanent bool
		}{{reply(200, ""), 2, false}, {reply(429, ""), 4, false}, {hangUp, 2, true}, {reply(503, ""), 2, true}} {
			s := start(t, reply(429, ""), c.last)
			s.transport.NotApplied = func(resp *http.Response) bool { return resp.StatusCode == http.StatusTooManyRequests }
			equal(t, "permanent", retry.IsPermanent(s.read(http.MethodPost)(t.Context())), c.permanent)
			equal(t, "requests", s.requests(), c.requests)
		}
	})
}

func TestARefusalToRetrySaysWhy(t *testing.T) {
	for want, c := range map[string]struct {
		method string
		code   int
	}{
		`level=INFO msg="not retrying" name=api reason=may_be_applied detail="the request may have been applied`: {http.MethodPost, 503},
		`level=WARN msg="not retrying" name=api reason=used_up detail="the request's body cannot be`:             {http.MethodPut, 503},
		"": {http.MethodPost, 404},
	} {
		var logs strings.Builder
		s := starter(1)(t, reply(c.code, ""))
		s.transport.Policy.Name, s.transport.Policy.Logger = "api", slog.New(slog.NewTextHandler(&logs, nil))
		text(s.do(c.method, io.MultiReader(strings.NewReader("data"))))
		equal(t, logs.String(), strings.Contains(logs.String(), want), true)
		equal(t, "lines", strings.Count(logs.String(), "\n"), min(len(want), 1))
	}
}
