package retrysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/hook"
	"github.com/robustretry/retry/internal/sqlerr"
)

// A transaction is the work of one call, which each attempt does from the start.
type transaction[X Tx, T any] struct {
	begin func(context.Context) (X, error)
	work  func(context.Context, X) (T, error)
}

// run makes attempts until one commits or p says stop. src is nil unless they are InTx's.
func (t transaction[X, T]) run(ctx context.Context, p *retry.Policy, src *source) (v T, _ error) {
	j := newJudge(p, src)
	defer j.free()
	call, err := retry.Begin(ctx, &j.policy)
	if err != nil {
		return v, err
	}
	defer call.Release()
	call.KeepsNothing = true
	for {
		ctx, err := call.Attempt()
		if err != nil {
			return v, err
		}
		var f failure
		v, f = t.attempt(ctx)
		if f.err == nil {
			_, err := call.Done(nil)
			return v, err
		}
		if again, err := j.report(&call, f); !again {
			return v, err
		}
	}
}

// attempt runs the transaction once, and leaves it committed or rolled back.
func (t transaction[X, T]) attempt(ctx context.Context) (v T, f failure) {
	tx, err := begin(ctx, t.begin)
	if err != nil {
		return v, failure{err: err, savepoint: makesSavepoints(t.begin)}
	}
	committed := false
	defer func() { // also if the work panics
		if !committed {
			f.afterRollback(rollBack(ctx, tx))
			f.savepoint = isSavepoint(tx)
		}
	}()

	v, err = t.work(ctx, tx)
	if err != nil {
		return v, failure{err: withContextError(ctx, err)}
	}
	if err := ctx.Err(); err != nil {
		return v, failure{err: err} // the outcome is still certain, and after COMMIT it might not be
	}
	f = commit(ctx, tx)
	committed = f.err == nil
	return v, f
}

// begin sends BEGIN.
func begin[X Tx](ctx context.Context, send func(context.Context) (X, error)) (X, error) {
	if fault := hook.Visit(ctx, hook.Begin, ""); fault != nil {
		return beginWith(ctx, fault, send)
	}
	tx, err := send(ctx)
	if err == io.EOF { // from lib/pq; bare, it would read as a clean end
		err = fmt.Errorf("connection closed before BEGIN: %w", err)
	}
	if err != nil {
		return tx, withContextError(ctx, err)
	}
	return tx, nil
}

// commit sends COMMIT.
func commit[X Tx](ctx context.Context, tx X) failure {
	switch err := commitOrFault(ctx, tx); err {
	case nil:
		return failure{}
	case errTooLate:
		return failure{err: ctx.Err()}
	default:
		return failure{err: err, inDoubt: !errtree.Any(err, sqlerr.RefusesCommit)}
	}
}

// rollbackTimeout bounds a rollback, which must run even though the attempt's
// context has ended.
const rollbackTimeout = 5 * time.Second

func rollbackContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
}

func rollBack[X Tx](ctx context.Context, tx X) error {
	ctx, cancel := rollbackContext(ctx)
	defer cancel()
	return tx.Rollback(ctx)
}

// afterRollback takes from ROLLBACK's error only what it says of the connection. A
// transaction that was never committed cannot be applied, and drivers discard a connection
// that fails to roll back.
func (f *failure) afterRollback(err error) {
	f.rolledBack = err == nil

	// bun and go-mssqldb report a lost connection as a bare io.EOF. So might a reader in
	// the work, and only the state of the connection tells the two apart.
	if f.err == io.EOF && !f.inDoubt && errtree.Is(err, driver.ErrBadConn) {
		f.err = fmt.Errorf("connection closed before COMMIT: %w", f.err)
	}
}

// withContextError makes a failure after ctx has ended match ctx's error, which
// each driver has its own words for.
func withContextError(ctx context.Context, err error) error {
	if ended := ctx.Err(); ended != nil && !errtree.Is(err, ended) {
		return fmt.Errorf("%w: %w", ended, err)
	}
	return err
}
