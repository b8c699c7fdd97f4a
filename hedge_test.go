package retry_test

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

// A runner is one attempt in a race. It ignores its context.
type runner struct {
	takes time.Duration
	err   error
}

func TestHedgeRaces(t *testing.T) {
	permanent := retry.Permanent(errOther)
	for name, c := range map[string]struct { // hedging after 1s; an attempt's value is its number
		attempts  int
		budget    *retry.Budget
		cancelAt  time.Duration
		runners   []runner
		value     int
		err       error
		took      time.Duration
		discarded []int
	}{
		"a quick success needs no hedge":  {runners: []runner{{takes: ms}}, value: 1, took: ms},
		"a failure starts nothing":        {runners: []runner{{ms, errFlaky}}, value: 1, err: errFlaky, took: ms},
		"the hedge wins":                  {runners: []runner{{takes: minute}, {takes: ms}}, value: 2, took: second + ms, discarded: []int{1}},
		"the first still wins":            {runners: []runner{{takes: 5 * second}, {takes: minute}}, value: 1, took: 5 * second, discarded: []int{2}},
		"a failed hedge ends nothing":     {runners: []runner{{takes: minute}, {ms, errFlaky}}, value: 1, took: minute},
		"a failed loser is not discarded": {runners: []runner{{minute, errFlaky}, {takes: ms}}, value: 2, took: second + ms},
		"the last failure ends it":        {runners: []runner{{minute, errFlaky}, {ms, errOther}}, value: 1, err: errFlaky, took: minute},
		"a permanent failure ends it":     {runners: []runner{{takes: minute}, {ms, permanent}}, value: 2, err: permanent, took: second + ms, discarded: []int{1}},
		"one more each time":              {attempts: 3, runners: []runner{{takes: minute}, {takes: minute}, {takes: ms}}, value: 3, took: 2*second + ms, discarded: []int{1, 2}},
		"one attempt turns it off":        {attempts: 1, runners: []runner{{takes: minute}}, value: 1, took: minute},
		"an empty budget only waits":      {budget: emptyBudget(), runners: []runner{{takes: minute}}, value: 1, took: minute},
		"a cancelled caller leaves":       {cancelAt: 3 * second, runners: []runner{{takes: minute}, {takes: minute}}, err: context.Canceled, took: 3 * second, discarded: []int{1, 2}},
	} {
		// The bubble fails if a goroutine is left behind.
		bubble(t, name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.cancelAt > 0 {
				time.AfterFunc(c.cancelAt, cancel)
			}
			var mu sync.Mutex
			var ctxs []ctxT
			var discarded []int
			start := time.Now()
			v, err := retry.Hedge(func(ctx ctxT) (int, error) {
				mu.Lock()
				ctxs = append(ctxs, ctx)
				n := len(ctxs)
				mu.Unlock()
				time.Sleep(c.runners[n-1].takes)
				if c.budget != nil {
					equal(t, "the running attempt's context", ctx.Err(), nil)
				}
				return n, c.runners[n-1].err
			}, retry.Hedging[int]{After: second, MaxAttempts: c.attempts, Budget: c.budget, Discard: func(n int) {
				mu.Lock()
				defer mu.Unlock()
				discarded = append(discarded, n)
			}})(ctx)
			equal(t, "value", v, c.value)
			equal(t, "error", err, c.err)
			equal(t, "time", time.Since(start), c.took)

			time.Sleep(time.Hour)
			mu.Lock()
			defer mu.Unlock()
			equal(t, "attempts", len(ctxs), len(c.runners))
			equal(t, "discarded", discarded, c.discarded)
			for _, ctx := range ctxs {
				equal(t, "an attempt's context", ctx.Err(), context.Canceled)
			}
		})
	}
}

func TestHedgeLosesNoResultInADeadHeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made, released atomic.Int64
		for i := range 500 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(10+i%2)*ms)
			finish := time.Now().Add(10 * ms)
			_, err := retry.Hedge(func(ctxT) (int, error) {
				time.Sleep(time.Until(finish))
				return int(made.Add(1)), nil
			}, retry.Hedging[int]{After: ms, MaxAttempts: 4, Discard: func(int) { released.Add(1) }})(ctx)
			if cancel(); err == nil {
				released.Add(1)
			}
			synctest.Wait()
		}
		equal(t, "results made", made.Load(), 2000)
		equal(t, "results returned or discarded", released.Load(), 2000)
	})
}

func TestHedgePaysAndEarns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := retry.NewBudget(0.25, 2)
		f := retry.Hedge(func(ctx ctxT) (int, error) { return 0, sleep(ctx, minute) }, retry.Hedging[int]{After: second, Budget: b})
		must(f(t.Context()))
		equal(t, "tokens", b.Available(), 1.25)
	})
}

func TestHedgeCallsNothingOnceCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		s := play(nil)
		_, err := retry.Hedge(s.call, retry.Hedging[int]{After: second})(ctx)
		synctest.Wait()
		equal(t, "error", err, context.Canceled)
		equal(t, "calls", s.calls, 0)
	})
}

