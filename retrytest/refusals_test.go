package retrytest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/subtest"
	"github.com/robustretry/retry/retrytest"
)

// leaving explores one call, after which the state is what state returns.
func leaving[S any](state func() S, opts ...retrytest.Option) func(*testing.T) {
	return func(t *testing.T) {
		retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (S, error) { return state(), call(ctx, "a") }, opts...)
	}
}

func exploring(code func(context.Context) error, opts ...retrytest.Option) func(*testing.T) {
	return func(t *testing.T) { runsOf(t, code, opts...) }
}

func TestExploreNeverPassesHavingShownNothing(t *testing.T) {
	type holder struct{ rows map[string]int }
	rows, number, runs := map[string]int{}, new(7), 0
	for name, c := range map[string]struct {
		body func(*testing.T)
		says []string
	}{
		"another context": {exploring(func(context.Context) error { return call(context.Background(), "a") }), []string{"no retried call", "Pass that context"}},
		"a classifier that knows no fault": {exploring(func(ctx context.Context) error {
			return errors.Join(call(ctx, "a"), retry.DoVoid(ctx, retry.Policy{Name: "picky", RetryIf: retry.Is(errors.ErrUnsupported)}, nothing))
		}), []string{"no fault was retried at picky", `policy "picky"`, "retry_if", "WithError", "Skip(`^picky@`)"}},
		"states that differ":  {leaving(func() int { runs++; return runs }), []string{"not deterministic", "different states", "Compare"}},
		"visits that differ":  {exploring(func(ctx context.Context) error { runs++; return calls(runs)(ctx) }), []string{"not deterministic", "different calls"}},
		"a fault not reached": {exploring(func(ctx context.Context) error { runs++; return calls(1 - min(runs/4, 1))(ctx) }), []string{"not deterministic", "never came to its fault"}},
		"too many runs":       {exploring(calls(2), retrytest.MaxRuns(7)), []string{"needs 8 runs, and MaxRuns is 7", "Raise"}},
		"too many pairs":      {exploring(calls(1), retrytest.MaxRuns(3), retrytest.Pairs()), []string{"needs 9 runs, and MaxRuns is 3"}},
		"nothing to reorder":  {exploring(calls(1), retrytest.Reorder()), []string{"Reorder would show nothing", "use Remote"}},
		"all skipped":         {exploring(calls(1), retrytest.Skip("a")), []string{"Skip leaves no run"}},
		"an error":            {exploring(func(context.Context) error { return errors.New("boom") }), []string{"an error with no fault", "boom", "part of the state"}},
		"one map":             {leaving(func() map[string]int { return rows }), []string{"state leaks", "very same map[string]int", "return a copy"}},
		"one map in a field":  {leaving(func() *holder { return &holder{rows} }), []string{"state leaks", "in the field rows"}},
		"one pointer":         {leaving(func() *int { return number }), []string{"state leaks", "very same *int"}},
		"a parallel scenario": {func(t *testing.T) {
			retrytest.Explore(t, func(t *testing.T, ctx context.Context) (int, error) { t.Parallel(); return 0, call(ctx, "a") })
		}, []string{"called t.Parallel", "before Explore"}},
		"a bubble around it": {func(t *testing.T) { synctest.Test(t, exploring(calls(1))) }, []string{"call synctest.Test inside the scenario"}},
	} {
		t.Run(name, func(t *testing.T) { subtest.Run(t, c.body).Failed().Says(c.says...) })
	}
}

func TestAScenarioThatFailsWithNoFaultIsNotExplored(t *testing.T) {
	subtest.Run(t, exploring(func(context.Context) error { panic("boom") })).Failed("no-fault-1").Says("fails with no fault", "boom")
}

func TestALeakThatOnlyAFaultCausesIsNamed(t *testing.T) {
	spoiled := false
	subtest.Run(t, func(t *testing.T) {
		retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (bool, error) {
			err := retry.DoVoid(ctx, policy("a"), func(ctx context.Context) error { spoiled = spoiled || retry.Retries(ctx) > 0; return nil })
			return spoiled, err
		})
	}).Failed("a@1=refused", "a@1=lost-reply").Says("state leaks between runs: after the faults")
}

func TestWhatStatesMayShare(t *testing.T) {
	type state struct {
		Orders  [][]string
		At      time.Time
		Err     error
		Ignored map[string]int
	}
	order, at, ignored := []string{"tea"}, time.Now(), map[string]int{"a": 1}
	leaving(func() state { return state{[][]string{order}, at, errors.ErrUnsupported, ignored} },
		retrytest.Compare(cmpopts.IgnoreFields(state{}, "Ignored")))(t)
}

func TestAnOptionPanicsOnMisuse(t *testing.T) {
	for want, misuse := range map[string]func(){
		"retrytest: MaxRuns(0): want 1 or more":                                                    func() { retrytest.MaxRuns(0) },
		"retrytest: Skip: error parsing regexp: missing closing ): `(`":                            func() { retrytest.Skip("(") },
		`retrytest: WithError("refused", <nil>): want Refused, LostReply or Aborted, and an error`: func() { retrytest.WithError(retrytest.Refused, nil) },
	} {
		func() {
			defer func() { equal(t, "panic", fmt.Sprint(recover()), want) }()
			misuse()
		}()
	}
}
