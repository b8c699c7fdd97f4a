package retrytest_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/subtest"
	"github.com/robustretry/retry/retrytest"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// runsOf explores code that leaves no state, and returns the names of the runs with faults.
func runsOf(t *testing.T, code func(context.Context) error, opts ...retrytest.Option) (names []string) {
	t.Helper()
	retrytest.Explore(t, func(t *testing.T, ctx context.Context) (bool, error) {
		if strings.Contains(t.Name(), "@") {
			names = append(names, path.Base(t.Name()))
		}
		return true, code(ctx)
	}, opts...)
	return names
}

func nothing(context.Context) error { return nil }

func call(ctx context.Context, name string) error { return retry.DoVoid(ctx, policy(name), nothing) }

func calls(n int) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = call(ctx, "a")
		}
		return err
	}
}

func errOf[T any](_ T, err error) error { return err }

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

func TestWhichRunsThereAre(t *testing.T) {
	t.Run("once", func(t *testing.T) {
		equal(t, "runs", runsOf(t, calls(1)), []string{"a@1=refused", "a@1=lost-reply", "a@1=down"})
	})
	t.Run("a thousand times", func(t *testing.T) {
		runs := runsOf(t, calls(1000))
		equal(t, "runs", len(runs), 14)
		equal(t, "lost replies", slices.DeleteFunc(runs, func(s string) bool { return !strings.Contains(s, "lost") }),
			[]string{"a@1=lost-reply", "a@2=lost-reply", "a@3=lost-reply", "a@1000=lost-reply", "a@all=lost-reply"})
	})
	t.Run("nested", func(t *testing.T) {
		equal(t, "runs", runsOf(t, retry.WrapVoid(calls(1), policy("outer"))),
			[]string{"a@1=refused", "a@1=lost-reply", "a@1=down", "a@1=no-replies"})
	})
	t.Run("Remote", func(t *testing.T) {
		send := retry.WrapVoid1(new(Mailer).Send, policy("outer"))
		equal(t, "runs", runsOf(t, func(ctx context.Context) error {
			return errors.Join(new(Mailer).Send(ctx, "unretried"), send(ctx, "me"))
		}),
			[]string{"send@1=refused", "send@1=lost-reply", "send@1=down"})
	})
	t.Run("a method's name", func(t *testing.T) {
		charge := retry.WrapVoid2(NewBank().Charge, retry.Recommended())
		equal(t, "runs", runsOf(t, func(ctx context.Context) error { return charge(ctx, "", 1) }, retrytest.Skip("lost|down")),
			[]string{"retrytest_test.Bank.Charge@1=refused"})
	})
	t.Run("pairs", func(t *testing.T) {
		fallback := func(ctx context.Context) error {
			if call(ctx, "a") != nil {
				return call(ctx, "b")
			}
			return nil
		}
		equal(t, "runs", runsOf(t, fallback, retrytest.Pairs(), retrytest.Skip("lost")), []string{"a@1=refused", "a@1=down",
			"a@1=refused+a@2=refused", "a@1=refused+a@2=down", "a@1=down+b@1=refused", "a@1=down+b@1=down"})
	})
}

func TestAllFaultsTheFirstAttemptOfEveryCall(t *testing.T) {
	var retries []int
	get := retry.WrapVoid(func(ctx context.Context) error { retries = append(retries, retry.Retries(ctx)); return nil }, policy("a"))
	runsOf(t, func(ctx context.Context) error { retries = nil; return errors.Join(get(ctx), get(ctx)) }, retrytest.Skip(`@\d|refused`))
	equal(t, "retries", retries, []int{0, 1, 0, 1})
}

func TestNoRepliesEndsWithTheNearestPolicy(t *testing.T) {
	ran := 0
	inner := retry.WrapVoid(func(context.Context) error { ran++; return nil }, policy("a"))
	outer := retry.WrapVoid(inner, retry.Policy{})
	runsOf(t, func(ctx context.Context) error { ran = 0; return outer(ctx) }, retrytest.Skip("refused|lost|down"))
	equal(t, "attempts that ran", ran, 5)
}

func TestALateRequestArrivesBeforeEachLaterReturn(t *testing.T) {
	orders := map[string]string{}
	retrytest.Explore(t, func(t *testing.T, ctx context.Context) (bool, error) {
		note := func(s string) { orders[path.Base(t.Name())] += s }
		write := retry.WrapVoid1(func(ctx context.Context, s string) error { note(s); return ctx.Err() }, policy("a"))
		for _, s := range []string{"a", "b", "c"} {
			if err := write(ctx, s); err != nil {
				return false, err
			}
			note(".")
		}
		return true, nil
	}, retrytest.Reorder(), retrytest.Skip("@[23a]|refused|lost|down"))
	equal(t, "what arrived, with a dot for each return", orders, map[string]string{
		"no-fault-1": "a.b.c.", "no-fault-2": "a.b.c.", "a@1=late1": "aa.b.c.", "a@1=late2": "a.ba.c.", "a@1=late3": "a.b.ca.",
	})
}

func TestWaitsTakeNoTimeButCount(t *testing.T) {
	slow := retry.Policy{Name: "a", MaxAttempts: retry.Unlimited, BaseDelay: time.Hour, MaxDelay: time.Hour, Jitter: retry.NoJitter, MaxElapsed: 150 * time.Minute}
	var last error
	runsOf(t, func(ctx context.Context) error { last = retry.DoVoid(ctx, slow, nothing); return last })
	gaveUp, _ := errors.AsType[*retry.Error](last)
	equal(t, "under down, three attempts and ErrElapsed", gaveUp != nil && gaveUp.Attempts == 3 && errors.Is(last, retry.ErrElapsed), true)
}

