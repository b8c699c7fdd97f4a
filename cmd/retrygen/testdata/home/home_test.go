package home

import (
	"bytes"
	"cmp"
	stdcontext "context"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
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

// Download returns what its context says when the body is read.
func (*flaky) Download(ctx context) (*Upload, error) {
	return &Upload{Body: contextReader{ctx}}, nil
}

type contextReader struct{ ctx context }

func (c contextReader) Read([]byte) (int, error) { return 0, cmp.Or(c.ctx.Err(), io.EOF) }

// Watch hangs in its first attempt.
func (*flaky) Watch(ctx context) (chan (<-chan int), error) {
	if library.Retries(ctx) > 0 {
		return make(chan (<-chan int)), nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAMethodWithALiveResultKeepsItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := NewRetryingAwkward(new(flaky), library.Policy{AttemptTimeout: time.Second, Logger: slog.New(slog.DiscardHandler)})
		ctx, cancel := stdcontext.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, failure := client.Watch(ctx); failure != nil {
			t.Errorf("got %v, want the hung attempt cut off and retried", failure)
		}
		download, _ := client.Download(ctx)
		time.Sleep(time.Minute)
		if _, failure := io.ReadAll(download.Body); failure != nil {
			t.Errorf("got %v from a body read after the timeout, want its end", failure)
		}
	})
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
	check("no allocation", testing.AllocsPerRun(100, func() { _ = quiet.Blank(ctx, 1, "", true, false) }) == 0)

	defer func() { check("an invalid policy panics", recover() != nil) }()
	NewRetryingAwkward(f, library.Policy{MaxAttempts: -1})
}
