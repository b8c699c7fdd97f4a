package retryhttp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

var file = randomBytes(10_000)

func serveFile(data []byte, etag string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "file.bin", time.Time{}, bytes.NewReader(data))
	}
}

var whole = serveFile(file, `"1"`)

// A cutWriter passes on some bytes of a body, and then calls end.
type cutWriter struct {
	http.ResponseWriter
	left int
	end  func()
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= len(p); w.left <= 0 {
		w.ResponseWriter.(http.Flusher).Flush()
		w.end()
	}
	return n, err
}

func cutAfter(n int, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { h(&cutWriter{w, n, func() { hangUp(w, r) }}, r) }
}

func stallAfter(n int, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { h(&cutWriter{w, n, func() { stall(w, r) }}, r) }
}

// asIf serves the request as if it had these headers. An empty value removes one.
func asIf(h http.HandlerFunc, name, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(name, value)
		h(w, r)
	}
}

func chunked(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("ETag", `"1"`)
	_, _ = w.Write(file)
}

func (s *server) download(ranges string) ([]byte, error) {
	s.transport.Resume = true
	req := must(http.NewRequest(http.MethodGet, s.URL, nil))
	if ranges != "" {
		req.Header.Set("Range", ranges)
	}
	resp := must(s.client.Do(req))
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

func TestADownloadResumes(t *testing.T) {
	type handlers = []http.HandlerFunc
	cut, ignoresRange := cutAfter(3000, whole), asIf(whole, "Range", "")
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, c := range map[string]struct {
			handlers handlers
			ranges   string
			want     []byte
			requests int
		}{
			"cut more often than MaxAttempts": {handlers{cutAfter(999, whole)}, "", file, 11},
			"cut before the first byte":       {handlers{cutAfter(0, whole), whole}, "", file, 2},
			"stalled":                         {handlers{stallAfter(3000, whole), stall, whole}, "", file, 3},
			"through 503s":                    {handlers{cut, reply(503, ""), hangUp, whole}, "", file, 4},
			"the caller's own range":          {handlers{cut, whole}, "bytes=100-5099", file[100:5100], 2},
			"the caller's suffix":             {handlers{cut, whole}, "bytes=-4000", file[6000:], 2},
			"Range is ignored":                {handlers{cut, ignoresRange}, "", file, 2},
			"the caller's range is ignored":   {handlers{cut, ignoresRange}, "bytes=100-5099", file[100:5100], 2},
			"an earlier start":                {handlers{cut, asIf(whole, "Range", "bytes=17-")}, "", file, 2},
			"a short 206":                     {handlers{cut, asIf(whole, "Range", "bytes=3000-3999"), whole}, "", file, 3},
			"no length":                       {handlers{cutAfter(3000, chunked), whole}, "", file, 2},
			"no length, ever":                 {handlers{cutAfter(3000, chunked), chunked}, "", file, 3},
			"no length, cut at the very end":  {handlers{cutAfter(len(file), chunked), whole}, "", file, 2},
		} {
			s := start(t, c.handlers...)
			s.transport.StallTimeout, s.transport.Policy.Budget = 300*time.Millisecond, retry.NewBudget(0.1, 10)
			s.transport.Policy.Budget.Withdraw()
			got, err := s.download(c.ranges)
			matches(t, err, nil)
			equal(t, name+": whole", bytes.Equal(got, c.want), true)
			equal(t, name+": requests", s.requests(), c.requests)
			equal(t, name+": earned once", int(s.transport.Policy.Budget.Available()*10+0.5)%10, 1)
		}
	})
}

func TestADownloadThatCannotGoOnSafelyKeepsItsError(t *testing.T) {
	other := bytes.Repeat([]byte("x"), len(file))
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, second := range map[string]http.HandlerFunc{
			"the file changed":           serveFile(other, `"2"`),
			"and If-Range is ignored":    asIf(serveFile(other, `"2"`), "If-Range", ""),
			"its length changed":         serveFile(other[1:], `"1"`),
			"it shrank below the offset": serveFile(other[:10], `"1"`),
			"no ETag":                    asIf(serveFile(other, ""), "If-Range", ""),
			"its encoding changed":       with(whole, "Content-Encoding", "br"),
			"a later start":              asIf(whole, "Range", "bytes=3001-"),
			"several ranges":             asIf(whole, "Range", "bytes=3000-3001,5000-"),
			"a signed URL expired":       reply(403, ""),
			"a redirect":                 redirect(302),
		} {
			s := start(t, cutAfter(3000, whole), second)
			got, err := s.download("")
			equal(t, name+": bytes", bytes.Equal(got, file[:3000]), true)
			equal(t, fmt.Sprint(name, ": ", err, " is retryable"), retry.IsTransient(err) && retry.IsRetryable(err), true)
			equal(t, name+": requests", s.requests(), 2)
		}
	})
}

