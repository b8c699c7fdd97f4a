package retrytest_test

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/robustretry/retry"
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

func TestTenCalls(t *testing.T) {
	runs := runsOf(t, func(ctx context.Context) (err error) {
		for i := 0; i < 10 && err == nil; i++ {
			err = call(ctx, string(rune('a'+i)))
		}
		return err
	})
	equal(t, "runs", len(runs), 30)
}
