package retry_test

import (
	"context"
	"strings"
	"testing"

	"github.com/robustretry/retry"
)

func TestWrapFuncKeepsANamedVariadicSignature(t *testing.T) {
	type joiner func(ctx context.Context, sep string, parts ...string) (string, int, error)
	join := retry.WrapFunc(joiner(func(ctx context.Context, sep string, parts ...string) (string, int, error) {
		if retry.Retries(ctx) < 2 {
			return "", 0, errFlaky
		}
		return strings.Join(parts, sep), len(parts), nil
	}), instant())

	for _, parts := range [][]string{nil, {"a", "b"}} {
		text, n, err := join(t.Context(), "-", parts...)
		equal(t, "error", err, nil)
		equal(t, "text", text, strings.Join(parts, "-"))
		equal(t, "count", n, len(parts))
	}
}

func TestWrapFuncRefusesOtherSignatures(t *testing.T) {
	for _, c := range []struct {
		f    any
		want string
	}{
		{42, "int: it is not a function"},
		{nil, "not a function"},
		{func() error { return nil }, "first parameter"},
		{func(int, ctxT) error { return nil }, "first parameter"},
		{func(...ctxT) error { return nil }, "first parameter"},
		{func(ctxT) {}, "last result"},
		{func(ctxT) *retry.Error { return nil }, "last result"},
	} {
		mentions(t, panicOf(func() { retry.WrapFunc(c.f, retry.Policy{}) }), c.want)
	}
}
