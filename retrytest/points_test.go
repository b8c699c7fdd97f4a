package retrytest_test

import (
	"context"
	"io"
	"iter"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrytest"
)

func TestEveryDecoratorIsAPoint(t *testing.T) {
	type ctx = context.Context
	decorators := map[string]func(ctx, retry.Policy, func()) error{
		"Wrap": func(c ctx, p retry.Policy, work func()) error {
			return errOf(retry.Wrap(func(ctx) (int, error) { work(); return 1, nil }, p)(c))
		},
		"Wrap1": func(c ctx, p retry.Policy, work func()) error {
			return errOf(retry.Wrap1(func(ctx, int) (int, error) { work(); return 1, nil }, p)(c, 1))
		},
		"Wrap1_reader": func(c ctx, p retry.Policy, work func()) error {
			read := func(_ ctx, r io.Reader) ([]byte, error) { work(); return io.ReadAll(r) }
			return errOf(retry.Wrap1(read, p)(c, strings.NewReader("abc")))
		},
		"Wrap2": func(c ctx, p retry.Policy, work func()) error {
			return errOf(retry.Wrap2(func(ctx, int, int) (int, error) { work(); return 1, nil }, p)(c, 1, 2))
		},
		"WrapVoid": func(c ctx, p retry.Policy, work func()) error {
			return retry.WrapVoid(func(ctx) error { work(); return nil }, p)(c)
		},
		"WrapVoid1": func(c ctx, p retry.Policy, work func()) error {
			return retry.WrapVoid1(func(ctx, int) error { work(); return nil }, p)(c, 1)
		},
		"WrapVoid2": func(c ctx, p retry.Policy, work func()) error {
			return retry.WrapVoid2(func(ctx, int, int) error { work(); return nil }, p)(c, 1, 2)
		},
		"WrapFunc": func(c ctx, p retry.Policy, work func()) error {
			return retry.WrapFunc(func(ctx, ...int) error { work(); return nil }, p)(c, 1, 2, 3)
		},
		"Do": func(c ctx, p retry.Policy, work func()) error {
			return errOf(retry.Do(c, p, func(ctx) (int, error) { work(); return 1, nil }))
		},
		"Failover": func(c ctx, p retry.Policy, work func()) error {
			return errOf(retry.Failover(p, func(ctx) (int, error) { work(); return 1, nil })(c))
		},
		"WrapBatch": func(c ctx, p retry.Policy, work func()) error {
			send := func(ctx, []int) ([]retry.Result[int], error) { work(); return []retry.Result[int]{{Value: 1}}, nil }
			return errOf(retry.WrapBatch(send, p)(c, []int{1}))
		},
	}
	timed := policy("a")
	timed.AttemptTimeout = time.Minute
	for name, decorate := range decorators {
		for way, p := range map[string]retry.Policy{"shortcut": policy("a"), "timed": timed} {
			t.Run(name+"_"+way, func(t *testing.T) {
				ran := map[string]int{}
				retrytest.Explore(t, func(t *testing.T, ctx context.Context) (bool, error) {
					return true, decorate(ctx, p, func() { ran[path.Base(t.Name())]++ })
				})
				equal(t, "how often the function ran", ran, map[string]int{"no-fault-1": 1, "no-fault-2": 1, "a@1=refused": 1, "a@1=lost-reply": 2})
			})
		}
	}
}

func TestAStreamIsCutAfterItsFirstByteOrItem(t *testing.T) {
	var opened []int64
	read := retry.WrapReader(func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		opened = append(opened, offset)
		return io.NopCloser(strings.NewReader("abc"[offset:])), call(ctx, "inner")
	}, policy("a"))
	list := retry.WrapSeq(func(_ context.Context, from int64) iter.Seq2[int64, error] {
		opened = append(opened, from)
		return func(yield func(int64, error) bool) {
			for n := from + 1; n <= 3 && yield(n, nil); n++ { //nolint:revive // the condition does the work
			}
		}
	}, func(n int64) int64 { return n }, policy("a"))

	for name, consume := range map[string]func(context.Context) (string, error){
		"reader": func(ctx context.Context) (string, error) {
			body, err := read(ctx, 0)
			if err != nil {
				return "", err
			}
			defer body.Close()
			text, err := io.ReadAll(body)
			return string(text), err
		},
		"sequence": func(ctx context.Context) (text string, _ error) {
			for n, err := range list(ctx, 0) {
				if err != nil {
					return "", err
				}
				text += "abc"[n-1 : n]
			}
			return text, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			var afterCut []int64
			retrytest.Explore(t, func(t *testing.T, ctx context.Context) (string, error) {
				opened = nil
				text, err := consume(ctx)
				if strings.HasSuffix(t.Name(), "/a@1=lost-reply") {
					afterCut = opened
				}
				return text, err
			})
			equal(t, "where it was opened", afterCut, []int64{0, 1})
		})
	}
}

func TestAnAdapterOfOnesOwnGetsFaults(t *testing.T) {
	type end struct {
		Sent int
		Left bool
	}
	ends, p := map[string]end{}, policy("broker")
	retrytest.Explore(t, func(t *testing.T, ctx context.Context) (bool, error) {
		var e end
		call, err := retry.Begin(ctx, &p)
		for again := err == nil; again; again, err = call.Done(err) {
			ctx, _ := call.Attempt()
			if inject := call.Fault("publish"); inject != nil {
				e.Left, err = inject(ctx, func(context.Context) { e.Sent++ })
			} else {
				e.Sent++
			}
		}
		ends[path.Base(t.Name())] = e
		return true, err
	}, retrytest.Reorder())
	equal(t, "how each run ended", ends, map[string]end{
		"no-fault-1": {1, false}, "no-fault-2": {1, false}, "publish@1=refused": {1, false},
		"publish@1=lost-reply": {2, true}, "publish@1=down": {0, false}, "publish@1=late1": {2, true},
	})
}

// A late call would find the reader used up, where a real request has its bytes on the way.
func TestACallWithAStreamIsNeverLate(t *testing.T) {
	put := retry.WrapVoid1(func(context.Context, any) error { return nil }, policy("a"))
	runs := runsOf(t, func(ctx context.Context) error {
		if err := put(ctx, strings.NewReader("abc")); err != nil {
			return err
		}
		return put(ctx, "abc")
	}, retrytest.Reorder(), retrytest.Skip("refused|lost|down"))
	equal(t, "runs", runs, []string{"a@2=late1"})
}
