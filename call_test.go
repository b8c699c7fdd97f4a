package retry_test

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

// attempting returns a call under p whose attempt number n is under way.
func attempting(t *testing.T, p *retry.Policy, n int) (*retry.Call, ctxT) {
	call := must(retry.Begin(t.Context(), p))
	for range n - 1 {
		must(call.Attempt())
		equal(t, "again", must(call.Done(errReset)), true)
	}
	return &call, must(call.Attempt())
}

func TestBeginRefusesWhatCannotStart(t *testing.T) {
	done, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := retry.Begin(done, new(retry.Policy))
	equal(t, "a context that is done", err, context.Canceled)
	_, err = retry.Begin(t.Context(), &retry.Policy{MaxAttempts: -1})
	mentions(t, err.Error(), "MaxAttempts")
	call, err := retry.Begin(t.Context(), nil)
	mentions(t, err.Error(), "nil")
	_, err = call.Attempt()
	mentions(t, err.Error(), "has ended")
}

func TestACallOutOfTurnIsAnErrorAndLosesNothing(t *testing.T) {
	p := instant()
	events := record(&p)
	call, _ := attempting(t, &p, 1)
	_, err := call.Attempt()
	mentions(t, err.Error(), "Attempt")
	must(call.Done(nil))
	again, err := call.Done(errFlaky)
	matches(t, err, errFlaky)
	equal(t, "again", again, false)
	equal(t, "events", len(*events), 1)
}

func TestAnAdaptersFirstTryAllocatesNothing(t *testing.T) {
	ctx, p := t.Context(), retry.Recommended()
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		call, _ := retry.Begin(ctx, &p)
		defer call.Release()
		_, _ = call.Attempt()
		call.Keep()()
		_, _ = call.Done(nil)
	}), 0)
}

func TestKeepStopsTheTimerAndRearmStartsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := timed()
		call, ctx := attempting(t, &p, 1)
		deadline, _ := ctx.Deadline()
		equal(t, "the time left", time.Until(deadline), p.AttemptTimeout)
		release := call.Keep()
		must(call.Done(nil))
		equal(t, "kept", sleep(ctx, time.Hour), nil)
		release()
		equal(t, "released", ctx.Err(), context.Canceled)

		call, ctx = attempting(t, &p, 1)
		call.Keep()
		time.Sleep(time.Hour)
		start := time.Now()
		call.Rearm()
		equal(t, "rearmed", sleep(ctx, time.Hour), context.DeadlineExceeded)
		equal(t, "after", time.Since(start), p.AttemptTimeout)
	})
}

func TestRefuse(t *testing.T) {
	for name, c := range map[string]struct {
		err       error
		why       retry.Refusal
		veto, log string
	}{
		"used up":                  {errReset, retry.Refusal{Detail: "why"}, "used_up", `WARN msg="not retrying" name="" reason=used_up detail=why`},
		"and not retried anyway":   {errOther, retry.Refusal{}, "", ""},
		"may be applied":           {errReset, retry.Refusal{MayBeApplied: true, Level: slog.LevelInfo}, "may_be_applied", "INFO"},
		"an outer policy may want": {errOther, retry.Refusal{MayBeApplied: true}, "may_be_applied", ""},
	} {
		p := recommended()
		logs := logTo(&p)
		call, _ := attempting(t, &p, 1)
		err := call.Refuse(c.err, c.why)
		matches(t, err, c.err)
		equal(t, name+": veto", retry.Diagnose(err).Veto, c.veto)
		equal(t, name+": permanent", retry.IsPermanent(err), c.veto != "")
		equal(t, name+": lines", strings.Count(logs.String(), "\n"), min(len(c.log), 1))
		mentions(t, logs.String(), c.log)
		equal(t, name+": tokens", p.Budget.Available(), 100)
	}
}

func TestAnAnswerWithNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := recommended()
		p.Budget = halfSpent()
		events := record(&p)
		call, _ := attempting(t, &p, 2)
		call.Answer(statusError{401})
		last := (*events)[1]
		equal(t, "event", []string{last.Kind.String(), last.Reason, last.ErrorType()}, []string{"success", "answer", "401"})
		equal(t, "tokens", p.Budget.Available(), 50.1)
	})
}

func TestAProvisionalSuccessEarnsOnlyOnceItHolds(t *testing.T) {
	for failure, tokens := range map[error]float64{nil: 53.1, errReset: 49} {
		synctest.Test(t, func(t *testing.T) {
			p := recommended()
			p.Budget = halfSpent()
			call, _ := attempting(t, &p, 2)
			err := call.Provisional()(failure)
			equal(t, "tokens", p.Budget.Available(), tokens)
			equal(t, "exhausted", retry.IsExhausted(err), failure != nil)
			call, _ = attempting(t, &p, 1)
			equal(t, "after a first try", call.Provisional()(failure), failure)
		})
	}
}

