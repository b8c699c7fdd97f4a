package sqlerr

import "strings"

// A row is an error of a server that numbers them. Where a number has many
// causes, the row also gives words that the message contains.
type row struct {
	number int64
	words  string
	kind   kind
	commit outcome
}

// lookUp searches a table from the top.
func lookUp(table []row, r report) verdict {
	for _, number := range r.numbers {
		for _, row := range table {
			if row.number == number && strings.Contains(r.message, row.words) {
				return verdict{row.kind, row.commit}
			}
		}
	}
	return verdict{}
}

// noSuchObject is ER_SP_DOES_NOT_EXIST, which MySQL also gives for a function or a procedure.
const noSuchObject = 1305

// The names are those that the perror programs of MySQL and MariaDB print.
var mysqlErrors = []row{
	{1213, "", conflict, refused}, // ER_LOCK_DEADLOCK
	{1205, "", conflict, refused}, // ER_LOCK_WAIT_TIMEOUT
	{1020, "", conflict, refused}, // ER_CHECKREAD: in MariaDB, a row changed since the snapshot
	{1412, "", conflict, inDoubt}, // ER_TABLE_DEF_CHANGED
	{1615, "", conflict, inDoubt}, // ER_NEED_REPREPARE
	{3101, "", conflict, refused}, // ER_TRANSACTION_ROLLBACK_DURING_COMMIT: group replication found a conflict

	// A deadlock undoes the savepoints with the transaction, so code that then rolls back
	// to one often returns only this error.
	{noSuchObject, "SAVEPOINT ", conflict, inDoubt},

	// From TiDB's list of error codes.
	{8002, "", conflict, refused}, // a conflict after SELECT FOR UPDATE
	{8005, "", conflict, refused}, // a write conflict within one TiDB server
	{8022, "", conflict, refused}, // COMMIT failed, and was rolled back
	{8028, "", conflict, refused}, // the schema changed
	{9007, "", conflict, refused}, // a write conflict in TiKV

	{1040, "", full, inDoubt}, // ER_CON_COUNT_ERROR
	{1203, "", full, inDoubt}, // ER_TOO_MANY_USER_CONNECTIONS

	// ER_USER_LIMIT_REACHED. Only max_user_connections clears soon: the other limits last an hour.
	{1226, "'max_questions'", hopeless, inDoubt},
	{1226, "'max_updates'", hopeless, inDoubt},
	{1226, "_per_hour'", hopeless, inDoubt},
	{1226, "", full, inDoubt},

	{1053, "", unavailable, inDoubt}, // ER_SERVER_SHUTDOWN
	{1927, "", unavailable, inDoubt}, // ER_CONNECTION_KILLED, in MariaDB
	{1158, "", unavailable, inDoubt}, // ER_NET_READ_ERROR
	{1159, "", unavailable, inDoubt}, // ER_NET_READ_INTERRUPTED
	{1160, "", unavailable, inDoubt}, // ER_NET_ERROR_ON_WRITE
	{1161, "", unavailable, inDoubt}, // ER_NET_WRITE_INTERRUPTED

	// The two servers gave this number to different errors.
	{4031, "trigger", hopeless, inDoubt}, // ER_REFERENCED_TRG_DOES_NOT_EXIST, in MariaDB
	{4031, "", unavailable, inDoubt},     // ER_CLIENT_INTERACTION_TIMEOUT, in MySQL

	// ER_OPTION_PREVENTS_STATEMENT names the option, which may also be one such as
	// --secure-file-priv. A server that turns read-only rolls back at COMMIT.
	{1290, "read-only", readOnly, refused},
	{1290, "read_only", readOnly, refused},
	{1792, "", readOnly, inDoubt}, // ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION
	{1836, "", readOnly, inDoubt}, // ER_READ_ONLY_MODE
}

// These are the primary result codes of sqlite3.h.
var sqliteErrors = []row{
	{5, "", conflict, refused},  // SQLITE_BUSY
	{6, "", hopeless, refused},  // SQLITE_LOCKED, a conflict within one connection or cache
	{19, "", hopeless, refused}, // SQLITE_CONSTRAINT
}

// Except for the last two, these are from Entity Framework Core's
// SqlServerTransientExceptionDetector.
var sqlServerErrors = []row{
	{1205, "", conflict, refused},  // chosen as the victim of a deadlock
	{3960, "", conflict, refused},  // an update conflict under snapshot isolation
	{41301, "", conflict, refused}, // a transaction that this one depends on failed
	{41302, "", conflict, refused}, // a row of a memory-optimized table changed
	{41305, "", conflict, refused}, // repeatable read validation failed
	{41325, "", conflict, refused}, // serializable validation failed
	{41839, "", conflict, refused}, // too many commit dependencies

	{40197, "", unavailable, inDoubt}, // Azure SQL failed to process the request
	{40501, "", unavailable, inDoubt}, // the service is busy
	{40613, "", unavailable, inDoubt}, // the database is not currently available
	{49918, "", unavailable, inDoubt}, // not enough resources
	{10928, "", full, inDoubt},        // the limit of sessions or workers is reached
	{10929, "", full, inDoubt},        // the server is too busy for more than the guaranteed minimum

	{3906, "", readOnly, inDoubt}, // the database is read-only
	{3930, "", hopeless, refused}, // the transaction is doomed and cannot be committed
}
