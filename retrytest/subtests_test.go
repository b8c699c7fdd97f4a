package retrytest_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/subtest"
	"github.com/robustretry/retry/retrytest"
)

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
	equal(t, "-failfast blames the flags", strings.Contains(subtest.Run(t, body, "-test.failfast").Failed(pair).Output, "flags"), false)
	subtest.Run(t, body, "-test.run="+t.Name()+"/typo").Says("leave no run with a fault", "--- SKIP")
}

func TestTheCommandReplaysARunOfASecondExploration(t *testing.T) {
	subtest.Run(t, func(t *testing.T) {
		runsOf(t, calls(1))
		retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (ran int, err error) {
			err = retry.DoVoid(ctx, policy("b"), func(context.Context) error { ran++; return nil })
			return ran, err
		})
	}, "-test.run="+t.Name()+"/^b@1=lost-reply$").Failed("b@1=lost-reply")
}
