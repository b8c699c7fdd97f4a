package clients

import (
	"context"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

// recommended is retry.Recommended, but quiet and quick.
func recommended() retry.Policy {
	p := retry.Recommended()
	p.BaseDelay, p.Logger = time.Millisecond, slog.New(slog.DiscardHandler)
	return p
}

// firstWait returns the wait that the recommended policy picks after call fails.
func firstWait(t *testing.T, call func(context.Context) error) (wait time.Duration) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := recommended()
	p.Observer = func(_ context.Context, e retry.Event) { wait = max(wait, e.Delay); cancel() }
	_ = retry.DoVoid(ctx, p, call)
	return wait
}

func errOf[T any](_ T, err error) error { return err }

// A server plays its handlers in turn, and then the last for ever. It keeps no
// connection alive, so that net/http repeats nothing by itself.
type server struct {
	*httptest.Server
	requests atomic.Int64
}

func serve(t testing.TB, handlers ...http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(s.requests.Add(1)), len(handlers))-1](w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.SetKeepAlivesEnabled(false)
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func reply(code int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
