package http_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/handlers"

	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
)

// A cuttingWriter passes on only the first bytes of a body.
type cuttingWriter struct {
	http.ResponseWriter
	left int
}

func (w *cuttingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), max(w.left, 0))])
	w.left -= len(p)
	if w.left < 0 {
		return n, io.ErrShortWrite
	}
	return n, err
}

// downloadThroughCuts fetches /file from h, whose first responses are cut after so many bytes.
func downloadThroughCuts(h http.Handler, header http.Header, cuts ...int) ([]byte, error) {
	var requests atomic.Int64
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cutting := &cuttingWriter{w, math.MaxInt}
		if n := int(requests.Add(1)); n <= len(cuts) {
			cutting.left = cuts[n-1]
		}
		h.ServeHTTP(cutting, r)
		if cutting.left < 0 {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	}))
	defer s.Close()
	p := kit.Patient(nil)
	p.MaxAttempts, p.BaseDelay = 4, time.Millisecond
	client := &http.Client{Timeout: time.Minute, Transport: &retryhttp.Transport{Base: s.Client().Transport, Policy: p, Resume: true}}
	req := kit.Must(http.NewRequest(http.MethodGet, s.URL+"/file", nil))
	req.Header = header
	resp := kit.Must(client.Do(req))
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

// oldFile returns a file server for 100 kB that do not compress, and those bytes.
func oldFile(t *testing.T) (http.Handler, []byte) {
	dir, data := t.TempDir(), make([]byte, 100_000)
	kit.Must(rand.NewChaCha8([32]byte{}).Read(data))
	kit.Check(t, os.WriteFile(filepath.Join(dir, "file"), data, 0o644))
	kit.Check(t, os.Chtimes(filepath.Join(dir, "file"), time.Time{}, time.Now().Add(-time.Hour)))
	return http.FileServer(http.Dir(dir)), data
}

func TestADownloadFromGosFileHandler(t *testing.T) {
	files, data := oldFile(t)
	got, err := downloadThroughCuts(files, http.Header{}, 0, 1, 30_000, 30_000, 30_000)
	kit.Check(t, err)
	kit.Want(t, "the body is whole", bytes.Equal(got, data), true)
}

func TestADownloadFromBehindCompressHandler(t *testing.T) {
	files, data := oldFile(t)
	tagged := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		files.ServeHTTP(w, r)
	})
	plain := func(r io.Reader) io.Reader { return r }
	decoders := map[string]func(io.Reader) io.Reader{
		"":         plain, // net/http asks for gzip, and decompresses it
		"identity": plain,
		"gzip":     func(r io.Reader) io.Reader { return kit.Must(gzip.NewReader(r)) },
		"deflate":  func(r io.Reader) io.Reader { return flate.NewReader(r) },
	}
	for _, h := range []http.Handler{files, tagged} {
		for encoding, decode := range decoders {
			for ranges, slice := range map[string][]byte{"": data, "bytes=100-": data[100:]} {
				// The compressed stream is longer than the file, so a cut can come at the file's length.
				for _, cuts := range [][]int{nil, {0}, {100}, {30_000}, {len(data)}, {100, len(data)}} {
					header := http.Header{}
					for name, value := range map[string]string{"Accept-Encoding": encoding, "Range": ranges} {
						if value != "" {
							header.Set(name, value)
						}
					}
					name := fmt.Sprint(header, " cut at ", cuts)
					got, err := downloadThroughCuts(handlers.CompressHandler(h), header, cuts...)
					if err != nil {
						kit.Want(t, name+": may fail", cuts != nil && encoding != "identity", true)
						continue
					}
					got, err = io.ReadAll(decode(bytes.NewReader(got)))
					kit.Want(t, name+": right, since there was no error", err == nil && bytes.Equal(got, slice), true)
				}
			}
		}
	}
}
