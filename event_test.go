package retry_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

// logTo makes p log to the result, without times.
func logTo(p *retry.Policy) *strings.Builder {
	var logs strings.Builder
	p.Logger = slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	return &logs
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

func TestWatching(t *testing.T) {
	watched := func() (retry.Policy, *strings.Builder, *[]retry.Event) {
		p := retry.Policy{Name: "get", MaxAttempts: 3, Jitter: retry.NoJitter}
		logs, events := logTo(&p), record(&p)
		return p, logs, events
	}
	kinds := func(events *[]retry.Event) (text string) {
		for _, e := range *events {
			text += e.Kind.String() + " "
		}
		return strings.TrimSpace(text)
	}

	bubble(t, "giving up", func(t *testing.T) {
		p, logs, events := watched()
		failure := retry.After(fmt.Errorf("x: %w", throttled(0)), 0)
		_, err := retry.Wrap(play(failure).call, p)(t.Context())
		equal(t, "events", *events, []retry.Event{
			{Kind: retry.EventRetry, Name: "get", Attempt: 1, MaxAttempts: 3, Err: failure, Delay: second},
			{Kind: retry.EventRetry, Name: "get", Attempt: 2, MaxAttempts: 3, Err: failure, Delay: 2 * second, Elapsed: second},
			{Kind: retry.EventGiveUp, Name: "get", Attempt: 3, MaxAttempts: 3, Err: err, Elapsed: 3 * second, Reason: "attempts"},
		})
		equal(t, "log", logs.String(), `level=WARN msg=retrying name=get attempt=1 max_attempts=3 delay=1s error="x: throttled" error_type=retry_test.throttled
level=WARN msg=retrying name=get attempt=2 max_attempts=3 delay=2s error="x: throttled" error_type=retry_test.throttled
level=ERROR msg="giving up" name=get attempt=3 max_attempts=3 reason="no attempts left" error="x: throttled" error_type=retry_test.throttled
`)
	})
	bubble(t, "what logs nothing", func(t *testing.T) {
		p, logs, events := watched()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, _ = retry.Wrap(succeed, p)(ctx)
		_, _ = retry.Do(ctx, p, play(retry.Permanent(&retry.Error{})).call)
		panicOf(func() { _, _ = retry.Do(ctx, p, play().call) })
		_ = retry.DoVoid(ctx, p, func(ctx ctxT) error { cancel(); return ctx.Err() })
		_, _ = retry.Do(ctx, p, succeed)
		equal(t, "events", kinds(events), "success failure failure")
		equal(t, "log", logs.String(), "")
	})
	bubble(t, "a cancelled wait closes without a log line", func(t *testing.T) {
		p, logs, events := watched()
		p.MaxAttempts = retry.Unlimited
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		_, _ = retry.Do(ctx, p, fail)
		equal(t, "events", kinds(events), "retry give_up")
		equal(t, "log", logs.String(), "level=WARN msg=retrying name=get attempt=1 delay=1s error=flaky error_type=*errors.errorString\n")
	})
	bubble(t, "a deadline is logged", func(t *testing.T) {
		p, logs, _ := watched()
		ctx, cancel := context.WithTimeout(t.Context(), ms)
		defer cancel()
		_ = retry.DoVoid(ctx, p, func(ctx ctxT) error { return fmt.Errorf("%w: %w", sleep(ctx, second), errOther) })
		mentions(t, logs.String(), `reason="context deadline exceeded"`, "error_type=context.deadlineExceededError")
	})
}

func TestTheDefaultLoggerIsLookedUpLate(t *testing.T) {
	p := instant()
	p.Logger = nil
	f := retry.Wrap(play(errFlaky, nil).call, p)
	logs := logTo(&p)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(p.Logger)
	_, _ = f(t.Context())
	mentions(t, logs.String(), "retrying")
}

func TestTheLogAndTheEventNameOneErrorType(t *testing.T) {
	for _, err := range []error{
		throttled(0),
		errors.Join(throttled(0), errOther),
		&retry.Error{Reason: retry.ErrAttempts, Err: fmt.Errorf("x: %w", throttled(0))},
	} {
		p := instant()
		logs, events := logTo(&p), record(&p)
		_, _ = retry.Do(t.Context(), p, play(err, nil).call)
		mentions(t, logs.String(), "error_type=retry_test.throttled")
		equal(t, "a retry's", (*events)[0].ErrorType(), "retry_test.throttled")
		equal(t, "a success's", (*events)[1].ErrorType(), "")
	}
}

func TestTheLogLeavesOutAURLsSecrets(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://host/key?X-Amz-Signature=secret": EOF`: `Get "https://host/key?…": EOF`,
		`Get "https://host/key?a=1 2&b=\"secret": EOF`:       `Get "https://host/key?…": EOF`,
		`GET https://host/a?token=secret: 503 and /b?secret`: `GET https://host/a?…: 503 and /b?…`,
		`dial postgres://user:secret@host/db: refused`:       `dial postgres://…@host/db: refused`,
		`Get "https://host?secret#secret": EOF`:              `Get "https://host?…": EOF`,
		`is /tmp/x there? No, read/write failed`:             `is /tmp/x there? No, read/write failed`,
	} {
		var logs bytes.Buffer
		p, failure := instant(), errors.New(text)
		p.Logger = slog.New(slog.NewJSONHandler(&logs, nil))
		_, err := retry.Do(t.Context(), p, play(failure).call)
		equal(t, "the caller's error", gaveUp(t, err).Err, failure)
		_ = retry.WrapVoid1(func(ctxT, io.Reader) error { return failure }, p)(t.Context(), io.MultiReader())
		equal(t, "lines", strings.Count(logs.String(), "\n"), 5)
		for line := range strings.Lines(logs.String()) {
			var entry struct{ Error string }
			equal(t, "JSON", json.Unmarshal([]byte(line), &entry), nil)
			equal(t, "error", entry.Error, want)
		}
	}
}

func TestTheLogCutsALongErrorShort(t *testing.T) {
	p := instant()
	logs := logTo(&p)
	_, _ = retry.Do(t.Context(), p, play(errors.New(strings.Repeat("é", 1<<20)), nil).call)
	if logs.Len() > 4<<10 {
		t.Errorf("the line has %d bytes", logs.Len())
	}
	mentions(t, logs.String(), "more bytes")
}
