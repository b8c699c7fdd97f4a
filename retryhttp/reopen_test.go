package retryhttp_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"testing/iotest"
	"time"

	"github.com/robustretry/retry/retryhttp"
)

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func serveDated(data []byte, modified time.Time) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "file.bin", modified, bytes.NewReader(data))
	}
}

// altered serves h's response after each of alters has changed it.
func altered(h http.HandlerFunc, alters ...func(*httptest.ResponseRecorder)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		rec := httptest.NewRecorder()
		h(rec, r)
		for _, alter := range alters {
			alter(rec)
		}
		maps.Copy(w.Header(), rec.Header())
		w.WriteHeader(rec.Code)
		_ = http.NewResponseController(w).Flush() // or net/http might add a length
		_, _ = w.Write(rec.Body.Bytes())
	}
}

func as200(rec *httptest.ResponseRecorder) { rec.Code = http.StatusOK }

func without(name string) func(*httptest.ResponseRecorder) {
	return func(rec *httptest.ResponseRecorder) { rec.Header().Del(name) }
}

var noLength, noRange = without("Content-Length"), without("Content-Range")

// holding replaces the body and its length, and leaves the range.
func holding(body []byte) func(*httptest.ResponseRecorder) {
	return func(rec *httptest.ResponseRecorder) {
		rec.Body = bytes.NewBuffer(body)
		rec.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
}

// untilClose makes an HTTP/1 server send neither a length nor chunks.
func untilClose(rec *httptest.ResponseRecorder) {
	noLength(rec)
	rec.Header().Set("Transfer-Encoding", "identity")
}

func shortBy(n int) func(*httptest.ResponseRecorder) {
	return func(rec *httptest.ResponseRecorder) { rec.Body.Truncate(max(rec.Body.Len()-n, 0)) }
}

func longer(rec *httptest.ResponseRecorder) { rec.Body.WriteString("more") }

func TestAReopeningGivesTheRightBytesOrAnError(t *testing.T) {
	type handlers = []http.HandlerFunc
	cut, cutChunks := cutAfter(3000, whole), cutAfter(3000, chunked)
	dated, zipped := serveDated(file, longAgo), with(whole, "Content-Encoding", "gzip")
	misplaced := cutAfter(1000, altered(whole, holding(file), noLength))
	other := slices.Concat(file[1:], file[:1])
	overBoth(t, func(t *testing.T, start startFunc) {
		for name, c := range map[string]struct {
			handlers handlers
			resumes  bool
		}{
			"a slice in a 200":                       {handlers{cut, altered(whole, as200)}, true},
			"a slice in a 200 with no length":        {handlers{cut, altered(whole, as200, noLength)}, true},
			"a slice in a 200, after chunks":         {handlers{cutChunks, altered(whole, as200)}, true},
			"a slice that no header admits to":       {handlers{cutChunks, altered(whole, as200, noLength, noRange)}, true},
			"a slice with only its length":           {handlers{cutChunks, altered(whole, as200, noRange)}, true},
			"a 206 with no length":                   {handlers{cut, altered(whole, noLength)}, true},
			"a 206 that holds the whole file":        {handlers{cut, altered(whole, holding(file))}, false},
			"the same with no length":                {handlers{cut, altered(whole, holding(file), noLength)}, false},
			"the same, cut before that shows":        {handlers{cut, misplaced, misplaced, whole}, false},
			"a 206 that holds too little":            {handlers{cut, altered(whole, holding(file[5000:])), whole}, false},
			"a 206 that ends early":                  {handlers{cutChunks, altered(whole, noLength, shortBy(9)), whole}, false},
			"a 206 that runs on":                     {handlers{cut, altered(whole, noLength, longer)}, false},
			"a 200 that runs past the length":        {handlers{cut, altered(chunked, longer)}, false},
			"a 206 leaves out the encoding":          {handlers{cutAfter(3000, altered(zipped, holding(file))), whole}, true},
			"the same, after chunks":                 {handlers{cutAfter(3000, zipped), whole}, true},
			"it does so because it has no encoding":  {handlers{cutAfter(3000, zipped), serveFile(other, `"1"`)}, false},
			"a 200 leaves out the encoding":          {handlers{cutAfter(3000, zipped), chunked}, false},
			"a 416 that counts other bytes":          {handlers{cutAfter(3000, zipped), serveFile(other[:3000], `"1"`)}, false},
			"only a date":                            {handlers{cutAfter(3000, dated)}, true},
			"another date":                           {handlers{cutAfter(3000, dated), serveDated(other, longAgo.Add(time.Second))}, false},
			"another date, and If-Range is ignored":  {handlers{cutAfter(3000, dated), asIf(serveDated(other, longAgo.Add(time.Second)), "If-Range", "")}, false},
			"no date again, and If-Range is ignored": {handlers{cutAfter(3000, dated), asIf(serveDated(other, time.Time{}), "If-Range", "")}, false},
		} {
			s := start(t, c.handlers...)
			s.Client().Transport.(*http.Transport).DisableCompression = true
			got, err := s.download("")
			if !bytes.HasPrefix(file, got) || (err == nil) != c.resumes || c.resumes && len(got) < len(file) {
				t.Errorf("%s: %d bytes (right: %v), and the error %v", name, len(got), bytes.HasPrefix(file, got), err)
			}
		}
	})
}

func TestASliceOfZerosIsNotTakenForTheFile(t *testing.T) {
	h := altered(serveFile(make([]byte, 10_000), `"1"`), as200, noLength, noRange)
	equal(t, "bytes", len(must(starter(1)(t, cutAfter(3000, h), h).download(""))), 10_000)
}

func TestAPartWhoseEndLooksLikeACut(t *testing.T) {
	endsEarly := altered(chunked, untilClose, shortBy(4000))
	s := starter(1)(t, cutAfter(3000, whole), endsEarly, endsEarly, altered(whole, untilClose, shortBy(1000)), whole)
	equal(t, "with a length, the body is whole", bytes.Equal(must(s.download("")), file), true)

	_, err := starter(1)(t, cutAfter(3000, chunked), endsEarly).download("")
	matches(t, err, io.ErrUnexpectedEOF)
}

func TestTrailersOfAResumedBodyArePassedOn(t *testing.T) {
	overBoth(t, func(t *testing.T, start startFunc) {
		s := start(t, cutAfter(3000, chunked), func(w http.ResponseWriter, r *http.Request) {
			altered(whole, noLength)(w, r)
			w.Header().Set(http.TrailerPrefix+"Status", "damaged")
		})
		s.transport.Resume = true
		resp := must(s.do(http.MethodGet, nil))
		equal(t, "the body is whole", text(resp, nil) == "200 "+string(file), true)
		equal(t, "trailer", resp.Trailer.Get("Status"), "damaged")
	})
}

// failAtEnd gives the error of end in the place of io.EOF.
type failAtEnd struct {
	io.Reader
	end func() error
}

func (f failAtEnd) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err == io.EOF {
		err = f.end()
	}
	return n, err
}

