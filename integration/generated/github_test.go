package generated

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/google/go-github/v93/github"

	"github.com/robustretry/retry/integration/internal/kit"
)

// newRepositories returns a client of a server that refuses its first request.
func newRepositories(t *testing.T, then http.HandlerFunc) (_ *RetryingRepositories, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		then(w, r)
	}))
	t.Cleanup(s.Close)
	client := kit.Must(github.NewClient(github.WithURLs(new(s.URL+"/"), new(s.URL+"/")), github.WithTimeout(timed().AttemptTimeout)))
	return NewRetryingRepositories(client.Repositories, timed()), requests
}

func TestARepositoryIsReadThroughAFault(t *testing.T) {
	repos, requests := newRepositories(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"name":"retry"}`) })
	repo, response, err := repos.Get(kit.Context(t), "owner", "retry")
	if err != nil {
		t.Fatal(err)
	}
	kit.Want(t, "the name", repo.GetName(), "retry")
	kit.Want(t, "the status", response.StatusCode, http.StatusOK)
	kit.Want(t, "requests", requests.Load(), 2)
}

func TestAnAllowedDownloadIsRetriedAndOutlivesTheCall(t *testing.T) {
	returned := make(chan struct{})
	repos, requests := newRepositories(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		select {
		case <-returned:
			_, _ = io.WriteString(w, "late")
		case <-r.Context().Done():
		}
	})
	body, _, err := repos.DownloadReleaseAsset(kit.Context(t), "owner", "retry", 1, nil)
	close(returned)
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	kit.Want(t, "the asset", string(kit.Must(io.ReadAll(body))), "late")
	kit.Want(t, "requests", requests.Load(), 2)
}

func TestAnUploadOfAFileGetsOneAttempt(t *testing.T) {
	repos, requests := newRepositories(t, http.NotFound)
	file := kit.Must(os.Open("generated.go"))
	defer file.Close()
	_, _, err := repos.UploadReleaseAsset(kit.Context(t), "owner", "retry", 1, &github.UploadOptions{Name: "asset"}, file)
	kit.Want(t, "it fails", err != nil, true)
	kit.Want(t, "requests", requests.Load(), 1)
}