func TestADownloadThatStandsStillIsGivenUpOn(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, second := range map[string]http.HandlerFunc{
			"503s":                   reply(503, ""),
			"hang-ups":               hangUp,
			"from 0 each time":       cutAfter(3000, asIf(whole, "Range", "")),
			"only bytes that we had": asIf(whole, "Range", "bytes=0-2999"),
		} {
			s := start(t, cutAfter(3000, whole), second)
			s.Client().Transport.(*http.Transport).DisableKeepAlives = true // or net/http would add replays of its own
			outer := quick()
			outer.RetryIf = retry.IsRetryable
			err := retry.DoVoid(t.Context(), outer, func(context.Context) error { _, err := s.download(""); return err })
			matches(t, err, retry.ErrAttempts)
			equal(t, name+": reads as a clean end", errors.Is(err, io.EOF), false)
			equal(t, name+": requests", s.requests(), 4)
		}
	})
}

func TestWhatIsNeverResumed(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	must(z.Write(file))
	_ = z.Close()
	for name, h := range map[string]http.HandlerFunc{
		"a weak ETag":                           serveFile(file, `W/"1"`),
		"no ETag":                               serveFile(file, ""),
		"a file that is less than a second old": with(serveDated(file, longAgo), "Date", longAgo.Format(http.TimeFormat)),
		"a date beside a weak ETag":             with(serveDated(file, longAgo), "ETag", `W/"1"`),
		"trailers":                              with(chunked, "Trailer", "Checksum"),
		"decompressed":                          with(serveFile(zipped.Bytes(), `"1"`), "Content-Encoding", "gzip"),
	} {
		var logs strings.Builder
		s := starter(1)(t, cutAfter(3000, h), h)
		s.transport.Policy.Logger = slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
		_, err := s.download("")
		equal(t, name+": says why", strings.Contains(logs.String(), "not resumable"), true)
		matches(t, err, io.ErrUnexpectedEOF)
		equal(t, name+": requests", s.requests(), 1)
	}
}

func TestCloseEndsABlockedReadOfADownload(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		var resp *http.Response
		got := make(chan struct{})
		s := start(t, cutAfter(10, whole), func(w http.ResponseWriter, r *http.Request) {
			<-got
			whole(&cutWriter{w, 0, func() { _ = resp.Body.Close(); stall(w, r) }}, r)
		})
		s.transport.Resume = true
		resp = must(s.do(http.MethodGet, nil))
		close(got)
		_, err := io.ReadAll(resp.Body)
		matches(t, err, fs.ErrClosed)
	})
}

func TestAReadOfADownloadAllocatesNothing(t *testing.T) {
	transport := &retryhttp.Transport{Resume: true, StallTimeout: time.Minute, Base: baseFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Etag": {`"1"`}}, ContentLength: 1 << 40, Body: io.NopCloser(zeros{})}, nil
	})}
	resp, buf := must(transport.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil))), make([]byte, 100)
	defer resp.Body.Close()
	equal(t, "allocations", testing.AllocsPerRun(100, func() { must(resp.Body.Read(buf)) }), 0)
}

func BenchmarkDownload(b *testing.B) { benchmarkDownload(b, serveFile(make([]byte, 32<<20), `"1"`)) }

func BenchmarkChunkedDownload(b *testing.B) {
	data := make([]byte, 32<<20)
	benchmarkDownload(b, with(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }, "ETag", `"1"`))
}

func benchmarkDownload(b *testing.B, h http.Handler) {
	s := httptest.NewServer(h)
	defer s.Close()
	resuming := &retryhttp.Transport{Base: s.Client().Transport, Policy: retry.Recommended(), Resume: true, StallTimeout: time.Minute}
	for i, client := range []*http.Client{s.Client(), {Transport: resuming}} {
		b.Run("impl="+[]string{"plain", "Resume"}[i], func(b *testing.B) {
			b.ReportAllocs()
			buf := make([]byte, 32<<10)
			download := func() {
				resp := must(client.Get(s.URL))
				must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{resp.Body}, buf))
				_ = resp.Body.Close()
			}
			download() // the first one pays for the dial, and for the server's table of MIME types
			for b.Loop() {
				download()
			}
		})
	}
}

func TestAnswersToAReopening(t *testing.T) {
	cut := cutAfter(3000, whole)
	s := starter(1)(t, cut, reply(202, ""), stallAfter(1, reply(503, "busy")), whole)
	s.transport.RetryStatus = func(resp *http.Response) bool { return resp.StatusCode != http.StatusOK }
	equal(t, "with a RetryStatus that wants even a 206", bytes.Equal(must(s.download("")), file), true)

	_, err := starter(1)(t, cut, with(reply(503, ""), "X-Should-Retry", "false")).download("")
	matches(t, err, retry.ErrServerStop)
}
