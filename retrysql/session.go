package retrysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/sqlerr"
)

// A source begins the transactions of one call of InTx.
type source struct {
	db   Beginner
	opts *sql.TxOptions

	// What the latest attempt found.
	readOnly   atomic.Bool // its session was closed for being read-only
	noDeadlock bool        // it lost a savepoint, but not to a deadlock
}

// A nil source, which stands for the transactions of InTxFunc, finds nothing.
func (s *source) failedOver() bool       { return s != nil && s.readOnly.Load() }
func (s *source) ruledOutDeadlock() bool { return s != nil && s.noDeadlock }

// A pool is a *sql.DB, or a type that embeds one, such as *sqlx.DB.
type pool interface {
	Conn(context.Context) (*sql.Conn, error)
	Stats() sql.DBStats
}

// A session is the connection under a transaction. A *sql.Tx lets go of its
// connection as it ends, so InTx holds on to it in order to clean up afterwards.
type session struct {
	source   *source
	conn     *sql.Conn // nil if the Beginner is neither a *sql.DB nor a *sql.Conn
	pooled   bool      // conn is from a *sql.DB, and InTx must return it
	canBound bool      // the driver takes a context for a statement
	driver   driverKind
}

func (s *source) begin(ctx context.Context) (*sql.Tx, session, error) {
	s.noDeadlock = false
	if s.readOnly.Swap(false) {
		discardIdle(ctx, s.db.(pool))
	}
	switch db := s.db.(type) {
	case *sql.DB:
		return s.beginPooled(ctx, db)
	case *sql.Conn:
		held := s.hold(db)
		tx, err := db.BeginTx(ctx, s.opts)
		return tx, held, err
	}
	tx, err := s.db.BeginTx(ctx, s.opts)
	hidden := session{source: s}
	if err != nil {
		hidden.release(ctx, err)
	}
	return tx, hidden, err
}

// beginPooled does what db.BeginTx does, but keeps hold of the connection.
//
// When BEGIN meets a bad connection, db.BeginTx tries twice more, the last time on
// a new one. A caller cannot ask for a new connection, so this goes on until it
// has been through all that the pool had.
func (s *source) beginPooled(ctx context.Context, db *sql.DB) (*sql.Tx, session, error) {
	maxTries := 3
	for try := 1; ; try++ {
		conn, err := db.Conn(ctx)
		if err != nil {
			return nil, session{}, err
		}
		held := s.hold(conn)
		held.pooled = true
		tx, err := conn.BeginTx(ctx, s.opts)
		if err == nil {
			return tx, held, nil
		}
		held.release(ctx, err)
		if try == 1 {
			maxTries = max(maxTries, db.Stats().OpenConnections+2)
		}
		if try == maxTries || !errtree.Is(err, driver.ErrBadConn) {
			return nil, session{}, err
		}
	}
}

func (s *source) hold(conn *sql.Conn) session {
	held := session{source: s, conn: conn}
	_ = conn.Raw(func(driverConn any) error { // if conn is closed, BEGIN will say so
		switch driverConn.(type) {
		case driver.ExecerContext, driver.ConnPrepareContext:
			held.canBound = true
		}
		return nil
	})
	return held
}

// release returns a pooled connection, given what the attempt failed with, if
// anything. It closes a session that a failover has left read-only.
func (s session) release(ctx context.Context, failure error) {
	if s.pooled {
		defer s.conn.Close()
	}
	db, isPool := s.source.db.(pool)
	askedForReadOnly := s.source.opts != nil && s.source.opts.ReadOnly
	if failure == nil || !isPool || askedForReadOnly || s.driver == sqliteDriver || !errtree.Any(failure, sqlerr.ReadOnly) {
		return
	}
	s.source.readOnly.Store(true)
	if s.pooled {
		discard(s.conn)
		return
	}
	// A wrapper has returned the connection already, and a pool hands out the latest
	// first. If another caller was quicker, that one meets the same failure and closes it.
	if conn, err := db.Conn(ctx); err == nil {
		discard(conn)
	}
}

// commit commits tx.
//
// tx.Commit gives up the connection even if SQLite refuses and keeps the transaction
// open. Behind a wrapper of a *sql.DB, InTx has no other hold on that connection and
// could never roll back. So there COMMIT is sent as a statement, which leaves tx usable.
func (s session) commit(ctx context.Context, tx *sql.Tx) error {
	if s.conn != nil || s.driver != sqliteDriver {
		return tx.Commit()
	}
	if _, err := tx.ExecContext(ctx, "COMMIT"); err != nil {
		_ = tx.Rollback()
		return err
	}
	// The work is applied. The driver still expects to end a transaction, so it gets
	// an empty one, which takes no lock.
	_, _ = tx.ExecContext(ctx, "BEGIN")
	_ = tx.Commit()
	return nil
}

// afterFailedCommit ends a transaction that COMMIT may have left open.
//
// SQLite keeps it open so that COMMIT can be tried again, and not every driver
// rolls it back. Later writes on the connection would join it, succeed, and be
// lost. Closing the connection is the last resort, since a database in memory
// would go with it.
func (s session) afterFailedCommit(ctx context.Context, failure error) {
	// PostgreSQL always ends the transaction, and would log a warning for a ROLLBACK.
	if s.conn == nil || errtree.Any(failure, sqlerr.EndsTransaction) {
		return
	}
	sqlite := errtree.Any(failure, sqlerr.FromSQLite)
	if !sqlite && !s.canBound {
		return // a ROLLBACK over a stalled network might never end
	}
	ctx, cancel := rollbackContext(ctx)
	defer cancel()
	_, err := s.conn.ExecContext(ctx, "ROLLBACK")
	if sqlite && err != nil && !errtree.Any(err, sqlerr.NothingToRollBack) {
		discard(s.conn)
	}
}

// mustWaitForCommit reports whether a slow COMMIT may not be left to finish in the
// background. On what may be the caller's own connection, a late ROLLBACK could hit the
// caller's next transaction, and SQLite cannot do without the ROLLBACK. Its busy
// timeout limits the wait.
func (s session) mustWaitForCommit() bool { return s.driver == sqliteDriver && !s.pooled }

// discard closes a connection for good, where Close would return it to the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

// discardIdle closes the idle connections of db. After a failover they all lead
// to the old primary, and each would cost an attempt.
func discardIdle(ctx context.Context, db pool) {
	for range db.Stats().Idle {
		if db.Stats().Idle == 0 {
			return // other callers took the rest
		}
		conn, err := db.Conn(ctx)
		if err != nil {
			return
		}
		discard(conn)
	}
}
