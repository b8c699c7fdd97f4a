package home

import (
	"bytes"
	stdcontext "context"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"example.com/user/lib"
	library "github.com/robustretry/retry"
)

var (
	_ Awkward                    = (*RetryingAwkward)(nil)
	_ Store[int, int, *int, int] = (*RetryingStore[int, int, *int, int])(nil)
	_ lib.Sealed                 = NewRetryingSealed(NewRetryingClient(new(lib.Client), library.Policy{}), library.Policy{})
	_                            = NewRetryingCache(new(Cache[string]), library.Policy{}).Get
	_                            = NewRetryingInts(new(Ints), library.Policy{}).Get
	_                            = NewRetryingHandler(Handler(nil), library.Policy{}).Call
)

// A flaky client fails every first attempt.
type flaky struct {
	Awkward
	stored string
}

func fails(ctx context) error {
	if library.Retries(ctx) == 0 {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (f *flaky) Put(ctx context, u *Upload) (int, error) { return 0, f.PutAll(ctx, "", u.Body) }

func (f *flaky) PutAll(ctx context, _ string, bodies ...io.Reader) error {
	body, _ := io.ReadAll(bodies[0])
	f.stored = string(body)
	return fails(ctx)
}

func (*flaky) Several(ctx context) (int, string, error)     { return 1, "two", fails(ctx) }
func (*flaky) Next(ctx context, a, b int) (int, error)      { return a - b, fails(ctx) }
func (*flaky) ToBuffer(ctx context, _ *bytes.Buffer) error  { return fails(ctx) }
func (*flaky) Blank(context, int, string, bool, bool) error { return nil }
func (*flaky) Download(ctx context) (*Upload, error) {
	if _, timed := ctx.Deadline(); timed {
		return nil, stdcontext.DeadlineExceeded
	}
	return nil, nil
}

func TestBehaviour(t *testing.T) {
	var names []string
	p := library.Policy{BaseDelay: time.Microsecond, Logger: slog.New(slog.DiscardHandler)}
	f, ctx := new(flaky), t.Context()
	quiet := NewRetryingAwkward(f, p)
	client := NewRetryingAwkward(f, p, func(method string, p *library.Policy) {
		p.AttemptTimeout = time.Minute
		if method == "Several" {
			p.Observer = func(_ context, e library.Event) { names = append(names, e.Name) }
		}
	})
	check := func(what string, ok bool) {
		if !ok {
			t.Error(what)
		}
	}

	n, s, failure := client.Several(ctx)
	check("several results", n == 1 && s == "two" && failure == nil)
	n, failure = client.Next(ctx, 5, 3)
	check("two arguments", n == 2 && failure == nil)
	check("the name", strings.Join(names, " ") == "home.Awkward.Several home.Awkward.Several")
	_, failure = client.Put(ctx, &Upload{Body: strings.NewReader("whole")})
	check("a reader in a field", failure == nil && f.stored == "whole")
	check("a variadic reader", client.PutAll(ctx, "", strings.NewReader("all")) == nil && f.stored == "all")
	check("a reader that is used up", library.IsPermanent(client.PutAll(ctx, "", bytes.NewBufferString("x"))))
	check("a buffer is not retried", client.ToBuffer(ctx, nil) != nil)
	_, failure = client.Download(ctx)
	check("a body gets no timeout", failure == nil)
	check("no allocation", testing.AllocsPerRun(100, func() { _ = quiet.Blank(ctx, 1, "", true, false) }) == 0)

	defer func() { check("an invalid policy panics", recover() != nil) }()
	NewRetryingAwkward(f, library.Policy{MaxAttempts: -1})
}