func TestAnErrorAtTheEndOfADownload(t *testing.T) {
	errChecksum := errors.New("bad checksum")
	for name, handlers := range map[string][]http.HandlerFunc{
		"the first body":      {whole},
		"one with no length":  {chunked, whole},
		"a resumed body":      {cutAfter(3000, whole), whole},
		"resumed, in chunks":  {cutAfter(3000, chunked), chunked},
		"a short resumed one": {cutAfter(3000, whole), asIf(whole, "Range", "bytes=3000-3999"), whole},
	} {
		for _, timing := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.HalfReader} { // with the last byte, and after it
			for failure, want := range map[error]error{errChecksum: errChecksum, io.ErrUnexpectedEOF: nil} {
				s, failed := starter(1)(t, handlers...), false
				s.transport.Policy.RetryIf = func(error) bool { return true }
				s.transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
					resp := must(s.Client().Transport.RoundTrip(req))
					data, err := io.ReadAll(resp.Body)
					_ = resp.Body.Close()
					end := func() error {
						if err == nil && !failed { // the first body to be read to its end
							err, failed = failure, true
						}
						return cmp.Or(err, io.EOF)
					}
					resp.Body = io.NopCloser(failAtEnd{timing(bytes.NewReader(data)), end})
					return resp, nil
				})
				if got, err := s.download(""); err != want || err == nil && !bytes.Equal(got, file) {
					t.Errorf("%s ends with %q: %d bytes, and the error %v", name, failure, len(got), err)
				}
			}
		}
	}
}

