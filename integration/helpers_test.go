package integration

import (
	"log/slog"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

var silent = slog.New(slog.DiscardHandler)

// patient retries often, for up to a minute.
func patient(retryIf retry.Classifier) retry.Policy {
	return retry.Policy{
		MaxAttempts: retry.Unlimited, MaxElapsed: time.Minute, RetryIf: retryIf, Logger: silent,
		BaseDelay: 2 * time.Millisecond, MaxDelay: 100 * time.Millisecond, Jitter: retry.FullJitter,
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