func TestHedgedPanics(t *testing.T) {
	var p retry.Policy
	logs := logTo(&p)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(p.Logger)
	h := retry.Hedging[int]{After: second}

	bubble(t, "are raised in the caller", func(t *testing.T) {
		f := retry.Hedge(func(ctxT) (int, error) { panic("boom") }, h)
		equal(t, "panic", panicOf(func() { _, _ = f(t.Context()) }), "boom")
	})
	bubble(t, "are logged when the caller has gone", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), ms)
		defer cancel()
		_, err := retry.Hedge(func(ctxT) (int, error) { time.Sleep(minute); panic("late") }, h)(ctx)
		equal(t, "error", err, context.DeadlineExceeded)
		time.Sleep(time.Hour)
		synctest.Wait()
		mentions(t, logs.String(), "panic=late", "hedge_test.go")
	})
	bubble(t, "Goexit ends the caller too", func(t *testing.T) {
		var wg sync.WaitGroup
		wg.Go(func() {
			_, _ = retry.Hedge(func(ctxT) (int, error) { runtime.Goexit(); return 0, nil }, h)(t.Context())
			t.Error("the call returned")
		})
		wg.Wait()
	})
}

func TestBadHedgingPanics(t *testing.T) {
	mentions(t, panicOf(func() { retry.Hedge(succeed, retry.Hedging[int]{MaxAttempts: -1, Budget: &retry.Budget{}}) }),
		"After is 0s", "MaxAttempts is -1", "NewBudget")
	mentions(t, panicOf(func() { retry.Hedge(nil, retry.Hedging[int]{After: second}) }), "function is nil")
}

func TestHedgingCutsTheTail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 20_000
		var mu sync.Mutex
		r, attempts := rand.New(rand.NewPCG(5, 6)), 0
		backend := func(ctx ctxT) (int, error) {
			mu.Lock()
			attempts++
			takes := 10 * ms
			if r.Float64() < 0.01 {
				takes = second
			}
			mu.Unlock()
			return 0, sleep(ctx, takes)
		}
		p999 := func(f retry.Func[int]) time.Duration {
			attempts = 0
			took := make([]time.Duration, calls)
			for i := range took {
				start := time.Now()
				must(f(t.Context()))
				took[i] = time.Since(start)
			}
			synctest.Wait()
			slices.Sort(took)
			return took[calls*999/1000]
		}
		plain, hedged := p999(backend), p999(retry.Hedge(backend, retry.Hedging[int]{After: 20 * ms}))
		extra := float64(attempts-calls) / calls
		t.Logf("p99.9 falls from %v to %v for %.2f%% more attempts", plain, hedged, 100*extra)
		if plain != second || hedged >= 50*ms || extra >= 0.02 {
			t.Error("want it to fall from 1s to under 50ms, for under 2% more attempts")
		}
	})
}

// inTurn returns a function whose attempts are the runners.
func inTurn(runners ...runner) retry.Func[int] {
	var started atomic.Int64
	return func(ctx ctxT) (int, error) {
		r := runners[started.Add(1)-1]
		return 0, cmp.Or(sleep(ctx, r.takes), r.err)
	}
}

func TestTheLongestHintSurvivesAHedge(t *testing.T) {
	for name, later := range map[string]runner{
		"a failure without a hint": {5 * second, errOther},
		"a shorter hint":           {5 * second, retry.After(errOther, second)},
		"a timeout":                {takes: time.Hour},
	} {
		bubble(t, name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), minute)
			defer cancel()
			f := inTurn(runner{2 * second, retry.After(errFlaky, 30*second)}, later)
			_, err := retry.Hedge(f, retry.Hedging[int]{After: second})(ctx)
			matches(t, err, cmp.Or(later.err, context.DeadlineExceeded))
			wait, _ := retry.Policy{Jitter: retry.NoJitter}.Next(retry.Failure{Err: err, Attempt: 1})
			equal(t, "the next wait", wait, 30*second)
		})
	}
}

func TestHedgesAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p retry.Policy
		logs, events := logTo(&p), record(&p)
		h := retry.Hedging[int]{After: second, Name: "read", Logger: p.Logger, Observer: p.Observer}
		_, _ = retry.Hedge(inTurn(runner{takes: minute}, runner{takes: ms}), h)(t.Context())
		h.Name, h.Logger = "", nil
		_, _ = retry.Hedge(fail, h)(t.Context())
		equal(t, "log", logs.String(), "level=INFO msg=hedging name=read attempt=1 after=1s\n")
		equal(t, "error type", (*events)[0].ErrorType(), "slow_attempt")
		equal(t, "events", *events, []retry.Event{
			{Kind: retry.EventRetry, Name: "read", Attempt: 1, Err: (*events)[0].Err, Elapsed: second, MaxAttempts: 2},
			{Kind: retry.EventSuccess, Name: "read", Attempt: 2, Elapsed: second + ms, MaxAttempts: 2},
			{Kind: retry.EventFailure, Name: "retry_test.fail", Attempt: 1, Err: errFlaky, MaxAttempts: 2, Reason: "unknown"},
		})
	})
}
