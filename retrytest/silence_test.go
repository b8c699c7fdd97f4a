package retrytest_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/subtest"
	"github.com/robustretry/retry/retryhttp"
	"github.com/robustretry/retry/retrytest"
)

// This file holds scenarios whose bug no run can show. Explore must fail, or say what it left out.

// charging explores a charge with no key, which first calls before.
func charging(p retry.Policy, before func(context.Context) error, opts ...retrytest.Option) func(*testing.T) {
	return func(t *testing.T) {
		retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (charges int, err error) {
			err = retry.DoVoid(ctx, p, func(ctx context.Context) error {
				if err := before(ctx); err != nil {
					return err
				}
				charges++
				return nil
			})
			return charges, err
		}, opts...)
	}
}

func picky(errs ...error) retry.Policy {
	return retry.Policy{Name: "charge", RetryIf: retry.Is(errs...)}
}

var errBusy, errTimeout = errors.New("busy"), errors.New("timeout")

func TestExploreSaysWhatItLeftOut(t *testing.T) {
	type hidden struct{ N int }
	for name, c := range map[string]struct {
		body func(*testing.T)
		says []string
	}{
		"a function around a point": {charging(policy("charge"), calls(1)), []string{"not explored: charge contains a point", "Remote"}},
		"only refusals are retried": {charging(picky(syscall.ECONNREFUSED), nothing), []string{"no lost reply was retried at charge", "retry_if"}},
		"a lost reply that is named and not retried": {
			charging(picky(errBusy), nothing, retrytest.WithError(retrytest.Refused, errBusy), retrytest.WithError(retrytest.LostReply, errTimeout)),
			[]string{"no lost reply was retried at charge"}},
		"an empty state":   {leaving(func() struct{} { return struct{}{} }), []string{"nothing to compare"}},
		"an ignored state": {leaving(func() *hidden { return new(hidden) }, retrytest.Compare(cmpopts.IgnoreFields(hidden{}, "N"))), []string{"nothing to compare"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := subtest.Run(t, c.body)
			result.Says(c.says...)
			equal(t, "it failed", strings.Contains(result.Output, "FAIL"), false)
		})
	}
}

func TestExploreIsQuietIfItLeftNothingOut(t *testing.T) {
	output := subtest.Run(t, leaving(func() map[string]int { return map[string]int{} })).Output
	equal(t, "a remark in "+output, strings.Contains(output, "retrytest:"), false)
}

func TestAClassifierThatNeedsWithErrorNeedsItForLostRepliesToo(t *testing.T) {
	refused := retrytest.WithError(retrytest.Refused, errBusy)
	t.Run("without", func(t *testing.T) {
		subtest.Run(t, charging(picky(errBusy, errTimeout), nothing, refused)).Failed().
			Says("no lost reply was retried at charge", "WithError(retrytest.LostReply")
	})
	t.Run("with", func(t *testing.T) {
		subtest.Run(t, charging(picky(errBusy, errTimeout), nothing, refused, retrytest.WithError(retrytest.LostReply, errTimeout))).
			Failed("charge@1=lost-reply")
	})
}

func TestReplayingARunThatDoesNotExistFails(t *testing.T) {
	body := func(t *testing.T) {
		runsOf(t, calls(1))
		runsOf(t, func(ctx context.Context) error { return call(ctx, "b") })
	}
	for _, pattern := range []string{t.Name() + "/c@1=refused", "^" + t.Name() + "$/^a@2=lost-reply$"} {
		subtest.Run(t, body, "-test.run="+pattern).Failed().Says("no run of this test", "a@1=lost-reply", "b@1=down")
	}
	// The last two may be meant for another test, and for a subtest of this one.
	for _, pattern := range []string{t.Name() + "/a@1=down", t.Name() + "/b@1=down", "TestReplayingARunThat/c@1=down", t.Name() + "/sub/c@1=down"} {
		equal(t, "it failed under "+pattern, strings.Contains(subtest.Run(t, body, "-test.run="+pattern).Output, "FAIL"), false)
	}
}

func TestALeakDeepInsideTheStateIsFound(t *testing.T) {
	rows, list, number := map[string]int{}, []int{0}, new(0)
	for name, c := range map[string]struct {
		set   func(int)
		state func() any
	}{
		"a map in a map":       {func(n int) { rows["a"] = n }, func() any { return map[string]any{"rows": rows} }},
		"a slice in a slice":   {func(n int) { list[0] = n }, func() any { return [][]int{list} }},
		"a pointer in a slice": {func(n int) { *number = n }, func() any { return []any{number} }},
	} {
		t.Run(name, func(t *testing.T) {
			subtest.Run(t, func(t *testing.T) {
				retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (any, error) {
					ran := 0
					err := retry.DoVoid(ctx, policy("a"), func(context.Context) error { ran++; c.set(ran); return nil })
					return c.state(), err
				})
			}).Failed().Says("state leaks between runs", "a@1=lost-reply", "return a copy")
		})
	}
}

func TestAPostWithNoKeyNeedsNoErrorForALostReply(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	runsOf(t, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
		resp, err := retryhttp.NewClient(picky(errBusy)).Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}, retrytest.WithError(retrytest.Refused, errBusy))
}

func TestRemoteShowsABugInAFunctionThatContainsAPoint(t *testing.T) {
	subtest.Run(t, func(t *testing.T) {
		retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (charges int, err error) {
			err = retry.DoVoid(ctx, policy("pay"), func(ctx context.Context) error {
				if err := call(ctx, "token"); err != nil {
					return err
				}
				return retrytest.Remote(ctx, "charge", func() error { charges++; return nil })
			})
			return charges, err
		})
	}).Failed("charge@1=lost-reply")
}