// TestARandomServerGivesOneVersionOrAnError needs no socket, so that it can try many seeds.
func TestARandomServerGivesOneVersionOrAnError(t *testing.T) {
	versions := [][]byte{file, slices.Concat(file[:6000], file[:4000]), file[:7000], slices.Concat(file, file[:99])}
	completed, resumed := 0, 0
	const seeds = 3000
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 0))
		version, requests, dated := 0, 0, r.IntN(3) == 0
		base := baseFunc(func(req *http.Request) (*http.Response, error) {
			if requests > 0 && r.IntN(12) == 0 {
				version = r.IntN(len(versions))
			}
			h := with(serveDated(versions[version], longAgo.Add(time.Duration(version)*time.Second)), "Date", time.Now().UTC().Format(http.TimeFormat))
			if !dated {
				h = serveFile(versions[version], fmt.Sprintf(`"%d"`, version))
			}
			if requests > 0 {
				h = misbehaving(r, h, versions[version])
			}
			if r.IntN(3) == 0 {
				h = altered(h, noLength)
			}
			requests++
			rec := httptest.NewRecorder()
			h(rec, req.Clone(req.Context()))
			resp := rec.Result()
			if keep := r.IntN(8000); keep <= rec.Body.Len() {
				resp.Body = io.NopCloser(failAtEnd{io.LimitReader(resp.Body, int64(keep)), func() error { return io.ErrUnexpectedEOF }})
			}
			if resp.ContentLength < 0 {
				resp.TransferEncoding = []string{"chunked"}
			}
			return resp, nil
		})
		req, want := httptest.NewRequest(http.MethodGet, "/", nil), file
		if from := r.IntN(5000); r.IntN(4) == 0 {
			req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, from+3999))
			want = file[from : from+4000]
		}
		p := quick()
		p.BaseDelay = time.Nanosecond
		resp := must((&retryhttp.Transport{Base: base, Policy: p, Resume: true}).RoundTrip(req))
		got, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if err == nil && !bytes.Equal(got, want) {
			t.Fatalf("seed %d: no error, and %d bytes that are not the file's %d", seed, len(got), len(want))
		}
		if err == nil {
			completed++
			resumed += min(requests-1, 1)
		}
	}
	t.Logf("%d of %d completed, %d of them resumed", completed, seeds, resumed)
	equal(t, "many resumed, and many failed", resumed > seeds/4 && completed < seeds*9/10, true)
}

// misbehaving returns h, which serves data, or h with one fault.
func misbehaving(r *rand.Rand, h http.HandlerFunc, data []byte) http.HandlerFunc {
	faults := []http.HandlerFunc{
		reply(503, ""),
		asIf(h, "Range", ""),
		asIf(h, "If-Range", ""),
		asIf(h, "Range", fmt.Sprintf("bytes=%d-%d", r.IntN(5000), 5000+r.IntN(6000))),
		altered(h, as200),
		altered(h, as200, noRange),
		altered(h, noRange),
		altered(h, holding(data)),
		altered(h, holding(data[1+r.IntN(5000):]), noLength),
		altered(h, noLength, shortBy(1+r.IntN(99))),
		altered(h, noLength, longer),
	}
	if r.IntN(2) == 0 {
		return h
	}
	return faults[r.IntN(len(faults))]
}
