package sqlerr

// wordings holds the whole text of errors that have no type to know them by. The
// integration module gets each from its driver, and so notices a change.
var wordings = map[string]verdict{
	"invalid connection": {unavailable, inDoubt}, // mysql.ErrInvalidConn
	"conn closed":        {unavailable, inDoubt}, // pgconn.ErrConnClosed

	// target_session_attrs asks for a primary, and none has been promoted yet.
	"read only connection":          {notReady, inDoubt}, // pgconn.ErrReadOnlyConnection
	"server is in standby mode":     {notReady, inDoubt}, // pgconn.ErrStandbyConnection
	"session is read-only":          {notReady, inDoubt}, // lib/pq's conn.go
	"server is in hot standby mode": {notReady, inDoubt}, // the same

	// An earlier error was swallowed, so the transaction was rolled back instead.
	"commit unexpectedly resulted in rollback":                 {hopeless, refused}, // pgx.ErrTxCommitRollback
	"pq: could not complete operation in a failed transaction": {hopeless, refused}, // pq.ErrInFailedTransaction
}
