package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

func TestErrorIsOneLine(t *testing.T) {
	e := &retry.Error{Name: "db.Get", Attempts: 4, Reason: retry.ErrAttempts, Err: errors.Join(errFlaky, errOther)}
	equal(t, "text", e.Error(), "db.Get: gave up after 4 attempts (no attempts left): flaky; other")
	e = &retry.Error{Attempts: 1, Reason: context.Canceled, Err: errFlaky}
	equal(t, "text", e.Error(), "retry: gave up after 1 attempt (context canceled): flaky")
}

func TestAsSeesTheFailureAndThenTheReason(t *testing.T) {
	e := &retry.Error{Reason: fmt.Errorf("%w", throttled(1)), Err: errFlaky}
	got, _ := errors.AsType[throttled](e)
	equal(t, "from the reason", got, 1)
	e.Err = throttled(2)
	got, _ = errors.AsType[throttled](e)
	equal(t, "from the failure", got, 2)
	equal(t, "Unwrap", errors.Unwrap(e), e.Err)
}

func TestErrorTimeout(t *testing.T) {
	for e, want := range map[*retry.Error]bool{
		{Reason: retry.ErrAttempts, Err: errFlaky}:                                    false,
		{Reason: context.Canceled, Err: errFlaky}:                                     false,
		{Reason: retry.ErrDeadline, Err: errFlaky}:                                    true,
		{Reason: context.DeadlineExceeded, Err: errFlaky}:                             true,
		{Reason: retry.ErrAttempts, Err: fmt.Errorf("x: %w", os.ErrDeadlineExceeded)}: true,
	} {
		equal(t, e.Error(), e.Timeout(), want)
	}
}

func TestOddErrorsCauseNoPanic(t *testing.T) {
	var nilPointer *fs.PathError // each of its methods would panic
	for _, odd := range []error{sliceError{"a"}, nilPointer, fmt.Errorf("x: %w", nilPointer), retry.After(nilPointer, 1)} {
		p := instant()
		logs := logTo(&p)
		p.RetryIf = retry.Not(retry.Or(retry.IsTransient, retry.IsExhausted, retry.Is(errOther, sliceError{"a"}), retry.As[*fs.PathError]()))
		_, err := retry.Do(t.Context(), p, play(odd).call)
		mentions(t, err.Error(), "4 attempts")
		mentions(t, logs.String(), "giving up")
		equal(t, "Timeout", gaveUp(t, err).Timeout(), false)
	}
}

func TestMarkersAreTransparent(t *testing.T) {
	for _, mark := range []func(error) error{retry.Permanent, func(err error) error { return retry.After(err, second) }} {
		equal(t, "marked nil", mark(nil), nil)
		equal(t, "text", mark(errFlaky).Error(), "flaky")
		equal(t, "Unwrap", errors.Unwrap(mark(errFlaky)), errFlaky)
		equal(t, "a timeout", os.IsTimeout(mark(context.DeadlineExceeded)), true)
		equal(t, "no timeout", os.IsTimeout(mark(errFlaky)), false)
	}
}

func TestPermanentSurvivesEveryLayer(t *testing.T) {
	p := instant()
	p.RetryIf = func(error) bool { return true }
	permanent := retry.Permanent(errFlaky)
	for _, failure := range []error{
		permanent,
		fmt.Errorf("outer: %w", permanent),
		errors.Join(retry.After(errOther, second), permanent),
	} {
		s := play(failure)
		_, err := retry.Wrap(retry.Wrap(retry.Wrap(s.call, p), p), p)(t.Context())
		equal(t, "error", err, failure)
		equal(t, "calls", s.calls, 1)
	}
}

// counted counts how often it is asked whether it is a timeout.
type counted struct{ asked *int }

func (counted) Error() string   { return "counted" }
func (e counted) Timeout() bool { *e.asked++; return false }

func TestDeepErrorsAreWalkedOnce(t *testing.T) {
	for name, wrap := range map[string]func(error) error{
		"After":           func(err error) error { return retry.After(err, second) },
		"*Error":          func(err error) error { return &retry.Error{Reason: context.Canceled, Err: err} },
		"url.Error, ours": func(err error) error { return &url.Error{Err: retry.After(err, second)} },
	} {
		asked := 0
		var err, timeout error = counted{&asked}, os.ErrDeadlineExceeded
		for range 24 {
			err, timeout = wrap(err), wrap(timeout)
		}
		equal(t, name+": transient", retry.IsTransient(err), false)
		equal(t, name+": asked at most once for each foreign wrapper", asked <= 1+24*strings.Count(name, "url"), true)
		equal(t, name+": a timeout", os.IsTimeout(timeout) && retry.IsTransient(timeout), true)
	}
}

// These errors have no bottom.
type (
	selfish struct{}
	forking struct{}
	endless []int
)

func (selfish) Error() string     { return "selfish" }
func (e selfish) Unwrap() error   { return e }
func (forking) Error() string     { return "forking" }
func (e forking) Unwrap() []error { return []error{e, e} }
func (endless) Error() string     { return "endless" }
func (e endless) Unwrap() error   { return e }

func TestAnErrorWithNoBottomIsAnOrdinaryFailure(t *testing.T) {
	for _, odd := range []error{selfish{}, forking{}, endless{}} {
		p := instant()
		logTo(&p)
		p.RetryIf = retry.Not(retry.Or(retry.IsTransient, retry.Is(errOther), retry.As[throttled]()))
		_, err := retry.Do(t.Context(), p, play(odd).call)
		equal(t, "attempts", gaveUp(t, err).Attempts, 4)
		equal(t, "a mark beside it", retry.IsPermanent(errors.Join(odd, retry.Permanent(errFlaky))), true)

		ctx, cancel := context.WithDeadlineCause(t.Context(), time.Time{}, odd)
		defer cancel()
		equal(t, "as a cause", retry.Is(errOther)(&retry.Error{Reason: context.Cause(ctx)}), false)
	}
}

func TestIsPermanent(t *testing.T) {
	deep := retry.Permanent(errFlaky)
	for range 900 {
		deep = &url.Error{Err: deep}
	}
	siblings := make([]error, 20_000)
	for i := range siblings {
		siblings[i] = fmt.Errorf("item %d: %w", i, errFlaky)
	}
	for i, err := range []error{deep, errors.Join(append(siblings, deep)...), nil, errFlaky, errors.Join(siblings...)} {
		equal(t, fmt.Sprint("case ", i), retry.IsPermanent(err), i < 2)
	}
}
