package retry_test

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/robustretry/retry"
)

func TestClassifiers(t *testing.T) {
	errs := []error{fmt.Errorf("x: %w", errFlaky), errOther, fmt.Errorf("x: %w", throttled(1)), throttled(2)}
	flaky, anyThrottle := retry.Is(errFlaky), retry.As[throttled]()
	long := retry.AsFunc(func(e throttled) bool { return e > 1 })
	for name, c := range map[string]struct {
		classify retry.Classifier
		want     string // for each of errs
	}{
		"Is":        {retry.Is(errFlaky, errOther), "yy--"},
		"As":        {anyThrottle, "--yy"},
		"AsFunc":    {long, "---y"},
		"Or":        {retry.Or(flaky, long), "y--y"},
		"And":       {retry.And(anyThrottle, retry.Not(long)), "--y-"},
		"empty Is":  {retry.Is(), "----"},
		"empty Or":  {retry.Or(), "----"},
		"empty And": {retry.And(), "yyyy"},
	} {
		got := ""
		for _, err := range errs {
			got += map[bool]string{true: "y", false: "-"}[c.classify(err)]
		}
		equal(t, name, got, c.want)
	}
}

func TestClassifiersAskIsAndAsMethods(t *testing.T) {
	err := &retry.Error{Reason: errors.Join(retry.ErrBudget, throttled(3)), Err: errFlaky}
	equal(t, "Is", retry.Is(retry.ErrBudget)(err), true)
	equal(t, "AsFunc", retry.AsFunc(func(e throttled) bool { return e == 3 })(err), true)
}

func TestNilClassifiersPanicAtOnce(t *testing.T) {
	mentions(t, panicOf(func() { retry.Or(retry.IsTransient, nil) }), "Or: classifier 2 is nil")
	mentions(t, panicOf(func() { retry.And(nil) }), "And: classifier 1 is nil")
	mentions(t, panicOf(func() { retry.Not(nil) }), "Not")
	mentions(t, panicOf(func() { retry.AsFunc[throttled](nil) }), "AsFunc")
}

func TestIsExhausted(t *testing.T) {
	because := func(reason, err error) error { return &retry.Error{Reason: reason, Err: err} }
	spent := because(retry.ErrAttempts, errFlaky)
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"nil":                    {nil, false},
		"a plain error":          {errFlaky, false},
		"attempts":               {fmt.Errorf("x: %w", spent), true},
		"attempts that time out": {because(retry.ErrAttempts, context.DeadlineExceeded), true},
		"budget":                 {because(retry.ErrBudget, errFlaky), true},
		"elapsed":                {because(retry.ErrElapsed, errFlaky), true},
		"hint":                   {because(retry.ErrRetryAfter, errFlaky), true},
		"cancelled":              {because(context.Canceled, errFlaky), false},
		"deadline":               {because(retry.ErrDeadline, errFlaky), false},
		"below a cancelled call": {because(context.Canceled, spent), true},
		"only a sibling's cause": {because(errors.Join(context.Canceled, spent), errFlaky), false},
	} {
		equal(t, name, retry.IsExhausted(c.err), c.want)
	}
}

func TestNestedRetriesDoNotMultiply(t *testing.T) {
	for _, c := range []retry.Classifier{retry.IsTransient, retry.And(retry.Is(syscall.ECONNRESET), retry.Not(retry.IsExhausted))} {
		p := instant()
		p.RetryIf = c
		s := play(syscall.ECONNRESET)
		_, _ = retry.Wrap(retry.Wrap(retry.Wrap(s.call, p), p), p)(t.Context())
		equal(t, "calls", s.calls, 4)
	}
}
