package recipes

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

func TestAPaymentWhoseReplyIsLostIsChargedOnce(t *testing.T) {
	var applied sync.Map
	var requests, charges atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, seen := applied.LoadOrStore(r.Header.Get("Idempotency-Key"), true); !seen {
			charges.Add(1)
		}
		if requests.Add(1) < 3 {
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()

	b := newBilling(server.URL, server.Client())
	if err := b.pay(t.Context(), 250); err != nil || requests.Load() != 3 || charges.Load() != 1 {
		t.Fatalf("got %v, %d requests and %d charges; want nil, 3 and 1", err, requests.Load(), charges.Load())
	}
	if err := b.pay(t.Context(), 250); err != nil || charges.Load() != 2 {
		t.Fatalf("a second payment: got %v and %d charges; want nil and 2", err, charges.Load())
	}
}

func TestAwaitPollsQuietly(t *testing.T) {
	var logs strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logs, nil)))
	synctest.Test(t, func(t *testing.T) {
		ready := time.Now().Add(5 * time.Minute)
		err := await(t.Context(), func(context.Context) (bool, error) { return time.Now().After(ready), nil })
		if err != nil || time.Now().Before(ready) || logs.Len() > 0 {
			t.Errorf("got %v, %v after it was ready, and logged %q", err, time.Since(ready), &logs)
		}
		err = await(t.Context(), func(context.Context) (bool, error) { return false, nil })
		if !errors.Is(err, retry.ErrElapsed) {
			t.Errorf("a job that never ends: got %v", err)
		}
	})
}

func TestAStaleResultIsRetriedAndTheLastIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read := func(ctx context.Context) (int, error) { return retry.Retries(ctx), nil }
		if got, err := readAtLeast(t.Context(), 2, read); got != 2 || err != nil {
			t.Errorf("got %d and %v, want 2 and nil", got, err)
		}
		if got, err := readAtLeast(t.Context(), 9, read); got != 3 || !errors.Is(err, errStale) {
			t.Errorf("got %d and %v, want 3 and errStale", got, err)
		}
	})
}

func TestAReloadKeepsTheBudget(t *testing.T) {
	r := newReloadable()
	r.policy().Budget.Withdraw()
	var s retry.Settings
	if err := errors.Join(s.Set("attempts=2 budget=adaptive"), r.reload(s)); err != nil {
		t.Fatal(err)
	}
	if p := r.policy(); p.MaxAttempts != 2 || p.Budget.Available() != 99 {
		t.Errorf("got %v with %v tokens, want 2 attempts and 99", p, p.Budget.Available())
	}
	if err := r.reload(nil); err != nil || r.policy().MaxAttempts != 0 {
		t.Errorf("with the key removed: got %v and %v, want the default", r.policy(), err)
	}
}

func TestAReloadUndoesABudgetAndKeepsTheTokens(t *testing.T) {
	r := newReloadable()
	for _, step := range []struct {
		text string
		want float64
	}{{"", 99}, {"budget=10% burst=20", 19}, {"budget=10% burst=20 attempts=2", 18}, {"", 98}, {"budget=none", -1}, {"budget=adaptive", 97}} {
		var s retry.Settings
		if err := errors.Join(s.Set(step.text), r.reload(s)); err != nil {
			t.Fatal(err)
		}
		got := -1.0
		if budget := r.policy().Budget; budget != nil && budget.Withdraw() {
			got = budget.Available()
		}
		if got != step.want {
			t.Errorf("after %q and one retry: got %v tokens, want %v", step.text, got, step.want)
		}
	}
}

func TestAClientOfOnesOwn(t *testing.T) {
	statuses := make(chan int, 4)
	for _, status := range []int{503, 202, 200, 404} {
		statuses <- status
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(<-statuses) }))
	defer server.Close()
	defer close(statuses)
	policy := retry.Recommended()
	policy.BaseDelay = time.Millisecond
	policy.AttemptTimeout = time.Minute
	fetch := retry.Wrap1(fetchReport, policy)
	if _, err := fetch(t.Context(), server.URL); err != nil || len(statuses) != 1 {
		t.Fatalf("got %v with %d replies left, want nil and 1", err, len(statuses))
	}
	if _, err := fetch(t.Context(), server.URL); retry.Diagnose(err).Kind != retry.KindAnswer {
		t.Errorf("a 404: got %v", err)
	}
}