func TestAnEmptyAdaptiveBudgetRecoversThroughAStandby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		standby := error(syscall.ECONNREFUSED)
		get := retry.WrapVoid(func(ctx ctxT) error {
			if retry.Retries(ctx) == 0 {
				return syscall.ECONNREFUSED
			}
			return standby
		}, recommended())
		for range 40 {
			_ = get(t.Context())
		}
		standby = nil
		failed := 0
		for range 10_000 {
			if get(t.Context()) != nil {
				failed++
			}
		}
		equal(t, "at most 100 more calls fail", failed <= 100, true)
	})
}

func TestALongAttemptSendsNoCount(t *testing.T) {
	bubble(t, "after ResetAfter", func(t *testing.T) {
		var counts []int
		_ = retry.DoVoid(t.Context(), retry.Policy{ResetAfter: minute, Logger: silent}, func(ctx ctxT) error {
			if retry.Retries(ctx) == 0 {
				return errReset
			}
			counts = append(counts, retry.RemoteRetries(ctx))
			time.Sleep(time.Hour)
			counts = append(counts, retry.RemoteRetries(ctx))
			return nil
		})
		equal(t, "counts", counts, []int{1, 0})
	})
	t.Run("after an item", func(t *testing.T) {
		var counts []int
		for count, err := range retry.WrapSeq(func(ctx ctxT, _ int) iter.Seq2[int, error] {
			return func(yield func(int, error) bool) {
				if retry.Retries(ctx) == 0 {
					yield(0, errReset)
				} else if yield(retry.RemoteRetries(ctx), nil) {
					yield(retry.RemoteRetries(ctx), nil)
				}
			}
		}, func(int) int { return 0 }, instant())(t.Context(), 0) {
			counts = append(counts, must(count, err))
		}
		equal(t, "counts", counts, []int{1, 0})
	})
}

func panicsOnSuccess(_ ctxT, e retry.Event) {
	if e.Kind == retry.EventSuccess {
		panic("observer")
	}
}

func TestAnObserversPanicLeavesNothingOpen(t *testing.T) {
	t.Run("a stream's source", func(t *testing.T) {
		p, closed := instant(), false
		p.Observer = panicsOnSuccess
		body := must(retry.WrapReader(func(ctxT, int64) (io.ReadCloser, error) {
			return readCloser{lines().Read, func() { closed = true }}, nil
		}, p)(t.Context(), 0))
		equal(t, "panic", panicOf(func() { _ = body.Close() }), "observer")
		equal(t, "closed", closed, true)
	})
	t.Run("a hedge's winner", func(t *testing.T) {
		discarded := 0
		f := retry.Hedge(succeed, retry.Hedging[int]{After: minute, Observer: panicsOnSuccess, Discard: func(v int) { discarded = v }})
		equal(t, "panic", panicOf(func() { _, _ = f(t.Context()) }), "observer")
		equal(t, "discarded", discarded, 1)
	})
}

func TestAPanicInDiscardIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p retry.Policy
		logs := logTo(&p)
		must(retry.Hedge(func(ctxT) (int, error) { time.Sleep(minute); return 1, nil },
			retry.Hedging[int]{After: second, Logger: p.Logger, Discard: func(int) { panic("boom") }})(t.Context()))
		time.Sleep(minute)
		synctest.Wait()
		mentions(t, logs.String(), "Discard panicked", "boom")
	})
}

func TestHedge1SharesDataButNoStream(t *testing.T) {
	for body, want := range map[io.Reader]int{nil: 2, lines(): 1} {
		synctest.Test(t, func(t *testing.T) {
			attempts := make(chan string, 2)
			must(retry.Hedge1(func(ctx ctxT, in *input) (int, error) {
				attempts <- in.Key
				return 0, sleep(ctx, minute)
			}, retry.Hedging[int]{After: second})(t.Context(), &input{Key: "k", Body: body}))
			equal(t, "attempts", len(attempts), want)
			equal(t, "the argument", <-attempts, "k")
		})
	}
}

func TestJobsAndHandlersComposeAsLayers(t *testing.T) {
	type (
		job     func(ctxT) error
		consume func(ctxT, string) error
	)
	equal(t, "a job", retry.Chain(retry.MiddlewareVoid[job](instant()))(failsOnce)(t.Context()), nil)
	handle := retry.Chain(retry.MiddlewareVoid1[consume](instant()))(func(ctx ctxT, _ string) error { return failsOnce(ctx) })
	equal(t, "a handler", handle(t.Context(), "message"), nil)
	mentions(t, panicOf(func() { retry.MiddlewareVoid[job](retry.Policy{MaxDelay: -1}) }), "MaxDelay")
}
