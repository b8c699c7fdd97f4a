package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/robustretry/retry"
)

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
)

var (
	errFlaky = errors.New("flaky")
	errOther = errors.New("other")
	silent   = slog.New(slog.DiscardHandler)
)

// instant is a policy of four attempts that neither waits nor logs.
func instant() retry.Policy {
	return retry.Policy{Backoff: func(int) time.Duration { return 0 }, Logger: silent}
}

// recommended is quiet, and its waits are the same on every run.
func recommended() retry.Policy {
	p := retry.Recommended()
	p.Logger, p.Rand = silent, fixed(0.5)
	return p
}

func fixed(u float64) func() float64 { return func() float64 { return u } }

// A script is a function that returns the given errors in turn and then the
// last one for ever. Its value is the number of the call.
type script struct {
	errs  []error
	calls int
}

func play(errs ...error) *script { return &script{errs: errs} }

func (s *script) call(context.Context) (int, error) {
	s.calls++
	return s.calls, s.errs[min(s.calls, len(s.errs))-1]
}

// record makes p append its events to the result.
func record(p *retry.Policy) *[]retry.Event {
	var events []retry.Event
	p.Observer = func(_ context.Context, e retry.Event) { events = append(events, e) }
	return &events
}

// sleep is an attempt that takes d, or less if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b error) bool { return a == b })); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func matches(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", err, target)
		}
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not mention %q", text, part)
		}
	}
}

func gaveUp(t *testing.T, err error) *retry.Error {
	t.Helper()
	e, ok := err.(*retry.Error)
	if !ok {
		t.Fatalf("error is %T (%v), want *retry.Error", err, err)
	}
	return e
}

// panicOf returns the text of f's panic, or "" if there is none.
func panicOf(f func()) (text string) {
	defer func() {
		if v := recover(); v != nil {
			text = fmt.Sprint(v)
		}
	}()
	f()
	return ""
}
