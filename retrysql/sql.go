package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/robustretry/retry"
)

// A Beginner begins transactions, as [*sql.DB] and [*sql.Conn] do.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// InTx runs f in a transaction and commits it, and reruns it all under p if it
// fails. It returns f's last value, and an error as [retry.Do] does.
//
// f must pass its context to each statement, return their errors, neither commit
// nor roll back, and do nothing outside the transaction that is unsafe to repeat.
// In MySQL that rules out DDL, which commits implicitly.
//
// A failed attempt is rolled back, and its connection returned, before the wait;
// so is one that panics or whose context ends. If the server refuses COMMIT, that
// is a failure like any other. Any other error from COMMIT is [ErrCommitUnknown].
//
// A nil RetryIf means [IsRetryable], and an empty Name the name of f.
// AttemptTimeout covers the whole transaction, from BEGIN to COMMIT, as far as
// the driver heeds a context.
func InTx[T any](ctx context.Context, db Beginner, opts *sql.TxOptions, p retry.Policy, f func(context.Context, *sql.Tx) (T, error)) (v T, err error) {
	if db == nil || f == nil {
		return v, errors.New("retrysql: db or f is nil")
	}
	return InTxFunc(ctx,
		func(ctx context.Context) (*sqlTx, error) { return beginSQL(ctx, db, opts) },
		named(p, f),
		func(ctx context.Context, t *sqlTx) (T, error) { return f(ctx, t.tx) })
}

// An sqlTx is a *sql.Tx as a Tx.
//
// It does not give BeginTx the attempt's context. When that ended, database/sql
// would roll back on a goroutine that nobody can wait for, and the locks and the
// connection could be held into the wait.
type sqlTx struct {
	tx        *sql.Tx
	interrupt context.CancelFunc // ends the context that BeginTx got
	unwatch   func() bool        // stops the attempt's end from rolling back, or reports that it is too late
	ended     chan error         // what COMMIT or ROLLBACK returned
	finished  bool
}

func beginSQL(ctx context.Context, db Beginner, opts *sql.TxOptions) (*sqlTx, error) {
	txCtx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, interrupt)
	tx, err := db.BeginTx(txCtx, opts)
	if !stop() && errors.Is(err, context.Canceled) {
		err = ctx.Err() // which may be a timeout
	}
	if err != nil {
		interrupt()
		return nil, err
	}
	t := &sqlTx{tx: tx, interrupt: interrupt, ended: make(chan error, 1)}
	t.unwatch = context.AfterFunc(ctx, func() {
		_ = tx.Rollback()
		t.ended <- errTooLate
	})
	return t, nil
}

func (t *sqlTx) Commit(ctx context.Context) error   { return t.finish(ctx, t.tx.Commit) }
func (t *sqlTx) Rollback(ctx context.Context) error { return t.finish(ctx, t.tx.Rollback) }

// errTooLate means that the attempt's end rolled back first, so COMMIT was never sent.
var errTooLate = errors.New("already rolled back")

// After the context has ended, a COMMIT gets a moment to finish, since that keeps
// its outcome known. Then it is interrupted, and at last abandoned.
const (
	interruptAfter = 100 * time.Millisecond
	abandonAfter   = time.Second
)

// finish runs end, but not for long past the end of ctx. Some drivers cannot be
// interrupted in COMMIT or ROLLBACK; those are left to finish on their own.
func (t *sqlTx) finish(ctx context.Context, end func() error) error {
	if t.finished {
		return sql.ErrTxDone
	}
	t.finished = true
	defer t.interrupt()
	if t.unwatch() {
		go func() { t.ended <- end() }()
	}
	select {
	case err := <-t.ended:
		return err
	case <-ctx.Done():
		defer time.AfterFunc(interruptAfter, t.interrupt).Stop()
	}
	select {
	case err := <-t.ended:
		if errors.Is(err, context.Canceled) {
			return ctx.Err()
		}
		return err
	case <-time.After(abandonAfter):
		return ctx.Err()
	}
}
