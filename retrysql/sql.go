package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"sync"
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
// A failure before COMMIT is NotApplied (see [retry.Diagnosis]). If it may pass and does
// not show that by itself, as a lost connection does not, p's RetryIf and Diagnose get it
// wrapped. The caller never sees the wrapper. If p's Diagnose says NotApplied of an
// error from COMMIT, that counts as the server's refusal.
//
// A failover can leave the sessions of a pool read-only. Unless opts asks for read-only,
// InTx takes that for a transient failure. It closes the session, and the pool's idle
// ones before a rerun. db must be a *sql.DB for that, or embed one.
//
// A nil RetryIf means [IsRetryable], and an empty Name the name of f.
// AttemptTimeout covers the whole transaction, from BEGIN to COMMIT, as far as
// the driver heeds a context.
func InTx[T any](ctx context.Context, db Beginner, opts *sql.TxOptions, p retry.Policy, f func(context.Context, *sql.Tx) (T, error)) (v T, err error) {
	if db == nil || f == nil {
		return v, errors.New("retrysql: db or f is nil")
	}
	p.Name = nameOr(p.Name, f)
	src := &source{db: db, opts: opts}
	return transaction[*sqlTx, T]{
		begin: func(ctx context.Context) (*sqlTx, error) { return beginSQL(ctx, src) },
		work: func(ctx context.Context, t *sqlTx) (T, error) {
			v, err := f(ctx, t.tx)
			return v, t.afterWork(ctx, err)
		},
	}.run(ctx, &p, src)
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

	mu          sync.Mutex // for the attempt's end, which may come during BEGIN
	interrupted bool       // it did
}

func beginSQL(ctx context.Context, src *source) (*sqlTx, error) {
	txCtx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	t := &sqlTx{interrupt: interrupt, ended: make(chan error, 1)}
	t.unwatch = context.AfterFunc(ctx, func() { t.abort(ctx) })
	tx, held, err := src.begin(txCtx)

	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.unwatch()
		interrupt()
		if t.interrupted && errtree.Is(err, context.Canceled) {
			err = ctx.Err() // which may be a timeout
		}
		return nil, err
	}
	t.tx, t.session = tx, held
	if t.interrupted { // database/sql is taking tx apart, and there will be no COMMIT
		go t.abort(ctx)
	} else {
		t.session.driver = driverOf(tx)
	}
	return t, nil
}

// abort runs when the attempt's context has ended. It interrupts BEGIN, or else rolls back.
func (t *sqlTx) abort(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tx == nil {
		t.interrupted = true
		t.interrupt()
		return
	}
	_ = t.tx.Rollback()
	t.session.release(ctx, nil)
	t.ended <- errTooLate
}

// afterWork takes what f returned, and returns the error that the attempt goes on with.
func (t *sqlTx) afterWork(ctx context.Context, err error) error {
	switch {
	case err != nil:
		t.session.source.noDeadlock = deadlockRuledOut(ctx, t.tx, err)
	case t.session.driver == bunDriver:
		// If f swallowed an error, COMMIT would roll back and this driver would return
		// nil. A statement makes PostgreSQL say that the transaction has failed.
		_, err = t.tx.ExecContext(ctx, "SELECT 1")
	}
	t.failure = err
	return err
}

func (t *sqlTx) Commit(ctx context.Context) error {
	if t.session.mustWaitForCommit() {
		ctx = context.WithoutCancel(ctx)
	}
	return t.finish(ctx, sendCommit, afterCommit)
}

func sendCommit(ctx context.Context, t *sqlTx) error { return t.session.commit(ctx, t.tx) }

func afterCommit(ctx context.Context, t *sqlTx, err error) {
	if err != nil {
		t.session.afterFailedCommit(ctx, err)
	}
	t.session.release(ctx, err)
}

func (t *sqlTx) Rollback(ctx context.Context) error {
	return t.finish(ctx,
		func(_ context.Context, t *sqlTx) error { return t.tx.Rollback() },
		func(ctx context.Context, t *sqlTx, _ error) { t.session.release(ctx, t.failure) })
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
func (t *sqlTx) finish(ctx context.Context, end func(context.Context, *sqlTx) error, cleanUp func(context.Context, *sqlTx, error)) error {
	if t.finished {
		return sql.ErrTxDone
	}
	t.finished = true
	defer t.interrupt()
	if t.unwatch() {
		go func() { t.ended <- end(ctx, t) }()
	} else {
		cleanUp = func(context.Context, *sqlTx, error) {} // the watcher rolls back and releases the session
	}
	select {
	case err := <-t.ended:
		cleanUp(ctx, t, err)
		return err
	case <-ctx.Done():
		defer time.AfterFunc(interruptAfter, t.interrupt).Stop()
	}
	select {
	case err := <-t.ended:
		cleanUp(ctx, t, err)
		if errtree.Is(err, context.Canceled) {
			return ctx.Err()
		}
		return err
	case <-time.After(abandonAfter):
		if t.session.pooled { // any other connection is the caller's again from now on
			go func() { cleanUp(ctx, t, <-t.ended) }()
		}
		return ctx.Err()
	}
}
