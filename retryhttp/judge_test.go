package retryhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// onStatus returns a Policy.Diagnose that knows one status.
func onStatus(code int, d retry.Diagnosis) func(error) retry.Diagnosis {
	return func(err error) retry.Diagnosis {
		if status, ok := errors.AsType[*retryhttp.StatusError](err); ok && status.StatusCode == code {
			return d
		}
		return retry.Diagnosis{}
	}
}

func TestAPolicysDiagnoseJudgesResponses(t *testing.T) {
	for name, c := range map[string]struct {
		method   string
		code     int
		says     retry.Diagnosis
		requests int
		veto     string
	}{
		"an answer becomes transient":   {http.MethodGet, 423, retry.Diagnosis{Kind: retry.KindTransient}, 4, "exhausted"},
		"a 503 becomes final":           {http.MethodGet, 503, retry.Diagnosis{Kind: retry.KindAnswer}, 1, ""},
		"a veto":                        {http.MethodGet, 429, retry.Diagnosis{Veto: "will_not_pass"}, 1, ""},
		"a hint alone is no retry":      {http.MethodGet, 404, retry.Diagnosis{RetryAfter: time.Millisecond}, 1, ""},
		"a hint that is too long":       {http.MethodGet, 503, retry.Diagnosis{RetryAfter: time.Hour}, 1, "exhausted"},
		"a success is not its business": {http.MethodGet, 200, retry.Diagnosis{Kind: retry.KindTransient}, 1, ""},
		"a kind does not free a POST":   {http.MethodPost, 423, retry.Diagnosis{Kind: retry.KindTransient}, 1, "may_be_applied"},
		"nor does making it final":      {http.MethodPost, 503, retry.Diagnosis{Kind: retry.KindAnswer}, 1, "may_be_applied"},
		"NotApplied does":               {http.MethodPost, 429, retry.Diagnosis{NotApplied: true}, 4, "exhausted"},
		"if the status is one to retry": {http.MethodPost, 501, retry.Diagnosis{NotApplied: true}, 1, ""},
	} {
		s := starter(1)(t, reply(c.code, ""))
		s.transport.Policy.Diagnose = onStatus(c.code, c.says)
		equal(t, name+": veto", retry.Diagnose(s.read(c.method)(t.Context())).Veto, c.veto)
		equal(t, name+": requests", s.requests(), c.requests)
	}

	s := starter(1)(t, reply(423, ""))
	s.transport.Policy.Diagnose = onStatus(423, retry.Diagnosis{Kind: retry.KindTransient})
	s.transport.RetryStatus = func(*http.Response) bool { return false }
	text(s.do(http.MethodGet, nil))
	equal(t, "requests when RetryStatus has the last word", s.requests(), 1)

	s = starter(1)(t, cutAfter(3000, whole), reply(423, ""), whole)
	s.transport.Policy.Diagnose = onStatus(423, retry.Diagnosis{Kind: retry.KindTransient})
	got, _ := s.download("")
	equal(t, "a download goes on", bytes.Equal(got, file), true)
}

func TestAPolicysDiagnoseJudgesErrors(t *testing.T) {
	errOpen := errors.New("the circuit is open")
	for name, c := range map[string]struct {
		method   string
		says     retry.Diagnosis
		requests int
	}{
		"unknown":                {http.MethodGet, retry.Diagnosis{}, 1},
		"transient":              {http.MethodGet, retry.Diagnosis{Kind: retry.KindTransient}, 4},
		"vetoed":                 {http.MethodGet, retry.Diagnosis{Kind: retry.KindTransient, Veto: "permanent"}, 1},
		"a POST":                 {http.MethodPost, retry.Diagnosis{Kind: retry.KindTransient}, 1},
		"a POST that never left": {http.MethodPost, retry.Diagnosis{Kind: retry.KindTransient, NotApplied: true}, 4},
	} {
		requests, p := 0, quick()
		p.Diagnose = func(error) retry.Diagnosis { return c.says }
		base := baseFunc(func(*http.Request) (*http.Response, error) { requests++; return nil, errOpen })
		matches(t, fetch(&retryhttp.Transport{Base: base, Policy: p}, c.method, "http://localhost"), errOpen)
		equal(t, name, requests, c.requests)
	}
}

