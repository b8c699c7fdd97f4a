package retryhttp_test

import (
	"context"
	"io"
	"math"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

// halfSpent returns Recommended with 50 tokens.
func halfSpent() retry.Policy {
	p := retry.Recommended()
	p.BaseDelay, p.MaxDelay, p.Logger = time.Microsecond, time.Microsecond, silent
	for range 50 {
		p.Budget.Withdraw()
	}
	return p
}

func TestARetryEarnsUnlessItsBodyFails(t *testing.T) {
	readAll := func(body io.ReadCloser, _ func()) { _, _ = io.ReadAll(body) }
	closeIt := func(body io.ReadCloser, _ func()) { _ = body.Close() }
	leave := func(io.ReadCloser, func()) {}
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, c := range map[string]struct {
			method  string
			handler http.HandlerFunc
			use     func(body io.ReadCloser, cancel func())
			want    float64
		}{
			"read to its end": {http.MethodGet, whole, readAll, 53.1},
			"and closed":      {http.MethodGet, whole, func(b io.ReadCloser, _ func()) { readAll(b, nil); closeIt(b, nil); closeIt(b, nil) }, 53.1},
			"closed unread":   {http.MethodGet, whole, closeIt, 53.1},
			"no bytes":        {http.MethodGet, reply(200, ""), leave, 53.1},
			"no content":      {http.MethodGet, reply(204, ""), leave, 53.1},
			"HEAD":            {http.MethodHead, whole, leave, 53.1},
			"cancelled":       {http.MethodGet, stallAfter(1, whole), func(b io.ReadCloser, cancel func()) { cancel(); readAll(b, nil) }, 53.1},
			"cut":             {http.MethodGet, breakOff, func(b io.ReadCloser, _ func()) { readAll(b, nil); closeIt(b, nil) }, 49},
		} {
			s := start(t, reply(500, ""), c.handler)
			s.transport.Policy = halfSpent()
			ctx, cancel := context.WithCancel(t.Context())
			resp := must(s.client.Do(must(http.NewRequestWithContext(ctx, c.method, s.URL, nil))))
			c.use(resp.Body, cancel)
			equal(t, name, math.Round(10*s.transport.Policy.Budget.Available())/10, c.want)
			cancel()
		}
	})
}

func TestABodyThatFailsAfterARetryIsExhausted(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		busy := reply(503, "")
		s := start(t, busy, busy, busy, breakOff, busy, busy, busy, breakOff)
		err := retry.DoVoid(t.Context(), halfSpent(), s.read(http.MethodGet))
		equal(t, "requests", s.requests(), 4)
		equal(t, "veto", retry.Diagnose(err).Veto, "exhausted")

		resp := must(s.do(http.MethodGet, nil))
		defer resp.Body.Close()
		for range 2 {
			_, err = io.ReadAll(resp.Body)
			equal(t, "each Read's veto", retry.Diagnose(err).Veto, "exhausted")
		}

		s = start(t, breakOff, whole)
		matches(t, retry.DoVoid(t.Context(), halfSpent(), s.read(http.MethodGet)), nil)
	})
}

func TestCutBodiesDoNotKeepABudgetFull(t *testing.T) {
	var n atomic.Int64
	s := starter(2)(t, func(w http.ResponseWriter, r *http.Request) {
		if n.Add(1)%2 == 0 {
			breakOff(w, r)
		}
		reply(500, "")(w, r)
	})
	s.transport.Policy = halfSpent()
	outer := halfSpent()
	for range 200 {
		equal(t, "failed", retry.DoVoid(t.Context(), outer, s.read(http.MethodGet)) != nil, true)
	}
	if left := s.transport.Policy.Budget.Available(); left > 2 || s.requests() > 330 {
		t.Errorf("%d requests and %v tokens left, want little more than the 200 calls and the 100 tokens", s.requests(), left)
	}
}

func TestADownloadIsASecondCallOnlyIfItIsCut(t *testing.T) {
	type handlers = []http.HandlerFunc
	for name, c := range map[string]struct {
		handlers handlers
		events   []string
		tokens   float64
	}{
		"whole":            {handlers{whole}, []string{"success"}, 50.1},
		"cut":              {handlers{cutAfter(10, whole), whole}, []string{"success", "retry", "success"}, 50.1},
		"cut, and a 503":   {handlers{cutAfter(10, whole), reply(503, ""), whole}, []string{"success", "retry", "retry", "success"}, 50.1},
		"the file changed": {handlers{cutAfter(10, whole), serveFile(file, `"2"`)}, []string{"success", "retry", "failure"}, 50},
	} {
		var events []string
		s := starter(1)(t, c.handlers...)
		s.transport.Policy = halfSpent()
		s.transport.Policy.Observer = func(_ context.Context, e retry.Event) { events = append(events, e.Kind.String()) }
		_, _ = s.download("")
		equal(t, name, events, c.events)
		equal(t, name, math.Round(10*s.transport.Policy.Budget.Available())/10, c.tokens)
	}
}
