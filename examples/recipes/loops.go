package recipes

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/robustretry/retry"
)

var errPending = errors.New("job is still running")

func await(ctx context.Context, isDone func(context.Context) (bool, error)) error {
	policy := retry.Policy{
		Name:        "export",
		RetryIf:     retry.Or(retry.IsRetryable, retry.Is(errPending)),
		MaxAttempts: retry.Unlimited,
		MaxElapsed:  10 * time.Minute,
		Logger:      slog.New(slog.DiscardHandler),
	}
	return retry.DoVoid(ctx, policy, func(ctx context.Context) error {
		done, err := isDone(ctx)
		if err == nil && !done {
			return errPending
		}
		return err
	})
}

var errStale = errors.New("the replica is behind")

func readAtLeast(ctx context.Context, version int, read func(context.Context) (int, error)) (int, error) {
	policy := retry.Policy{Name: "read", RetryIf: retry.Or(retry.IsRetryable, retry.Is(errStale)), BaseDelay: 50 * time.Millisecond}
	return retry.Do(ctx, policy, func(ctx context.Context) (int, error) {
		got, err := read(ctx)
		if err == nil && got < version {
			err = errStale
		}
		return got, err
	})
}
