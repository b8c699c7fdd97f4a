package retrytest_test

import (
	"context"
	"errors"
	"log/slog"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/subtest"
	"github.com/robustretry/retry/retrytest"
)

func hourly(name string) retry.Policy {
	return retry.Policy{Name: name, BaseDelay: time.Hour, MaxDelay: 10 * time.Hour, Jitter: retry.NoJitter, Logger: slog.New(slog.DiscardHandler)}
}

func TestAScriptFailsTheGivenAttemptsOfEachCall(t *testing.T) {
	test := func(t *testing.T) {
		ctx, script := retrytest.New(t)
		script.Fail("Get", syscall.ECONNRESET, 1, 2)
		ran := 0
		get := retry.WrapVoid(func(context.Context) error { ran++; return nil }, hourly("store.GetUser"))
		equal(t, "error", errors.Join(get(ctx), get(ctx), call(ctx, "store.Put")), nil)
		equal(t, "ran, and attempts by name", []int{ran, script.Attempts("Get"), script.Attempts("store"), script.Attempts("none")}, []int{2, 6, 7, 0})
		equal(t, "waits", script.Waits(), []time.Duration{time.Hour, 2 * time.Hour, time.Hour, 2 * time.Hour})
	}
	t.Run("outside a bubble", test)
	synctest.Test(t, test)
}

func TestAScriptKeepsEveryLimit(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*retry.Policy)
		reason   error
		attempts int
	}{
		"budget":    {func(p *retry.Policy) { p.Budget = retry.NewBudget(0, 1) }, retry.ErrBudget, 2},
		"elapsed":   {func(p *retry.Policy) { p.MaxElapsed = 4 * time.Hour }, retry.ErrElapsed, 3},
		"deadline":  {func(p *retry.Policy) { p.MaxAttempts, p.Multiplier = 100, 1 }, retry.ErrDeadline, 10},
		"unlimited": {func(p *retry.Policy) { p.MaxAttempts, p.BaseDelay, p.Multiplier = retry.Unlimited, time.Second, 1 }, retry.ErrAttempts, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, script := retrytest.New(t)
			ctx, cancel := context.WithTimeout(ctx, 10*time.Hour)
			defer cancel()
			script.Fail("a", syscall.ECONNRESET)
			p := hourly("a")
			c.change(&p)
			if err := retry.DoVoid(ctx, p, nothing); !errors.Is(err, c.reason) || script.Attempts("a") != c.attempts {
				t.Errorf("got %v, want %v after %d attempts", err, c.reason, c.attempts)
			}
		})
	}
}

func TestInnerWaitsCountForTheOuterPolicy(t *testing.T) {
	ctx, script := retrytest.New(t)
	script.Fail("inner", syscall.ECONNRESET)
	outer := hourly("outer")
	outer.MaxElapsed = 7 * time.Hour
	err := retry.DoVoid(ctx, outer, retry.WrapVoid(nothing, hourly("inner")))
	equal(t, "ErrElapsed after one attempt", errors.Is(err, retry.ErrElapsed) && script.Attempts("outer") == 1, true)
}

func TestAScriptReachesRemote(t *testing.T) {
	ctx, script := retrytest.New(t)
	script.Fail("send", syscall.ECONNRESET, 1)
	var mailer Mailer
	equal(t, "outside a call", errors.Is(mailer.Send(ctx, "a"), syscall.ECONNRESET), true)
	equal(t, "inside one", retry.WrapVoid1(mailer.Send, hourly("mail"))(ctx, "b"), nil)
	equal(t, "outside the test", mailer.Send(context.Background(), "c"), nil)
	equal(t, "sent", mailer.Sent, []string{"b", "c"})
	equal(t, "attempts", script.Attempts("send"), 3)
}

func TestAFailThatNeverFiresFailsTheTest(t *testing.T) {
	subtest.Run(t, func(t *testing.T) {
		ctx, script := retrytest.New(t)
		script.Fail("chrage", syscall.ECONNRESET)
		_ = call(ctx, "charge")
	}).Says(`Fail("chrage") never fired`, `["charge"]`)
}

func TestAnAdapterThatKnowsNothingOfFaultsStillWorks(t *testing.T) {
	ctx, script := retrytest.New(t)
	p := hourly("own")
	call, err := retry.Begin(ctx, &p)
	for again := err == nil; again; {
		_, _ = call.Attempt()
		again, err = call.Done(syscall.ECONNRESET)
	}
	equal(t, "ErrAttempts after four", errors.Is(err, retry.ErrAttempts) && script.Attempts("own") == 4, true)
}
