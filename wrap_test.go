package retry_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/robustretry/retry"
)

type ctxT = context.Context

// decorators puts f through each way in, and passes on arguments that it checks.
func decorators(t *testing.T, f func(ctxT) (int, error), p retry.Policy) map[string]func(ctxT) (int, error) {
	with := func(ctx ctxT, a string, b int) (int, error) {
		if a != "a" || b != 2 {
			t.Errorf("arguments are %q and %d, want \"a\" and 2", a, b)
		}
		return f(ctx)
	}
	var last int // stands in for the value that the void forms lack
	keep := func(v int, err error) error { last = v; return err }
	kept := func(err error) (int, error) { return last, err }

	wrap1 := retry.Wrap1(func(ctx ctxT, a string) (int, error) { return with(ctx, a, 2) }, p)
	wrap2 := retry.Wrap2(with, p)
	void := retry.WrapVoid(func(ctx ctxT) error { return keep(f(ctx)) }, p)
	void1 := retry.WrapVoid1(func(ctx ctxT, a string) error { return keep(with(ctx, a, 2)) }, p)
	void2 := retry.WrapVoid2(func(ctx ctxT, a string, b int) error { return keep(with(ctx, a, b)) }, p)
	reflected := retry.WrapFunc(with, p)
	return map[string]func(ctxT) (int, error){
		"Wrap":      retry.Wrap(f, p),
		"Wrap1":     func(ctx ctxT) (int, error) { return wrap1(ctx, "a") },
		"Wrap2":     func(ctx ctxT) (int, error) { return wrap2(ctx, "a", 2) },
		"WrapVoid":  func(ctx ctxT) (int, error) { return kept(void(ctx)) },
		"WrapVoid1": func(ctx ctxT) (int, error) { return kept(void1(ctx, "a")) },
		"WrapVoid2": func(ctx ctxT) (int, error) { return kept(void2(ctx, "a", 2)) },
		"WrapFunc":  func(ctx ctxT) (int, error) { return reflected(ctx, "a", 2) },
		"Do": func(ctx ctxT) (int, error) {
			return retry.Do(ctx, p, func(ctx ctxT) (int, error) { return f(ctx) }) // a closure, which must not escape
		},
		"DoVoid": func(ctx ctxT) (int, error) {
			return kept(retry.DoVoid(ctx, p, func(ctx ctxT) error { return keep(f(ctx)) }))
		},
	}
}

func TestEveryDecorator(t *testing.T) {
	var s *script
	p := instant()
	p.Budget = retry.NewBudget(5, 5)
	for name, f := range decorators(t, func(ctx ctxT) (int, error) { return s.call(ctx) }, p) {
		t.Run(name, func(t *testing.T) {
			s = play(errFlaky)
			done, cancel := context.WithCancel(t.Context())
			cancel()
			_, err := f(done)
			equal(t, "error with a context that is done", err, context.Canceled)
			equal(t, "calls with a context that is done", s.calls, 0)

			v, err := f(t.Context())
			equal(t, "last value on giving up", v, 4)
			matches(t, gaveUp(t, err), errFlaky, retry.ErrAttempts)
			equal(t, "tokens after three retries", p.Budget.Available(), 2)

			for _, errs := range [][]error{{nil}, {errFlaky, errFlaky, nil}} {
				s = play(errs...)
				v, err = f(t.Context())
				equal(t, "error", err, nil)
				equal(t, "value", v, len(errs))
				equal(t, "tokens after a success", p.Budget.Available(), 5)
			}

			s = play() // which panics
			mentions(t, panicOf(func() { _, _ = f(t.Context()) }), "index out of range")
			equal(t, "calls that panic", s.calls, 1)
		})
	}
}

func TestFirstTrySuccessAllocatesNothing(t *testing.T) {
	ctx := t.Context()
	for _, p := range []retry.Policy{{}, {Budget: retry.NewBudget(0.1, 10)}, {MaxElapsed: minute}, retry.Recommended()} {
		for name, f := range decorators(t, succeed, p) {
			if name != "WrapFunc" {
				equal(t, name+"'s allocations", testing.AllocsPerRun(100, func() { _, _ = f(ctx) }), 0)
			}
		}
	}
}

func TestThreeRetriesAllocateLittle(t *testing.T) {
	ctx := t.Context()
	for name, f := range decorators(t, everyFourth(), instant()) {
		if n := testing.AllocsPerRun(100, func() { _, _ = f(ctx) }); n > 3 && name != "WrapFunc" {
			t.Errorf("%s allocates %v times, want at most 3", name, n)
		}
	}
}

func TestMisuseNamesItsCause(t *testing.T) {
	bad := retry.Policy{MaxAttempts: -2}
	s := play(nil)
	mentions(t, panicOf(func() { retry.Wrap(s.call, bad) }), "MaxAttempts is -2")
	mentions(t, panicOf(func() { retry.WrapFunc(s.call, bad) }), "MaxAttempts is -2")
	for _, wrapNil := range []func(){
		func() { retry.Wrap[int](nil, retry.Policy{}) },
		func() { retry.Wrap1[int, int](nil, retry.Policy{}) },
		func() { retry.Wrap2[int, int, int](nil, retry.Policy{}) },
		func() { retry.WrapVoid(nil, retry.Policy{}) },
		func() { retry.WrapVoid1[int](nil, retry.Policy{}) },
		func() { retry.WrapVoid2[int, int](nil, retry.Policy{}) },
		func() { retry.WrapFunc[func(ctxT) error](nil, retry.Policy{}) },
	} {
		mentions(t, panicOf(wrapNil), "function is nil")
	}

	_, err := retry.Do(t.Context(), bad, s.call)
	mentions(t, fmt.Sprint(err), "MaxAttempts is -2")
	equal(t, "calls", s.calls, 0)
	mentions(t, fmt.Sprint(retry.DoVoid(t.Context(), retry.Policy{}, nil)), "function is nil")
}

