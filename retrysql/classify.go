package retrysql

import (
	"database/sql/driver"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/neterr"
	"github.com/robustretry/retry/internal/sqlerr"
)

// IsRetryable reports whether one transaction or one statement that failed with err
// was certainly not applied, and may succeed if it is rerun. That is so after:
//
//   - a serialization failure or a deadlock;
//   - MySQL's lock wait timeout, but not PostgreSQL's 55P03, which NOWAIT asks for;
//   - SQLITE_BUSY;
//   - a change of schema under a cached statement or a snapshot;
//   - a dial that failed for a reason that may pass (see [retry.IsTransient]);
//   - a login that a server or PgBouncer turned away, because it is starting,
//     stopping or has too many connections;
//   - a standby where target_session_attrs asks for a primary.
//
// A lost connection, a timeout or a shutdown may hide a COMMIT that was applied, so
// IsRetryable is false for those, and for driver.ErrBadConn. The exception is in the
// RetryIf of [InTx] and [InTxFunc], which tell it when COMMIT was never sent.
//
// It is false for [ErrCommitUnknown] and for what an inner policy has exhausted.
// It is also false for a write in a read-only session, since only another session
// can help. [InTx] finds one in a *sql.DB.
func IsRetryable(err error) bool { return mayPass(err) && notApplied(err) }

// mayPass reports whether a rerun may succeed, whether or not it is safe.
func mayPass(err error) bool {
	if errtree.Is(err, ErrCommitUnknown) || retry.IsExhausted(err) {
		return false
	}
	return retry.IsTransient(err) || errtree.Any(err, passingSQLError)
}

func passingSQLError(err error) bool { return err == driver.ErrBadConn || sqlerr.Retryable(err) }

// notApplied reports whether err holds proof that nothing was applied. A proof covers
// the errors that it wraps, but not a lost connection that is joined to it.
func notApplied(err error) bool {
	proven := false
	covered := 0 // how many errors the walk has yet to meet inside the latest proof
	inDoubt := errtree.Any(err, func(err error) bool {
		if covered == 0 && sqlerr.ProvesNotApplied(err) {
			proven = true
			errtree.Any(err, func(error) bool { covered++; return false })
		}
		if covered > 0 {
			covered--
			return false
		}
		return passingSQLError(err) || neterr.Transient(err) || errtree.TimedOut(err)
	})
	return proven && !inDoubt
}

// knowingNotApplied adapts retryIf to failures that were certainly not applied.
//
// retryIf gets the bare error first, because it may compare that with ==. It gets the
// marked one only if the mark would change the answer of IsRetryable.
func knowingNotApplied(retryIf retry.Classifier) retry.Classifier {
	return func(err error) bool {
		return retryIf(err) || mayPass(err) && !notApplied(err) && retryIf(sqlerr.NotApplied{Err: err})
	}
}
