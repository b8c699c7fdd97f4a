package released

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

// A flaky client does its work, and then fails every first attempt.
type flaky struct{ uploaded string }

func fails(ctx context.Context) error {
	if retry.Retries(ctx) == 0 {
		return syscall.ECONNRESET
	}
	return nil
}

func all(r io.Reader) string {
	data, err := io.ReadAll(r)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// A body can be read only while its context lasts.
type body struct {
	ctx  context.Context
	text io.Reader
}

func (b body) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	return b.text.Read(p)
}

type countdown int

func (c *countdown) Next() bool { *c--; return *c >= 0 }
func (c *countdown) Value() int { return int(*c) }

func (*flaky) Ping(ctx context.Context) error                      { return fails(ctx) }
func (*flaky) Touch(ctx context.Context, _ string) error           { return fails(ctx) }
func (*flaky) Move(ctx context.Context, _, _ string) error         { return fails(ctx) }
func (*flaky) Count(ctx context.Context) (int, error)              { return 7, fails(ctx) }
func (*flaky) Get(ctx context.Context, key string) (string, error) { return key, fails(ctx) }
func (*flaky) Subtract(ctx context.Context, a, b int) (int, error) { return a - b, fails(ctx) }
func (*flaky) Save(ctx context.Context, _ io.Writer) error         { return fails(ctx) }

func (*flaky) Stat(ctx context.Context, key string) (int, string, error) {
	return len(key), key, fails(ctx)
}

func (*flaky) Exec(ctx context.Context, _ string, args ...any) (int, error) {
	return len(args), fails(ctx)
}

func (*flaky) Put(ctx context.Context, in *PutInput) (string, error) {
	return all(in.Body), fails(ctx)
}

func (*flaky) PutObject(ctx context.Context, in *PutInput, opts ...func(*Options)) (string, error) {
	var o Options
	for _, opt := range opts {
		opt(&o)
	}
	return o.Region + "/" + all(in.Body), fails(ctx)
}

func (f *flaky) Upload(ctx context.Context, _ string, body io.Reader) error {
	f.uploaded = all(body)
	return fails(ctx)
}

func (*flaky) Join(ctx context.Context, parts ...io.Reader) (string, error) {
	return all(io.MultiReader(parts...)), fails(ctx)
}

func (*flaky) CopyFrom(ctx context.Context, _ string, rows RowSource) (n int, _ error) {
	for rows.Next() {
		n++
	}
	return n, fails(ctx)
}

func (*flaky) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	return io.NopCloser(body{ctx, strings.NewReader(key)}), fails(ctx)
}

func (*flaky) Events(ctx context.Context) (*json.Decoder, error) {
	return json.NewDecoder(body{ctx, strings.NewReader("42")}), fails(ctx)
}

func newClient(f *flaky) Client {
	p := retry.Recommended()
	p.BaseDelay, p.AttemptTimeout, p.Logger = time.Microsecond, time.Minute, slog.New(slog.DiscardHandler)
	return NewRetryingClient(f, p)
}

func TestEachShapeIsRetried(t *testing.T) {
	f, ctx, text := new(flaky), t.Context(), strings.NewReader
	c, show := newClient(f), fmt.Sprintln
	for _, row := range []struct{ method, got, want string }{
		{"Ping", show(c.Ping(ctx)), show(nil)},
		{"Touch", show(c.Touch(ctx, "a")), show(nil)},
		{"Move", show(c.Move(ctx, "a", "b")), show(nil)},
		{"Count", show(c.Count(ctx)), show(7, nil)},
		{"Get", show(c.Get(ctx, "a")), show("a", nil)},
		{"Subtract", show(c.Subtract(ctx, 5, 3)), show(2, nil)},
		{"Stat", show(c.Stat(ctx, "abc")), show(3, "abc", nil)},
		{"Exec", show(c.Exec(ctx, "q", 1, "two", nil)), show(3, nil)},
		{"Put", show(c.Put(ctx, &PutInput{Body: text("whole")})), show("whole", nil)},
		{"PutObject", show(c.PutObject(ctx, &PutInput{Body: text("whole")}, func(o *Options) { o.Region = "eu" })), show("eu/whole", nil)},
		{"Upload", show(c.Upload(ctx, "a", text("whole"))), show(nil)},
		{"Upload's body", f.uploaded, "whole"},
		{"Join", show(c.Join(ctx, text("a"), text("b"))), show("ab", nil)},
		{"Save, which passes through", show(c.Save(ctx, io.Discard)), show(syscall.ECONNRESET)},
	} {
		if row.got != row.want {
			t.Errorf("%s: got %q, want %q", row.method, row.got, row.want)
		}
	}
}

func TestABodyOutlivesItsCall(t *testing.T) {
	body, err := newClient(new(flaky)).Open(t.Context(), "text")
	if got := all(body); err != nil || got != "text" {
		t.Errorf("got %q, %v; want the text", got, err)
	}
}

func TestAUsedUpReaderIsNotRetried(t *testing.T) {
	if err := newClient(new(flaky)).Upload(t.Context(), "a", io.MultiReader(strings.NewReader("once"))); !retry.IsPermanent(err) {
		t.Errorf("got %v, want a permanent error", err)
	}
}

func TestUsedUpRowsAreNotRetried(t *testing.T) {
	if n, err := newClient(new(flaky)).CopyFrom(t.Context(), "table", new(countdown(3))); !retry.IsPermanent(err) {
		t.Errorf("got %d rows and %v, want a permanent error", n, err)
	}
}

func TestADecoderOutlivesItsCall(t *testing.T) {
	events, err := newClient(new(flaky)).Events(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var n int
	if err := events.Decode(&n); err != nil || n != 42 {
		t.Errorf("got %d, %v; want 42", n, err)
	}
}
