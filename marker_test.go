package retry_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/robustretry/retry"
)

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
