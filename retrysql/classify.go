package retrysql

import (
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
)

// IsRetryable reports whether a transaction that failed with err before COMMIT,
// or whose COMMIT was refused, is worth rerunning. That is so after:
//
//   - a serialization failure or a deadlock;
//   - MySQL's lock wait timeout, but not PostgreSQL's 55P03, which NOWAIT asks for;
//   - SQLITE_BUSY;
//   - a server that is starting, stopping or has too many connections;
//   - a lost connection or a timeout (see [retry.IsTransient]).
//
// It is false for [ErrCommitUnknown] and for what an inner policy has exhausted.
//
// Use it only for whole transactions, through [InTx] or [InTxFunc]. A statement
// outside one may have been applied when its connection was lost.
func IsRetryable(err error) bool {
	if retry.Is(ErrCommitUnknown)(err) || retry.IsExhausted(err) {
		return false
	}
	return retry.IsTransient(err) || errtree.Any(err, func(err error) bool {
		if state, ok := sqlState(err); ok {
			return slices.Contains(retryableStates, state) ||
				strings.HasPrefix(state, "08") && state != "08007" && state != "08P01" // connection exceptions
		}
		if number, ok := mysqlNumber(err); ok {
			return slices.Contains(mysqlConflicts, number) || slices.Contains(mysqlUnavailable, number)
		}
		if code, ok := sqliteCode(err); ok {
			return code == sqliteBusy
		}
		return err == driver.ErrBadConn || slices.Contains(lostConnection, fmt.Sprint(err))
	})
}

// commitRefused reports whether an error from COMMIT proves that nothing was
// applied. What a driver says about being safe to retry is no proof: pgx 5.9 and
// 5.12 (SafeToRetry) and lib/pq (driver.ErrBadConn) say it after a COMMIT that
// was applied and whose reply was lost.
func commitRefused(err error) bool {
	return errtree.Any(err, func(err error) bool {
		if state, ok := sqlState(err); ok {
			// A deferred trigger may raise any state, so list those that leave doubt.
			return len(state) == 5 && !slices.ContainsFunc(doubtfulStates, func(prefix string) bool { return strings.HasPrefix(state, prefix) })
		}
		if number, ok := mysqlNumber(err); ok {
			return slices.Contains(mysqlConflicts, number)
		}
		if code, ok := sqliteCode(err); ok {
			return code == sqliteBusy || code == sqliteLocked || code == sqliteConstraint
		}
		return slices.Contains(rolledBackInstead, fmt.Sprint(err))
	})
}

var (
	retryableStates = []string{
		"40001", "40P01", // serialization failure, deadlock
		"57P01", "57P02", "57P03", // shutting down, crashed, starting
		"53300", // too many connections
		"25P03", // the server closed a connection that was idle in a transaction
	}
	doubtfulStates = []string{
		"08",             // connection exceptions
		"40003",          // statement completion unknown
		"53", "58", "XX", // out of resources, system errors, internal errors
		"57", // shutdowns and cancellations
	}

	mysqlConflicts = []uint64{
		1213, 1205, // deadlock, lock wait timeout
		1020, // a row changed since the snapshot, in MariaDB
	}
	mysqlUnavailable = []uint64{
		1040, 1203, // too many connections, in all or of this user
		1053, 1927, // shutting down, connection killed
	}

	// These have no type to know them by.
	lostConnection = []string{
		"invalid connection", // mysql.ErrInvalidConn
		"conn closed",        // pgconn.ErrConnClosed
	}
	rolledBackInstead = []string{
		"commit unexpectedly resulted in rollback",                 // pgx.ErrTxCommitRollback
		"pq: could not complete operation in a failed transaction", // pq.ErrInFailedTransaction
	}
)

const (
	sqliteBusy       = 5
	sqliteLocked     = 6
	sqliteConstraint = 19
)

// sqlState reads the errors of pgx and lib/pq.
func sqlState(err error) (string, bool) {
	if e, ok := err.(interface{ SQLState() string }); ok {
		return e.SQLState(), true
	}
	return "", false
}

// mysqlNumber reads go-sql-driver's error, which has fields but no methods for them.
func mysqlNumber(err error) (uint64, bool) {
	if v := reflect.Indirect(reflect.ValueOf(err)); v.Kind() == reflect.Struct && v.Type().Name() == "MySQLError" {
		if number := v.FieldByName("Number"); number.CanUint() {
			return number.Uint(), true
		}
	}
	return 0, false
}

// sqliteCode returns the primary result code. modernc has a method for it and
// mattn a field, and both are too common to trust outside an SQLite package.
func sqliteCode(err error) (int, bool) {
	v := reflect.Indirect(reflect.ValueOf(err))
	if v.Kind() != reflect.Struct || !strings.Contains(v.Type().PkgPath(), "sqlite") {
		return 0, false
	}
	if e, ok := err.(interface{ Code() int }); ok {
		return e.Code() & 0xff, true
	}
	if code := v.FieldByName("Code"); code.CanInt() {
		return int(code.Int() & 0xff), true
	}
	return 0, false
}
