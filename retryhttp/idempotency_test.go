package retryhttp_test

import (
	"context"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// call is a decorated method's body.
func (s *server) call(method string) func(context.Context) error {
	return func(context.Context) error {
		resp, err := s.do(method, strings.NewReader("data"))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.Check(resp)
	}
}

func TestAPostIsSentOnceEvenUnderAnotherPolicy(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for _, handler := range []http.HandlerFunc{reply(500, ""), hangUp} {
			s := start(t, handler)
			equal(t, "failed", retry.DoVoid(t.Context(), quick(), s.call(http.MethodPost)) != nil, true)
			equal(t, "requests", s.requests(), 1)
		}
	})
}

func TestAPostStaysUnsafeWhereItsMarkCouldBeLost(t *testing.T) {
	outer := quick()
	outer.RetryIf = retryhttp.IsRetryable
	for name, c := range map[string]struct {
		handlers []http.HandlerFunc
		arrange  func(*server)
	}{
		"a client's Timeout": {[]http.HandlerFunc{reply(200, ""), stall}, func(s *server) {
			text(s.do(http.MethodGet, nil)) // so that the timeout need not cover a handshake
			s.client.Timeout = 200 * time.Millisecond
		}},
		"a narrow RetryStatus": {[]http.HandlerFunc{reply(500, "")}, func(s *server) {
			s.transport.RetryStatus = func(*http.Response) bool { return false }
		}},
		"a redirect": {[]http.HandlerFunc{http.RedirectHandler("/", http.StatusSeeOther).ServeHTTP, hangUp}, func(s *server) {
			s.transport.Policy.MaxAttempts = 1
		}},
	} {
		s := starter(2)(t, c.handlers...)
		c.arrange(s)
		_ = retry.DoVoid(t.Context(), outer, s.call(http.MethodPost))
		bodies, _ := s.seen()
		equal(t, "POSTs after "+name, strings.Join(bodies, ""), "data")
	}
}

// refuseDials makes the dials for which refuse holds fail, and counts them all.
func (s *server) refuseDials(refuse func(n int64) bool) *atomic.Int64 {
	var dials atomic.Int64
	s.Client().Transport.(*http.Transport).DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if refuse(dials.Add(1)) {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		return dial(ctx, network, addr)
	}
	return &dials
}

func TestAPostThatNeverLeftIsRetried(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, reply(200, "ok"))
		s.refuseDials(func(n int64) bool { return n < 3 })
		equal(t, "response", text(s.do(http.MethodPost, strings.NewReader("data"))), "200 ok")
		bodies, _ := s.seen()
		equal(t, "bodies", bodies, []string{"data"})
	})
}

func TestADialErrorIsNoProof(t *testing.T) {
	t.Run("after net/http's own replay", func(t *testing.T) {
		s := starter(1)(t, reply(200, ""), hangUp)
		dials := s.refuseDials(func(n int64) bool { return n > 1 })
		text(s.do(http.MethodGet, nil)) // leaves a connection to reuse
		req := must(http.NewRequest(http.MethodPost, s.URL, strings.NewReader("data")))
		req.Header.Set("Idempotency-Key", "") // which net/http trusts and we do not
		_, err := s.client.Do(req)
		matches(t, err, syscall.ECONNREFUSED)
		equal(t, "dials", dials.Load(), 2)
	})
	t.Run("from a Base that does not trace", func(t *testing.T) {
		attempts := 0
		client := &http.Client{Transport: &retryhttp.Transport{Policy: quick(), Base: baseFunc(func(*http.Request) (*http.Response, error) {
			attempts++
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		})}}
		text(client.Post("http://localhost", "", nil))
		equal(t, "attempts", attempts, 1)
	})
}

func TestWhatCountsAsIdempotent(t *testing.T) {
	s := starter(2)(t, reply(503, ""))
	attempts := func(method string, header http.Header) int {
		before := s.requests()
		req := must(http.NewRequest(method, s.URL, nil))
		req.Header = header
		text(s.client.Do(req))
		return s.requests() - before
	}
	for method, want := range map[string]int{"GET": 4, "HEAD": 4, "OPTIONS": 4, "TRACE": 4, "PUT": 4, "DELETE": 4, "POST": 1, "PATCH": 1,
		"PROPFIND": 4, "QUERY": 4, "MOVE": 4, "LOCK": 1, "PURGE": 1} {
		equal(t, method, attempts(method, nil), want)
	}
	equal(t, "with a key", attempts("POST", http.Header{"Idempotency-Key": {"k"}}), 4)
	equal(t, "with the other key", attempts("POST", http.Header{"X-Idempotency-Key": {"k"}}), 4)
	equal(t, "with a key that is not sent", attempts("POST", http.Header{"Idempotency-Key": nil}), 4)
	equal(t, "with an empty key", attempts("POST", http.Header{"Idempotency-Key": {""}}), 1)
	s.transport.Idempotent = func(req *http.Request) bool { return req.Method == http.MethodPost }
	equal(t, "by the user's rule", []int{attempts("POST", nil), attempts("GET", nil)}, []int{4, 1})
}

func TestAddIdempotencyKey(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, reply(503, ""))
		s.transport.AddIdempotencyKey, s.transport.Policy.MaxAttempts = true, 2

		req := must(http.NewRequest(http.MethodPost, s.URL, nil))
		text(s.transport.RoundTrip(req))
		equal(t, "the caller's headers", len(req.Header), 0)
		_ = retry.DoVoid(t.Context(), quick(), s.call(http.MethodPost)) // a repeat from outside would get a new key
		req.Header["idempotency-key"] = []string{"mine"}
		text(s.transport.RoundTrip(req))
		text(s.do(http.MethodGet, nil))

		_, keys := s.seen()
		equal(t, "keys", keys, []string{keys[0], keys[0], keys[2], keys[2], "mine", "mine", "", ""})
		uuid := regexp.MustCompile(`^"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"$`)
		equal(t, keys[0]+" is a quoted UUID of its own", uuid.MatchString(keys[0]) && keys[0] != keys[2], true)
	})
}
