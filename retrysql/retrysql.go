// Package retrysql reruns a whole database transaction when, and only when, the
// database has certainly not applied it.
//
// It imports no driver, and knows the errors of pgx, lib/pq, bun's pgdriver,
// go-sql-driver/mysql, go-mssqldb, and the SQLite drivers of modernc, mattn,
// glebarez and ncruces.
package retrysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/sqlerr"
)

// ErrCommitUnknown means that COMMIT may or may not have been applied, as when
// its reply is lost. The error that holds it also wraps the driver's, and is
// [retry.Permanent]: no policy reruns it, whatever its RetryIf says. Only reading
// the database can tell what happened.
var ErrCommitUnknown error = commitUnknown{}

// commitUnknown is a type so that logs and metrics can tell it by its type.
type commitUnknown struct{}

func (commitUnknown) Error() string { return "retrysql: the outcome of COMMIT is unknown" }

// MayBeApplied gives the failure its veto.
func (commitUnknown) MayBeApplied() bool { return true }

// Recommended returns the policy to start from for transactions. It is
// [retry.Recommended] with [IsRetryable], more attempts and shorter waits, because a
// conflict clears in milliseconds but may come many times over: 50 attempts, with
// full jitter from 10 ms up to 1 s, and an adaptive budget of 1,000.
//
// Outside [InTx] and [InTxFunc] it does not retry a lost connection or a timeout,
// since either may hide a COMMIT that was applied.
//
// Each call makes a new budget, so call it once for each database.
func Recommended() retry.Policy {
	return retry.Policy{
		RetryIf:     IsRetryable,
		MaxAttempts: 50,
		BaseDelay:   10 * time.Millisecond,
		MaxDelay:    time.Second,
		Jitter:      retry.FullJitter,
		Budget:      retry.NewAdaptiveBudget(1000),
	}
}

// A Tx is a transaction whose methods take a context, such as a pgx.Tx. Rollback
// must be harmless after a Commit that failed.
type Tx interface {
	Commit(context.Context) error
	Rollback(context.Context) error
}

// rollbackTimeout bounds a rollback, which must run even though the attempt's
// context has ended.
const rollbackTimeout = 5 * time.Second

// InTxFunc is [InTx] for transactions that begin makes, such as the method Begin
// of a pgxpool.Pool. For a transaction of database/sql use InTx, which also cleans
// up after a failed COMMIT.
func InTxFunc[X Tx, T any](ctx context.Context, begin func(context.Context) (X, error), p retry.Policy, f func(context.Context, X) (T, error)) (v T, err error) {
	if begin == nil || f == nil {
		return v, errors.New("retrysql: begin or f is nil")
	}
	if p.RetryIf == nil {
		p.RetryIf = IsRetryable
	}
	p.RetryIf = knowingNotApplied(p.RetryIf) // what may have been applied is Permanent, and never gets there
	return retry.Do(ctx, named(p, f), func(ctx context.Context) (v T, err error) {
		tx, err := begin(ctx)
		if err == io.EOF { // from lib/pq; bare, it would read as a clean end
			err = fmt.Errorf("connection closed before BEGIN: %w", err)
		}
		if err != nil {
			return v, withContextError(ctx, err)
		}
		committed := false
		defer func() {
			if committed {
				return
			}
			// bun and go-mssqldb report a lost connection as a bare io.EOF. So might a
			// reader in f, and only the state of the connection tells the two apart.
			connectionLost := rollBack(ctx, tx)
			if err == io.EOF && connectionLost {
				err = fmt.Errorf("connection closed before COMMIT: %w", err)
			}
		}()

		v, err = f(ctx, tx)
		if err != nil {
			return v, withContextError(ctx, err)
		}
		if err := ctx.Err(); err != nil {
			return v, err // now the outcome is still certain
		}
		err = tx.Commit(ctx)
		switch {
		case err == nil:
			committed = true
		case err == errTooLate:
			err = ctx.Err()
		case !errtree.Any(err, sqlerr.RefusesCommit):
			err = retry.Permanent(fmt.Errorf("%w: %w", ErrCommitUnknown, err))
		}
		return v, err
	})
}

// rollBack reports only whether the connection was already lost. Other errors do
// not matter: a transaction that was never committed cannot be applied, and
// drivers discard a connection that fails to roll back.
func rollBack[X Tx](ctx context.Context, tx X) (connectionLost bool) {
	ctx, cancel := rollbackContext(ctx)
	defer cancel()
	return errtree.Is(tx.Rollback(ctx), driver.ErrBadConn)
}

func rollbackContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
}

// withContextError makes a failure after ctx has ended match ctx's error, which
// each driver has its own words for.
func withContextError(ctx context.Context, err error) error {
	if ended := ctx.Err(); ended != nil && !errtree.Is(err, ended) {
		return fmt.Errorf("%w: %w", ended, err)
	}
	return err
}

// named returns p with a Name: by default that of f.
func named[F any](p retry.Policy, f F) retry.Policy {
	if p.Name == "" {
		p.Name = funcname.Of(funcname.Entry(f))
	}
	return p
}
