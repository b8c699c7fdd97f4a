package retrysql

import (
	"context"

	"github.com/robustretry/retry/internal/hook"
)

// This file puts the faults of package retrytest into BEGIN and COMMIT.

// beginWith is begin with a fault. A server rolls back what a lost connection had begun.
func beginWith[X Tx](ctx context.Context, fault *hook.Fault, send func(context.Context) (X, error)) (none X, _ error) {
	return none, fault.InjectNow(ctx, func(ctx context.Context) {
		if tx, err := send(ctx); err == nil {
			_ = rollBack(ctx, tx)
		}
	})
}

// commitOrFault commits tx, unless a test has a fault for it. A COMMIT that is never sent
// is rolled back as after any other failure.
func commitOrFault[X Tx](ctx context.Context, tx X) error {
	if fault := hook.Visit(ctx, hook.Commit, ""); fault != nil {
		return fault.InjectNow(ctx, func(ctx context.Context) { _ = tx.Commit(ctx) })
	}
	return tx.Commit(ctx)
}
