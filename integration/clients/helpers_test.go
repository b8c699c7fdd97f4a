package clients

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

// firstWait returns the wait that the recommended policy picks after call fails.
func firstWait(t *testing.T, call func(context.Context) error) (wait time.Duration) {
	ctx, cancel := context.WithCancel(t.Context()) // with no deadline, which would rule out a long wait
	defer cancel()
	p := recommended()
	p.Observer = func(_ context.Context, e retry.Event) { wait = max(wait, e.Delay); cancel() }
	_ = retry.DoVoid(ctx, p, func(context.Context) error { return call(kit.Context(t)) })
	return wait
}

func errOf[T any](_ T, err error) error { return err }

type server struct {
	*stage.Server
	requests *atomic.Int64
}

func serve(t testing.TB, handlers ...http.HandlerFunc) *server {
	s := stage.Serve(t, handlers...)
	return &server{s, &s.Requests}
}

var recommended, reply, hangUp = stage.Quick, stage.Reply, stage.HangUp
