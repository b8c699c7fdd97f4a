package retryhttp

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	"github.com/robustretry/retry/internal/response"
)

// safety tracks whether a request may be sent again: by this Transport, or afresh
// by a policy further out.
type safety struct {
	idempotent  bool   // this very request is harmless to repeat
	write       bool   // its method alone does not make it so
	conditional bool   // its method is idempotent, and changes something if a precondition holds
	ownKey      string // the key that we added; a fresh request would get another

	delivered  bool // an attempt may have been applied
	refused    bool // the latest response turned the request away, as a 401 does
	ownDoing   bool // the latest response may be the server's answer to what an earlier attempt did
	redirected bool // a write was redirected to this request
	afterWrite bool // and that write may have been applied
}

// assess sets s to what is known before any attempt. It returns the request to send,
// with a key if it is to get one.
func (s *safety) assess(t *Transport, req *http.Request) *http.Request {
	if judgedContextOf(req) != nil { // an earlier response's Request, whose verdict is not this one's
		req = req.WithContext(req.Context())
	}
	s.write = !idempotentMethod(req.Method)
	s.conditional = !s.write && !onlyReads(req.Method) && hasPrecondition(req)
	var key string
	for from := req.Response; from != nil; from = from.Request.Response {
		v := verdictOn(from)
		key = cmp.Or(key, v.key)
		s.afterWrite = s.afterWrite || v.permanent
		s.delivered = s.delivered || v.delivered && repeatsElsewhere(from.StatusCode) && (v.key != "" || hasKey(req) || !onlyReads(req.Method))
		if from.Request == nil {
			break
		}
		if !idempotentMethod(from.Request.Method) {
			s.redirected = true
			s.afterWrite = s.afterWrite || !repeatsElsewhere(from.StatusCode)
		}
	}
	if t.AddIdempotencyKey && s.write {
		if _, present := header(req.Header, keyHeader); !present {
			s.ownKey = cmp.Or(key, newKey())
			req = withHeader(req, keyHeader, s.ownKey)
		}
	}
	if t.Idempotent != nil {
		s.idempotent = t.Idempotent(req)
	} else {
		s.idempotent = !s.write || hasKey(req)
	}
	return req
}

// needsProof reports whether it matters if an attempt left.
func (s *safety) needsProof() bool { return s.write || !s.idempotent || s.conditional }

// noteError records an attempt that got no response. unsent says that it certainly had no effect.
func (s *safety) noteError(unsent bool) { s.delivered, s.refused = s.delivered || !unsent, false }

// noteResponse records an attempt's response.
func (s *safety) noteResponse(method string, resp *http.Response, j judgement) {
	code := resp.StatusCode
	s.ownDoing = s.delivered && !j.failed && refusesARepeat(method, code)
	clientError := http.StatusBadRequest <= code && code < http.StatusInternalServerError
	final := clientError && !j.wanted && !RetryableStatus(code) && !response.Retryable(code, resp.Header)
	s.refused = j.notApplied || final || repeatsElsewhere(code)
	s.delivered = s.delivered || !s.refused
}

// unsafeAfresh reports whether making the caller's request anew might apply it
// twice. The caller's request may be one that was redirected to this one.
func (s *safety) unsafeAfresh() bool {
	return s.afterWrite || s.ownDoing || s.redirected && !s.refused || s.delivered && (!s.idempotent || s.ownKey != "")
}

// repeatsElsewhere reports whether a status asks for the same request at another URL.
func repeatsElsewhere(code int) bool {
	return code == http.StatusTemporaryRedirect || code == http.StatusPermanentRedirect
}

const keyHeader, otherKeyHeader = "Idempotency-Key", "X-Idempotency-Key"

// hasKey knows the two headers that net/http does. As there, an entry with no
// values counts: it marks the request as idempotent without being sent. A key that
// is blank does not, because no server could tell requests apart by it.
func hasKey(req *http.Request) bool {
	for _, name := range [...]string{keyHeader, otherKeyHeader} {
		values, present := header(req.Header, name)
		if present && (len(values) == 0 || strings.TrimSpace(strings.Join(values, "")) != "") {
			return true
		}
	}
	return false
}

// header finds a header even if it was put in the map in another letter case.
func header(h http.Header, name string) (values []string, present bool) {
	for key, values := range h {
		if strings.EqualFold(key, name) {
			return values, true
		}
	}
	return nil, false
}

// withHeader returns a copy of req with one header set.
func withHeader(req *http.Request, name, value string) *http.Request {
	req = req.WithContext(req.Context())
	req.Header = cloneWith(req.Header, name, value)
	return req
}

func cloneWith(h http.Header, name, value string) http.Header {
	h = h.Clone()
	if h == nil {
		h = http.Header{}
	}
	h.Set(name, value)
	return h
}

func newKey() string {
	var u [16]byte
	_, _ = rand.Read(u[:])                      // never fails
	u[6], u[8] = u[6]&0x0f|0x40, u[8]&0x3f|0x80 // a version 4 UUID
	return fmt.Sprintf(`"%x-%x-%x-%x-%x"`, u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}
