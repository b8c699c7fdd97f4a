// Package retrysql reruns a whole database transaction when, and only when, the
// database has certainly not applied it.
//
// It imports no driver, and knows the errors of pgx, lib/pq, bun's pgdriver,
// go-sql-driver/mysql, go-mssqldb, and the SQLite drivers of modernc, mattn,
// glebarez and ncruces.
//
// # Failures before COMMIT
//
// An io.ErrUnexpectedEOF or a wrapped io.EOF is a lost connection only if the rollback fails too.
// Otherwise it came from something like truncated JSON in a row, and gets one run. Mark it with
// retry.Retryable if a rerun would help.
//
// PgBouncer reports everything as 08P01, so its words decide. A crashed or unreachable server, a
// full pool, an idle timeout, a shutdown and KILL are rerun. An unknown database, a wrong bind and
// query_timeout are not.
//
// Under retry.Serving, a server that is full, starting or out of reach counts as a remote failure.
// A conflict stays local. The log's error_type is PostgreSQL's SQLSTATE, or another server's error
// number.
//
// Policy.RetryIf and Policy.Diagnose are each asked once for a failure. For a driver that this
// package does not know, a Kind that may pass is enough for a rerun before COMMIT. An error from
// COMMIT also needs NotApplied.
//
// After a deadlock in MySQL, rolling back to a savepoint gives 1305. That is rerun too, unless the
// server shows InTx that there was no deadlock: the transaction is still open, or the session has
// never rolled back. On any other session, and outside InTx, a savepoint that DDL has committed
// looks like one that a deadlock has undone.
//
// Outside InTx, a connection that pgx loses during login is rerun, because nothing was sent. SQL
// Server's "too many connections" is not, and neither is an error for which pgx reports
// SafeToRetry.
//
// # Read-only sessions
//
//   - InTx knows a read-only session by PostgreSQL's 25006 and the 0A000 errors of a standby, by
//     MySQL's 1792, 1836 and 1290 for read_only, and by SQL Server's 3906.
//   - A transaction with ReadOnly in its options gets one run. Ask for read-only there: InTx can't
//     tell SET TRANSACTION READ ONLY, or a DSN that leads to a replica, from a failover.
//   - A *sql.Conn has no other session to offer, so it gets one run. So does a type that keeps its
//     *sql.DB in a named field, unless it also forwards Conn and Stats.
//   - IsRetryable alone is false for these errors. InTx diagnoses them as transient, so a RetryIf
//     built on IsRetryable reruns them.
//
// # COMMIT
//
// A driver that this package does not know may have a SQLState method too. Its error is a refusal
// only if the state proves a rollback: 40000, 40001, 40002, 40P01, 25P02, 25P03, or class 23 or P0.
// Any other, such as HY000, is ErrCommitUnknown.
//
// If your function swallows a statement's error, PostgreSQL rolls back at COMMIT, and you get an
// error. pgdriver would return nil, so with that driver InTx sends SELECT 1 before COMMIT, which
// costs a round trip.
//
// A driver's claim that a retry is safe is ignored at COMMIT. After a COMMIT that was applied and
// whose reply was lost, lib/pq returns driver.ErrBadConn, and pgx 5.9.0 and 5.12.0 report
// SafeToRetry.
//
// SQLite keeps a transaction open when it refuses COMMIT, and some drivers, such as glebarez 1.23,
// leave it so. Later writes on that connection would succeed and then be lost. InTx therefore sends
// ROLLBACK after a failed COMMIT, to any server but PostgreSQL, which needs none. The connection
// stays open, so a :memory: database survives.
//
// A type that wraps a *sql.DB hides the connection. There InTx begins through the wrapper's own
// BeginTx, and sends SQLite's COMMIT as a statement, so that it can still roll back. A trace shows
// that statement and then an empty transaction. SQLite refuses the statement as busy if your
// function left the Rows of a RETURNING open.
//
// InTx recognizes SQLite inside a tracing driver too, provided that driver keeps the real
// transaction in a field of type driver.Tx. With one that doesn't, pass the *sql.DB itself.
//
// # When the context ends
//
// A rollback gets 5 s of its own. With database/sql, a COMMIT under way when the context ends gets
// 100 ms more, since that keeps its outcome known. Then it is interrupted, and after a second it is
// left to finish in the background. With SQLite on a *sql.Conn or a wrapper, InTx waits out the
// busy timeout instead, so that it can roll back before you use the connection again.
package retrysql
