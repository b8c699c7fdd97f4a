// Package kit holds the assertions and the policy that every topic's tests use.
package kit

import (
	"log/slog"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

// Silent discards what is logged.
var Silent = slog.New(slog.DiscardHandler)

// Patient retries often, for up to a minute.
func Patient(retryIf retry.Classifier) retry.Policy {
	return retry.Policy{
		MaxAttempts: retry.Unlimited, MaxElapsed: time.Minute, RetryIf: retryIf, Logger: Silent,
		BaseDelay: 2 * time.Millisecond, MaxDelay: 100 * time.Millisecond, Jitter: retry.FullJitter,
	}
}

// Must returns v, and panics if err is not nil.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Check ends the test if err is not nil.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Want fails the test, which goes on, if got is not want.
func Want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
