package sql_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/uptrace/bun/driver/pgdriver"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/sql/appsqlite"
	"github.com/robustretry/retry/retrysql"
)

// A failingCommit is a transaction whose COMMIT fails.
type failingCommit struct{ err error }

func (tx failingCommit) Commit(context.Context) error { return tx.err }
func (failingCommit) Rollback(context.Context) error  { return nil }

// rerunBeforeCommit reports whether a transaction is rerun when a statement fails with err.
func rerunBeforeCommit(t *testing.T, err error) bool {
	runs := 0
	begin := func(context.Context) (failingCommit, error) { return failingCommit{}, nil }
	_, _ = retrysql.InTxFunc(t.Context(), begin, retry.Policy{MaxAttempts: 2, BaseDelay: time.Nanosecond, Logger: kit.Silent},
		func(context.Context, failingCommit) (bool, error) { runs++; return false, err })
	return runs == 2
}

// No server in these tests produces these errors, so they are made from the drivers' own types.
func TestErrorsOfTheDriversTypes(t *testing.T) {
	const translated = "un message traduit"
	for name, c := range map[string]struct {
		err                error
		retryable, refused bool
	}{
		"SQL Server: deadlock":            {mssql.Error{Number: 1205}, true, true},
		"SQL Server: snapshot conflict":   {mssql.Error{Number: 3960}, true, true},
		"SQL Server: validation failed":   {&mssql.Error{Number: 41325}, true, true},
		"SQL Server: deadlock, then more": {mssql.Error{Number: 266, All: []mssql.Error{{Number: 1205}, {Number: 266}}}, true, true},
		"SQL Server: failing over":        {mssql.Error{Number: 40197}, true, false},
		"SQL Server: busy":                {mssql.Error{Number: 40501}, true, false},
		"SQL Server: a garbled reply":     {mssql.StreamError{InnerError: errors.New("unknown token")}, false, false},
		"SQL Server: duplicate key":       {mssql.Error{Number: 2627}, false, false},
		"SQL Server: MySQL's deadlock":    {mssql.Error{Number: 1213}, false, false},

		"TiDB: a write conflict":   {&mysql.MySQLError{Number: 9007}, true, true},
		"TiDB: a local conflict":   {&mysql.MySQLError{Number: 8005}, true, true},
		"TiDB: SELECT FOR UPDATE":  {&mysql.MySQLError{Number: 8002}, true, true},
		"TiDB: rolled back":        {&mysql.MySQLError{Number: 8022}, true, true},
		"TiDB: the schema changed": {&mysql.MySQLError{Number: 8028}, true, true},
		"TiDB: a timeout of TiKV":  {&mysql.MySQLError{Number: 9002}, false, false},
		"not SQLite's busy":        {appsqlite.Error{Code: 5}, false, false},
		"not SQLite's constraint":  {&appsqlite.Error{Code: 19}, false, false},

		"MySQL: prepare again": {&mysql.MySQLError{Number: 1615}, true, false},
		"MySQL: a failed read": {&mysql.MySQLError{Number: 1158}, true, false},

		"pgx: a stale plan":      {&pgconn.PgError{Code: "0A000", Message: translated, Routine: "RevalidateCachedQuery"}, true, true},
		"pq: a stale plan":       {&pq.Error{Code: "0A000", Message: translated, Routine: "RevalidateCachedQuery"}, true, true},
		"pgdriver: a stale plan": {pgdriver.NewError(map[byte]string{'C': "0A000", 'M': translated, 'R': "RevalidateCachedQuery"}), true, true},

		"PgBouncer: stopping":        {&pgconn.PgError{Code: "08P01", Message: "server shutting down"}, true, false},
		"PgBouncer: a user's limit":  {&pq.Error{Code: "08P01", Message: "client connections exceeded (max_user_client_connections)"}, true, false},
		"PgBouncer: a wrong secret":  {&pgconn.PgError{Code: "08P01", Message: "server login has been failing, cached error: password authentication failed"}, false, false},
		"PgBouncer: an odd database": {&pgconn.PgError{Code: "08P01", Message: "no such database: query_wait_timeout"}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			kit.Want(t, "retryable", rerunBeforeCommit(t, c.err), c.retryable)
			begin := func(context.Context) (failingCommit, error) { return failingCommit{c.err}, nil }
			_, err := retrysql.InTxFunc(t.Context(), begin, retry.Policy{MaxAttempts: 1, Logger: kit.Silent},
				func(context.Context, failingCommit) (bool, error) { return true, nil })
			kit.Want(t, "unknown in COMMIT", errors.Is(err, retrysql.ErrCommitUnknown), !c.refused)
		})
	}
}