func TestAnOutageEndsForACallThatWaitsItOut(t *testing.T) {
	runsOf(t, func(ctx context.Context) error {
		equal(t, "error", retry.DoVoid(ctx, retry.Forever(), nothing), nil)
		return nil
	})
}

func TestRunsShareNeitherBudgetsNorHealth(t *testing.T) {
	p := policy("a")
	p.Budget = retry.NewBudget(0, 1)
	up := func(context.Context) (int, error) { return 1, nil }
	get := retry.Failover(p, up, up)
	runs := runsOf(t, func(ctx context.Context) error {
		for range 5 {
			equal(t, "error", errOf(get(ctx)), nil)
		}
		return nil
	})
	equal(t, "runs", len(runs), 14)
	equal(t, "tokens", p.Budget.Available(), 1)
}

func TestConcurrentCallsInParallelExplorations(t *testing.T) {
	for range 3 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			runs := runsOf(t, func(ctx context.Context) error {
				var wg sync.WaitGroup
				errs := make([]error, 8)
				for i := range errs {
					wg.Go(func() { errs[i] = call(ctx, "ab"[i%2:][:1]) })
				}
				wg.Wait()
				return errors.Join(errs...)
			})
			equal(t, "runs", len(runs), 28)
		})
	}
}

func TestAScenarioMayStartABubble(t *testing.T) {
	retrytest.Explore(t, func(t *testing.T, ctx context.Context) (done bool, err error) {
		synctest.Test(t, func(*testing.T) {
			err = retry.DoVoid(ctx, policy("a"), func(ctx context.Context) error {
				select {
				case <-ctx.Done():
				case <-time.After(time.Hour):
					done = true
				}
				return ctx.Err()
			})
		})
		return done, err
	})
}

func TestAContextDoesNothingOnceItsRunIsOver(t *testing.T) {
	var over context.Context
	runsOf(t, func(ctx context.Context) error { over = ctx; return call(ctx, "a") }) // the last run is an outage
	_, _ = retrytest.New(t)                                                          // so that the hook is on
	equal(t, "error", call(over, "a"), nil)
}

func TestWithErrorAndCompare(t *testing.T) {
	errBusy := errors.New("busy")
	p := retry.Policy{Name: "a", RetryIf: retry.Is(errBusy)}
	type row struct{ serial int }
	serial := 0
	retrytest.Explore(t, func(t *testing.T, ctx context.Context) (row, error) {
		serial++
		err := retry.DoVoid(ctx, p, nothing)
		equal(t, "failed", err != nil, strings.HasSuffix(t.Name(), "down"))
		return row{serial}, err
	}, retrytest.WithError(retrytest.Refused, errBusy), retrytest.WithError(retrytest.LostReply, errBusy),
		retrytest.Compare(cmpopts.IgnoreFields(row{}, "serial")))
}

func TestAPanicOrACheckFailsOnlyItsRun(t *testing.T) {
	result := subtest.Run(t, func(t *testing.T) {
		retrytest.Explore(t, func(t *testing.T, ctx context.Context) (bool, error) {
			ran := 0
			if retry.DoVoid(ctx, policy("a"), func(context.Context) error { ran++; return nil }) != nil {
				panic("no fallback")
			}
			if ran > 1 {
				t.Fatal("it ran twice")
			}
			return true, nil
		})
	}).Failed("a@1=down", "a@1=lost-reply")
	result.Says("panic: no fallback", "it ran twice", "call 1 of a and all later ones were refused. The policy gave up (reason: attempts).")
	equal(t, "replays", strings.Count(result.Output, "Replay:"), 2)
}

func TestTheCommandReplaysOneRun(t *testing.T) {
	var open atomic.Int32
	body := func(t *testing.T) {
		retrytest.Explore(t, func(t *testing.T, ctx context.Context) (paid int, err error) {
			equal(t, "runs whose cleanups have not run", open.Add(1), 1)
			t.Cleanup(func() { open.Add(-1) })
			if call(ctx, "pkg.(*T).a") == nil {
				return 1, nil
			}
			err = retry.DoVoid(ctx, policy("b"), func(context.Context) error { paid++; return nil })
			return paid, err
		}, retrytest.Pairs(), retrytest.Skip(`@2`))
	}
	const pair = "pkg.T.a@1=down+b@1=lost-reply"
	output := subtest.Run(t, body).Failed(pair).Output
	pattern := regexp.MustCompile(`go test -run '(.*)'`).FindStringSubmatch(output)[1]
	judged := func(r subtest.Result) []string {
		return slices.DeleteFunc(r.Runs("PASS"), func(s string) bool { return strings.Contains(s, "no-fault") || strings.Contains(s, "before-") })
	}
	equal(t, "other runs", judged(subtest.Run(t, body, "-test.run="+pattern).Failed(pair)), []string{})

	for _, pattern := range []string{"pkg.T.a@1=refused", `^\w+.T.a@[0-9]=(refused|x)$`} {
		equal(t, "runs under "+pattern, judged(subtest.Run(t, body, "-test.run="+t.Name()+"/"+pattern)), []string{"pkg.T.a@1=refused"})
	}
	subtest.Run(t, body, "-test.run="+t.Name()+"/typo").Says("leave no run with a fault")
}
