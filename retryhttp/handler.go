package retryhttp

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/robustretry/retry/internal/response"
	"github.com/robustretry/retry/internal/serving"
)

// Handler returns next with the two signals that keep retries from multiplying
// across services (see [retry.Serving]). They apply to every call that next makes
// with the request's context.
//
// It reads the request's Retry-Count header, or Envoy's attempt count less one. If
// retries were spent while serving the request and next fails with a status that
// would be retried, it adds "X-Should-Retry: false". It leaves that header alone if
// next has set it.
//
// The signals end as the response begins: with a status other than an informational
// one, a Write, a Flush or a Hijack, or when next returns.
func Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(next, w, r) })
}

func serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	s := &served{ResponseWriter: w, ctx: &serving.Context{Context: r.Context(), Retries: retriesIn(r.Header)}}
	s.req = *r.WithContext(s.ctx)
	defer func() {
		s.ctx.Respond()
		// The server removes a form's files, and outer handlers log the pattern,
		// from the request that they know.
		if s.req.MultipartForm != r.MultipartForm {
			r.MultipartForm = s.req.MultipartForm
		}
		if s.req.Pattern != r.Pattern {
			r.Pattern = s.req.Pattern
		}
	}()
	switch w.(type) {
	case http.Hijacker, interface{ Unwrap() http.ResponseWriter }:
		next.ServeHTTP(hijackable{s}, &s.req)
	default:
		next.ServeHTTP(s, &s.req)
	}
}

const countHeader = "Retry-Count"

// retriesIn returns the count of retries that a request's headers give.
func retriesIn(h http.Header) int {
	return max(largest(h[countHeader]), largest(h["X-Envoy-Attempt-Count"])-1)
}

// largest returns the largest number in a header's lines. Anything negative or
// unreadable counts as 0.
func largest(lines []string) (count int) {
	for _, line := range lines {
		for value := range strings.SplitSeq(line, ",") {
			if n, err := strconv.Atoi(strings.TrimSpace(value)); err == nil {
				count = max(count, n)
			}
		}
	}
	return count
}

// served is one request under Handler, and its ResponseWriter.
type served struct {
	http.ResponseWriter
	ctx   *serving.Context // apart, or work that keeps it would keep the request in memory
	req   http.Request
	began bool // the response
}

func (s *served) WriteHeader(code int) {
	if informational := code < http.StatusOK && code != http.StatusSwitchingProtocols; !informational {
		s.begin(code)
	}
	s.ResponseWriter.WriteHeader(code)
}

func (s *served) begin(code int) {
	if s.began {
		return
	}
	s.began = true
	if !s.ctx.Respond() || !response.Retryable(code, s.Header()) {
		return
	}
	if _, own := header(s.Header(), response.ShouldRetry); !own {
		s.Header().Set(response.ShouldRetry, "false")
	}
}

func (s *served) Write(p []byte) (int, error) {
	s.begin(http.StatusOK)
	return s.ResponseWriter.Write(p)
}

func (s *served) WriteString(text string) (int, error) {
	s.begin(http.StatusOK)
	return io.WriteString(s.ResponseWriter, text)
}

// ReadFrom keeps sendfile working.
func (s *served) ReadFrom(r io.Reader) (n int64, err error) {
	if !s.began {
		// A source that fails before its first byte leaves the handler free to send an error.
		const first = 512 // as much as net/http takes to tell the content's type
		n, err = io.Copy(struct{ io.Writer }{s}, io.LimitReader(r, first))
		if err != nil || n < first {
			return n, err
		}
	}
	var rest int64
	if w, ok := s.ResponseWriter.(io.ReaderFrom); ok {
		rest, err = w.ReadFrom(r)
	} else {
		rest, err = io.Copy(s.ResponseWriter, r)
	}
	return n + rest, err
}

func (s *served) Flush() { _ = s.FlushError() }

func (s *served) FlushError() error {
	s.begin(http.StatusOK)
	return http.NewResponseController(s.ResponseWriter).Flush()
}

// CloseNotify is for frameworks that take http.CloseNotifier for granted.
func (s *served) CloseNotify() <-chan bool {
	if w, ok := s.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return w.CloseNotify()
	}
	return nil
}

// Unwrap is for http.ResponseController.
func (s *served) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// hijackable is a type of its own because handlers ask for http.Hijacker to learn
// whether they can upgrade, which over HTTP/2 they cannot.
type hijackable struct{ *served }

func (h hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err == nil {
		h.begin(http.StatusSwitchingProtocols)
	}
	return conn, buffers, err
}
