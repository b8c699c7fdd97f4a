package retry_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

func spent(b *retry.Budget, tokens int) *retry.Budget {
	for range tokens {
		b.Withdraw()
	}
	return b
}

func TestTheRulesAcrossServices(t *testing.T) {
	reset, stop := syscall.ECONNRESET, responding(503, "X-Should-Retry", "false")
	for name, c := range map[string]struct {
		retries int
		policy  retry.Policy
		errs    []error
		counts  string // what each attempt would send
		reason  error
		gaveUp  bool
	}{
		"a first try":                 {0, retry.Policy{}, []error{reset}, "0123", retry.ErrAttempts, true},
		"a negative count":            {-5, retry.Policy{}, []error{reset, nil}, "01", nil, false},
		"serving a retry":             {2, retry.Policy{}, []error{reset}, "2", retry.ErrCallerRetrying, false},
		"a healthy dependency":        {2, retry.Policy{Budget: spent(retry.NewAdaptiveBudget(100), 9)}, []error{reset}, "234", retry.ErrCallerRetrying, false},
		"a full budget":               {1, retry.Policy{Budget: retry.NewBudget(0.1, 100)}, []error{reset}, "1234", retry.ErrAttempts, true},
		"refused by the budget":       {0, retry.Policy{Budget: emptyBudget()}, []error{reset}, "0", retry.ErrBudget, true},
		"no time for any retry":       {0, retry.Policy{MaxElapsed: 1}, []error{reset}, "0", retry.ErrElapsed, false},
		"retries off":                 {0, retry.Policy{MaxAttempts: 1}, []error{reset}, "0", nil, false},
		"an answer after a retry":     {0, retry.Policy{RetryIf: retry.IsRetryable}, []error{reset, statusError{404}}, "01", nil, false},
		"polling":                     {2, retry.Policy{}, []error{errFlaky}, "2222", retry.ErrAttempts, false},
		"polling, after a blip":       {0, retry.Policy{}, []error{reset, errFlaky}, "0111", retry.ErrAttempts, false},
		"progress":                    {2, retry.Policy{}, []error{retry.Progress(reset), retry.Progress(reset), nil}, "222", nil, false},
		"a ResetAfter restart":        {2, retry.Policy{ResetAfter: ms}, []error{reset, reset, nil}, "222", nil, false},
		"the server says stop":        {0, retry.Policy{}, []error{stop}, "0", retry.ErrServerStop, true},
		"and retries are off":         {1, retry.Policy{MaxAttempts: 1}, []error{stop}, "1", nil, true},
		"in another protocol":         {0, retry.Policy{MaxAttempts: 1}, []error{fmt.Errorf("busy: %w", retry.ErrServerStop)}, "0", retry.ErrServerStop, true},
		"to a policy further in":      {0, retry.Policy{}, []error{fmt.Errorf("x: %w", &retry.Error{Reason: retry.ErrServerStop, Err: reset})}, "0", nil, true},
		"about a request's own fault": {0, retry.Policy{RetryIf: retry.IsRetryable}, []error{responding(400, "X-Should-Retry", "false")}, "0", nil, false},
	} {
		bubble(t, name, func(t *testing.T) {
			ctx, respond := retry.Serving(t.Context(), c.retries)
			s, counts := play(c.errs...), ""
			logs := logTo(&c.policy)
			_, err := retry.Do(ctx, c.policy, func(ctx ctxT) (int, error) {
				counts += fmt.Sprint(retry.RemoteRetries(ctx))
				time.Sleep(ms)
				return s.call(ctx)
			})
			var reason error
			if e, ok := err.(*retry.Error); ok {
				reason = e.Reason
				mentions(t, logs.String(), reason.Error())
			}
			equal(t, "counts", counts, c.counts)
			equal(t, "reason", reason, c.reason)
			equal(t, "gave up", respond(), c.gaveUp)
		})
	}
}

func TestTheRulesEndWithTheResponse(t *testing.T) {
	ctx, respond := retry.Serving(t.Context(), 3)
	equal(t, "gave up", respond(), false)
	equal(t, "count", retry.RemoteRetries(ctx), 0)
	s := play(syscall.ECONNRESET)
	_, _ = retry.Do(context.WithoutCancel(ctx), instant(), s.call)
	equal(t, "calls", s.calls, 4)
	equal(t, "gave up, asked again", respond(), false)
}

func TestServingReplacesTheCount(t *testing.T) {
	huge, _ := retry.Serving(t.Context(), retry.Unlimited)
	p := instant()
	p.Budget = retry.NewBudget(0, 100)
	err := retry.DoVoid(huge, p, func(ctx ctxT) error {
		inner, _ := retry.Serving(ctx, 1)
		equal(t, "outside", retry.RemoteRetries(ctx), retry.Unlimited)
		equal(t, "inside", retry.RemoteRetries(inner), 1)
		return syscall.ECONNRESET
	})
	matches(t, err, retry.ErrAttempts)
}

func TestNoHedgeStartsWhileServingARetry(t *testing.T) {
	for budget, want := range map[*retry.Budget]time.Duration{nil: minute, halfSpent(): minute, retry.NewBudget(0.1, 10): second + ms} {
		synctest.Test(t, func(t *testing.T) {
			ctx, _ := retry.Serving(t.Context(), 1)
			start := time.Now()
			_, _ = retry.Hedge(inTurn(runner{takes: minute}, runner{takes: ms}), retry.Hedging[int]{After: second, Budget: budget})(ctx)
			equal(t, "time", time.Since(start), want)
		})
	}
}

func TestAFanOutToAHealthyDependencyKeepsItsRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 1))
		get := retry.WrapVoid(func(ctxT) error {
			if r.IntN(100) < 3 {
				return statusError{503}
			}
			return nil
		}, recommended())
		ctx, _ := retry.Serving(t.Context(), 1)
		for range 10_000 {
			equal(t, "error", get(ctx), nil)
		}
	})
}

func TestAHedgeKeepsAServersStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, respond := retry.Serving(t.Context(), 0)
		f := inTurn(runner{minute, statusError{503}}, runner{ms, responding(503, "X-Should-Retry", "false")})
		_, err := retry.Hedge(f, retry.Hedging[int]{After: second, MaxAttempts: 3})(ctx)
		equal(t, "retryable", retry.IsRetryable(err), false)
		equal(t, "the caller is told", respond(), true)
	})
}
