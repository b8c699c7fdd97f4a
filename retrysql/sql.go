package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
)

// A Beginner begins transactions, as [*sql.DB], [*sql.Conn] and the types that wrap
// them do. [InTx] always begins through a wrapper's own BeginTx.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// InTx runs f in a transaction and commits it, and reruns it all under p if it
// fails. It returns f's last value, and an error as [retry.Do] does.
//
// f must pass its context to each statement, return their errors, close its Rows,
// neither commit nor roll back, and do nothing outside the transaction that is unsafe
// to repeat.
// In MySQL that rules out DDL, which commits implicitly. In PostgreSQL it rules out
// writes through postgres_fdw, which are committed before the local COMMIT can fail.
//
// A failed attempt is rolled back, and its connection returned, before the wait;
// so is one that panics or whose context ends. If the server refuses COMMIT, that
// is a failure like any other. Any other error from COMMIT is [ErrCommitUnknown].
//
// SQLite keeps a transaction open when it refuses COMMIT. InTx rolls it back, even if
// the driver does not see to that.
//
// If RetryIf refuses a lost connection or a timeout that came before COMMIT, it is
// asked again, with the error wrapped so that [IsRetryable] knows it was not applied.
// The caller never sees that wrapper.
//
// A failover can leave the sessions of a *sql.DB read-only. Unless opts asks for
// read-only, InTx closes such a session, and the pool's idle ones before a rerun.
// If RetryIf refuses the error, it is asked again with driver.ErrBadConn joined to it.
//
// A nil RetryIf means [IsRetryable], and an empty Name the name of f.
// AttemptTimeout covers the whole transaction, from BEGIN to COMMIT, as far as
// the driver heeds a context.
func InTx[T any](ctx context.Context, db Beginner, opts *sql.TxOptions, p retry.Policy, f func(context.Context, *sql.Tx) (T, error)) (v T, err error) {
	if db == nil || f == nil {
		return v, errors.New("retrysql: db or f is nil")
	}
	src := &source{db: db, opts: opts}
	if p.RetryIf == nil {
		p.RetryIf = IsRetryable
	}
	p.RetryIf = src.orFailedOver(p.RetryIf)
	begin := func(ctx context.Context) (*sqlTx, error) { return beginSQL(ctx, src) }
	return InTxFunc(ctx, begin, named(p, f), func(ctx context.Context, t *sqlTx) (T, error) {
		v, err := f(ctx, t.tx)
		if err == nil && t.session.driver == bunDriver {
			// If f swallowed an error, COMMIT would roll back and this driver would return
			// nil. A statement makes PostgreSQL say that the transaction has failed.
			_, err = t.tx.ExecContext(ctx, "SELECT 1")
		}
		t.failure = err
		return v, err
	})
}

// An sqlTx is a *sql.Tx as a Tx.
//
// It does not give BeginTx the attempt's context. When that ended, database/sql
// would roll back on a goroutine that nobody can wait for, and the locks and the
// connection could be held into the wait.
type sqlTx struct {
	tx        *sql.Tx
	session   session
	failure   error              // what f returned
	interrupt context.CancelFunc // ends the context that BeginTx got
	unwatch   func() bool        // stops the attempt's end from rolling back, or reports that it is too late
	ended     chan error         // what COMMIT or ROLLBACK returned
	finished  bool
}

func beginSQL(ctx context.Context, src *source) (*sqlTx, error) {
	txCtx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, interrupt)
	tx, held, err := src.begin(txCtx)
	interrupted := !stop()
	if interrupted && errtree.Is(err, context.Canceled) {
		err = ctx.Err() // which may be a timeout
	}
	if err != nil {
		interrupt()
		return nil, err
	}
	if !interrupted { // or else database/sql is taking tx apart, and there will be no COMMIT
		held.driver = driverOf(tx)
	}
	t := &sqlTx{tx: tx, session: held, interrupt: interrupt, ended: make(chan error, 1)}
	t.unwatch = context.AfterFunc(ctx, func() {
		_ = tx.Rollback()
		held.release(nil)
		t.ended <- errTooLate
	})
	return t, nil
}

func (t *sqlTx) Commit(ctx context.Context) error {
	if t.session.mustWaitForCommit() {
		ctx = context.WithoutCancel(ctx)
	}
	commit := func() error { return t.session.commit(ctx, t.tx) }
	return t.finish(ctx, commit, func(err error) {
		if err != nil {
			t.session.afterFailedCommit(ctx, err)
		}
		t.session.release(err)
	})
}

func (t *sqlTx) Rollback(ctx context.Context) error {
	return t.finish(ctx, t.tx.Rollback, func(error) { t.session.release(t.failure) })
}

// errTooLate means that the attempt's end rolled back first, so COMMIT was never sent.
var errTooLate = errors.New("already rolled back")

// After the context has ended, a COMMIT gets a moment to finish, since that keeps
// its outcome known. Then it is interrupted, and at last abandoned.
const (
	interruptAfter = 100 * time.Millisecond
	abandonAfter   = time.Second
)

// finish runs end and then cleanUp, but does not wait for end long past the end of
// ctx. Some drivers cannot be interrupted in COMMIT or ROLLBACK; those are left to
// finish on their own.
func (t *sqlTx) finish(ctx context.Context, end func() error, cleanUp func(error)) error {
	if t.finished {
		return sql.ErrTxDone
	}
	t.finished = true
	defer t.interrupt()
	if t.unwatch() {
		go func() { t.ended <- end() }()
	} else {
		cleanUp = func(error) {} // the watcher rolls back and releases the session
	}
	select {
	case err := <-t.ended:
		cleanUp(err)
		return err
	case <-ctx.Done():
		defer time.AfterFunc(interruptAfter, t.interrupt).Stop()
	}
	select {
	case err := <-t.ended:
		cleanUp(err)
		if errtree.Is(err, context.Canceled) {
			return ctx.Err()
		}
		return err
	case <-time.After(abandonAfter):
		if t.session.pooled { // any other connection is the caller's again from now on
			go func() { cleanUp(<-t.ended) }()
		}
		return ctx.Err()
	}
}