func TestOurOwnGuessFromADialErrorFreesNoPost(t *testing.T) {
	for _, diagnose := range []func(error) retry.Diagnosis{nil, retry.Diagnose} {
		s := starter(1)(t, hangUp)
		s.refuseDials(func(n int64) bool { return n%2 == 0 })
		s.transport.Policy.Diagnose = diagnose
		s.transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) { // one with a retry of its own
			_, _ = s.Client().Transport.RoundTrip(req)
			return s.Client().Transport.RoundTrip(req)
		})
		_, err := s.do(http.MethodPost, nil)
		equal(t, "veto", retry.Diagnose(err).Veto, "may_be_applied")
		equal(t, "requests", s.requests(), 1)
	}
}

func TestCheckShowsWhyThereWasNoRetry(t *testing.T) {
	stop := with(reply(503, ""), "X-Should-Retry", "false")
	for _, c := range []struct {
		method  string
		handler http.HandlerFunc
		veto    string
	}{
		{http.MethodPost, reply(503, ""), "may_be_applied"},
		{http.MethodPost, reply(501, ""), "may_be_applied"},
		{http.MethodPost, hangUp, "may_be_applied"},
		{http.MethodPost, breakOff, "may_be_applied"},
		{http.MethodPost, reply(401, ""), ""},
		{http.MethodPut, reply(503, ""), "exhausted"},
		{http.MethodPut, stop, "server_stop"},
		{http.MethodPost, stop, "server_stop"},
	} {
		err := starter(1)(t, c.handler).read(c.method)(t.Context())
		equal(t, fmt.Sprint(c.method, ": ", err), retry.Diagnose(err).Veto, c.veto)
	}
}

func TestEventsTellAnAnswerFromASuccess(t *testing.T) {
	for code, want := range map[int]string{200: "success  ", 304: "success  ", 401: "success answer 401", 501: "success answer 501"} {
		var got []string
		p := quick()
		p.Observer = func(_ context.Context, e retry.Event) {
			got = append(got, fmt.Sprint(e.Name, ": ", e.Kind, " ", e.Reason, " ", e.ErrorType()))
		}
		_ = fetch(&retryhttp.Transport{Base: canned(code, nil), Policy: p}, http.MethodGet, "http://localhost")
		equal(t, "events", got, []string{"GET localhost: " + want})
	}
}

func TestAPolicyFurtherOutMayMakeANewBody(t *testing.T) {
	s := starter(1)(t, hangUp, reply(200, ""))
	matches(t, retry.DoVoid(t.Context(), quick(), func(context.Context) error {
		return doAndRead(s.client, must(http.NewRequest(http.MethodPut, s.URL, io.MultiReader(strings.NewReader("data")))))
	}), nil)
	bodies, _ := s.seen()
	equal(t, "bodies", bodies, []string{"data", "data"})
}

func TestARequestLongAfterResetAfterHasNoCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var counts []string
		transport := &retryhttp.Transport{Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			counts = append(counts, req.Header.Get("Retry-Count"))
			return canned(200, nil)(req)
		})}
		p := quick()
		p.ResetAfter, p.MaxAttempts = time.Minute, 2
		_ = retry.DoVoid(t.Context(), p, func(ctx context.Context) error {
			if retry.Retries(ctx) == 0 {
				return io.ErrUnexpectedEOF
			}
			for range 2 {
				_ = must(transport.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))).Body.Close()
				time.Sleep(time.Hour)
			}
			return nil
		})
		equal(t, "counts", counts, []string{"1", ""})
	})
}
