package retrysql

import (
	"context"
	"database/sql"
	"reflect"
	"strings"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/sqlerr"
)

// isSavepoint reports whether tx is what pgx gives for a Begin inside a transaction. Only
// the name of its type shows that.
func isSavepoint[X Tx](tx X) bool {
	t := reflect.TypeOf(tx)
	return t != nil && t.String() == "*pgx.dbSimulatedNestedTx"
}

// makesSavepoints reports whether begin is the method Begin of a pgx transaction. It is
// for when begin has failed, and so has left no Tx to go by.
func makesSavepoints[X Tx](begin func(context.Context) (X, error)) bool {
	name := funcname.Of(funcname.Entry(begin))
	return name == "pgx.Tx.Begin" || strings.HasPrefix(name, "pgxpool.(*Tx).Begin")
}

// deadlockRuledOut reports whether err is MySQL's "SAVEPOINT does not exist", and the
// server shows that no deadlock is behind it. The name may be wrong, or DDL may have
// committed the transaction, and then a rerun would double its writes.
func deadlockRuledOut(ctx context.Context, tx *sql.Tx, err error) bool {
	if !errtree.Any(err, sqlerr.NoSuchSavepoint) || errtree.Any(err, sqlerr.RefusesCommit) {
		return false // or the deadlock is in sight
	}
	var name, rollbacks string
	_ = tx.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Handler_rollback'").Scan(&name, &rollbacks)
	if rollbacks == "0" {
		return true
	}
	// A deadlock ends the transaction, and outside one a savepoint does not last.
	_, _ = tx.ExecContext(ctx, "SAVEPOINT retrysql")
	_, err = tx.ExecContext(ctx, "RELEASE SAVEPOINT retrysql")
	return err == nil
}
