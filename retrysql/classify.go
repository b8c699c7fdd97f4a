package retrysql

import (
	"database/sql/driver"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/sqlerr"
)

// IsRetryable reports whether a transaction that failed with err before COMMIT,
// or whose COMMIT was refused, is worth rerunning. That is so after:
//
//   - a serialization failure or a deadlock;
//   - MySQL's lock wait timeout, but not PostgreSQL's 55P03, which NOWAIT asks for;
//   - SQLITE_BUSY;
//   - a change of schema under a cached statement or a snapshot;
//   - a server or PgBouncer that is starting, stopping or has too many connections;
//   - a standby where target_session_attrs asks for a primary;
//   - a lost connection or a timeout (see [retry.IsTransient]).
//
// It is false for [ErrCommitUnknown] and for what an inner policy has exhausted.
// It is also false for a write in a read-only session, since only another session
// can help. [InTx] finds one in a *sql.DB.
//
// Use it only for whole transactions, through [InTx] or [InTxFunc]. A statement
// outside one may have been applied when its connection was lost.
func IsRetryable(err error) bool {
	if errtree.Is(err, ErrCommitUnknown) || retry.IsExhausted(err) {
		return false
	}
	return retry.IsTransient(err) || errtree.Any(err, func(err error) bool {
		return err == driver.ErrBadConn || sqlerr.Retryable(err)
	})
}
