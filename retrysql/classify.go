package retrysql

import (
	"database/sql/driver"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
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
// IsRetryable is false for those, and for driver.ErrBadConn, unless [retry.Diagnose] says
// NotApplied. [InTx] and [InTxFunc] see to that for a failure before COMMIT.
//
// It is false for whatever has a veto, such as [ErrCommitUnknown].
// It is also false for a write in a read-only session, since only another session
// can help. [InTx] finds one in a *sql.DB.
func IsRetryable(err error) bool {
	d := retry.Diagnose(err)
	return mayPass(d) && !mayHideACommit(err, d)
}

// vetoWhatMayBeApplied is the Diagnose of Recommended.
func vetoWhatMayBeApplied(err error) retry.Diagnosis {
	if mayHideACommit(err, retry.Diagnose(err)) {
		return retry.Diagnosis{Veto: "may_be_applied"}
	}
	return retry.Diagnosis{}
}

// mayHideACommit reports whether err, whose diagnosis is d, would be worth a rerun if only
// it showed that nothing was applied.
func mayHideACommit(err error, d retry.Diagnosis) bool {
	return mayPass(d) && !d.NotApplied && !onlyConflicts(err)
}

// onlyConflicts reports whether err holds a conflict, and nothing else that may pass. The
// error of a rollback is often joined to a conflict, and takes nothing from that proof.
func onlyConflicts(err error) bool {
	conflict := false
	other := errtree.Any(err, func(err error) bool {
		v := sqlerr.Read(err, errtree.IsLeaf(err))
		conflict = conflict || v.Conflict
		return v.MayPass && !v.Conflict || err == driver.ErrBadConn
	})
	return conflict && !other && !retry.IsTransient(err)
}

// mayPass reports whether a rerun may succeed, whether or not it is safe.
func mayPass(d retry.Diagnosis) bool { return d.Kind >= retry.KindTransient && d.Veto == "" }