func TestCallsShareNoState(t *testing.T) {
	var calls atomic.Int64
	f := retry.WrapVoid(func(ctxT) error { calls.Add(1); return errFlaky }, instant())
	var wg sync.WaitGroup
	for range 1000 {
		wg.Go(func() { _ = f(t.Context()) })
	}
	wg.Wait()
	equal(t, "calls", calls.Load(), 4000)
}

func TestWrapFuncKeepsANamedVariadicSignature(t *testing.T) {
	type joiner func(ctx context.Context, sep string, parts ...string) (string, int, error)
	join := retry.WrapFunc(joiner(func(ctx context.Context, sep string, parts ...string) (string, int, error) {
		if retry.Retries(ctx) < 2 {
			return "", 0, errFlaky
		}
		return strings.Join(parts, sep), len(parts), nil
	}), instant())

	for _, parts := range [][]string{nil, {"a", "b"}} {
		text, n, err := join(t.Context(), "-", parts...)
		equal(t, "error", err, nil)
		equal(t, "text", text, strings.Join(parts, "-"))
		equal(t, "count", n, len(parts))
	}
}

func TestWrapFuncRefusesOtherSignatures(t *testing.T) {
	for _, c := range []struct {
		f    any
		want string
	}{
		{42, "int: it is not a function"},
		{nil, "not a function"},
		{func() error { return nil }, "first parameter"},
		{func(int, ctxT) error { return nil }, "first parameter"},
		{func(...ctxT) error { return nil }, "first parameter"},
		{func(ctxT) {}, "last result"},
		{func(ctxT) *retry.Error { return nil }, "last result"},
	} {
		mentions(t, panicOf(func() { retry.WrapFunc(c.f, retry.Policy{}) }), c.want)
	}
}

type (
	handler    func(context.Context) (int, error)
	middleware func(handler) handler
	endpoint   func(context.Context, string) (int, error)
)

func TestChainPutsTheFirstLayerOutermost(t *testing.T) {
	trace := ""
	tag := func(name string) middleware {
		return func(next handler) handler {
			return func(ctx ctxT) (int, error) { trace += name; return next(ctx) }
		}
	}
	var chain middleware = retry.Chain(tag("a"), retry.Middleware[handler](instant()), tag("b"))
	v, err := chain(play(errFlaky, errFlaky, nil).call)(t.Context())
	equal(t, "error", err, nil)
	equal(t, "value", v, 3)
	equal(t, "trace", trace, "abbb")
}

func TestLayersAllocateNothing(t *testing.T) {
	ctx := t.Context()
	f := retry.Chain(retry.Chain[handler](), retry.Middleware[handler](instant()))(succeed)
	equal(t, "Middleware", testing.AllocsPerRun(100, func() { _, _ = f(ctx) }), 0)

	g := retry.Chain(retry.Middleware1[endpoint](instant()))(func(ctx ctxT, s string) (int, error) {
		if s == "flaky" && retry.Retries(ctx) == 0 {
			return 0, errFlaky
		}
		return len(s), nil
	})
	equal(t, "Middleware1", testing.AllocsPerRun(100, func() { _, _ = g(ctx, "ok") }), 0)
	equal(t, "Middleware1's value", must(g(ctx, "flaky")), 5)
}

func TestBadLayersPanicAtOnce(t *testing.T) {
	mentions(t, panicOf(func() { retry.Chain(retry.Chain[handler](), nil) }), "layer 2 is nil")
	mentions(t, panicOf(func() { retry.Middleware[handler](retry.Policy{MaxDelay: -1}) }), "MaxDelay")
	mentions(t, panicOf(func() { retry.Middleware1[endpoint](retry.Policy{MaxDelay: -1}) }), "MaxDelay")
}

type client struct{}

func (*client) Charge(ctxT) (int, error) { return 0, errFlaky }
func (client) Refund(ctxT, int) error    { return errFlaky }

func TestDefaultNameIsTheFunctions(t *testing.T) {
	name := func(_ int, err error) string { return gaveUp(t, err).Name }
	ctx, c := t.Context(), &client{}
	equal(t, "Wrap", name(retry.Wrap(c.Charge, instant())(ctx)), "retry_test.(*client).Charge")
	equal(t, "Do", name(retry.Do(ctx, instant(), c.Charge)), "retry_test.(*client).Charge")
	equal(t, "WrapFunc", name(retry.WrapFunc(fail, instant())(ctx)), "retry_test.fail")
	equal(t, "WrapVoid1", name(0, retry.WrapVoid1(c.Refund, instant())(ctx, 1)), "retry_test.client.Refund")

	p := instant()
	p.Name = "mine"
	equal(t, "a given name", name(retry.Wrap(fail, p)(ctx)), "mine")
}

func TestAnAttemptTimeoutAllocatesNoMoreThanOneByHand(t *testing.T) {
	ctx, f := t.Context(), retry.Wrap(succeed, withAttemptTimeout())
	equal(t, "allocations", testing.AllocsPerRun(100, func() { _, _ = f(ctx) }), testing.AllocsPerRun(100, func() { _, _ = timedByHand(ctx) }))
}

func TestThreeRetriesThatWaitAllocateLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var err error = &net.OpError{Op: "read", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
		ctx, f := t.Context(), retry.WrapVoid(func(ctx ctxT) error {
			if retry.Retries(ctx) < 3 {
				return err
			}
			return nil
		}, recommended())
		if n := testing.AllocsPerRun(100, func() { _ = f(ctx) }); n > 4 {
			t.Errorf("%v allocations, want at most 4", n)
		}
	})
}
