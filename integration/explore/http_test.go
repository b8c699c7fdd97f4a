package explore_test

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
	"github.com/robustretry/retry/retrytest"
)

// A store is a server of documents, and a client of it.
type store struct {
	url    string
	client *http.Client

	mu       sync.Mutex
	docs     map[string]string
	versions map[string]string
	keys     map[string]bool
}

func newStore(t *testing.T) *store {
	s := &store{docs: map[string]string{"/old": "text"}, versions: map[string]string{}, keys: map[string]bool{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url, s.client = server.URL, retryhttp.NewClient(retry.Recommended())
	s.client.Timeout = time.Minute
	return s
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	path, key, version := r.URL.Path, r.Header.Get("Idempotency-Key"), r.Header.Get("Version")
	switch _, exists := s.docs[path]; {
	case r.Method == http.MethodPost && !s.keys[key]:
		s.keys[key], s.docs[path] = true, s.docs[path]+string(body)
	case r.Method == http.MethodPut && version >= s.versions[path]:
		s.versions[path], s.docs[path] = version, string(body)
	case r.Method == http.MethodDelete && exists:
		delete(s.docs, path)
	case r.Method == http.MethodDelete:
		http.NotFound(w, r)
	}
}

func (s *store) contents() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.docs)
}

// send returns the status of the response, and an error for one that is no success.
func (s *store) send(ctx context.Context, method, path, body string, header http.Header) (status int, _ error) {
	req := kit.Must(http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body)))
	maps.Copy(req.Header, header)
	resp, err := s.client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	return resp.StatusCode, retryhttp.Check(resp)
}

// The transport keeps the key between its own attempts. The bug shows when the job's policy starts again.
func TestAKeyMadeInsideTheAttempt(t *testing.T) {
	twins(t, func(t *testing.T, ctx context.Context, mended bool) (map[string]string, error) {
		s, key := newStore(t), rand.Text()
		err := retry.DoVoid(ctx, retry.Policy{Name: "job"}, func(ctx context.Context) error {
			if !mended {
				key = rand.Text()
			}
			_, err := s.send(ctx, http.MethodPost, "/charges", "500;", http.Header{"Idempotency-Key": {key}})
			return err
		})
		return s.contents(), err
	}, []string{"POST_charges@1=no-replies"})
}

func TestARetriedDeleteThatGets404(t *testing.T) {
	twins(t, func(t *testing.T, ctx context.Context, mended bool) (map[string]string, error) {
		s := newStore(t)
		status, err := s.send(ctx, http.MethodDelete, "/old", "", nil)
		if mended && status == http.StatusNotFound {
			err = nil
		}
		return s.contents(), err
	}, []string{"DELETE_old@1=lost-reply"})
}

func TestASwallowedError(t *testing.T) {
	twins(t, func(t *testing.T, ctx context.Context, mended bool) (map[string]string, error) {
		s := newStore(t)
		status, err := s.send(ctx, http.MethodPut, "/docs/17", "text", nil)
		if !mended && status != 0 {
			err = nil // any response is taken for a success
		}
		return s.contents(), err
	}, []string{"PUT_docs_ID@1=503"})
}

func TestALateWriteOverANewerOne(t *testing.T) {
	twins(t, func(t *testing.T, ctx context.Context, mended bool) (map[string]string, error) {
		s := newStore(t)
		for _, version := range []string{"1", "2"} {
			header := http.Header{}
			if mended {
				header.Set("Version", version)
			}
			if _, err := s.send(ctx, http.MethodPut, "/doc", "draft "+version, header); err != nil {
				return nil, err
			}
		}
		return s.contents(), nil
	}, []string{"PUT_doc@1=late2"}, retrytest.Reorder())
}
