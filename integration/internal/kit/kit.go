// Package kit holds the assertions, the policy and the context that every topic's tests use.
package kit

import (
	"context"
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

// Context returns a context that ends in a minute, or with the test. A call that reads a
// socket takes one, so that the test fails where it would hang. Unlike t.Context, it
// can be called in a clean-up.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return ctx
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
