package sqlerr

import (
	"slices"
	"strings"
)

const stateLength = 5

// postgresErrors is searched from the top. A state may be a whole class. Where a
// state has many causes, a row also says how the message begins.
//
// The states are from PostgreSQL's errcodes.txt.
var postgresErrors = []struct {
	state, message string
	kind           kind
}{
	{"40001", "", conflict},    // serialization_failure
	{"40P01", "", conflict},    // deadlock_detected
	{"57P01", "", unavailable}, // admin_shutdown
	{"57P02", "", unavailable}, // crash_shutdown
	{"57P03", "", notReady},    // cannot_connect_now
	{"57P05", "", unavailable}, // idle_session_timeout
	{"25P03", "", unavailable}, // idle_in_transaction_session_timeout
	{"53300", "", full},        // too_many_connections
	{"25006", "", readOnly},    // read_only_sql_transaction
	{"25P02", "", aftermath},   // in_failed_sql_transaction

	// feature_not_supported, in the words of PostgreSQL 15.
	{"0A000", "cached plan must not change result type", conflict},
	{"0A000", "cannot set transaction read-write mode during recovery", readOnly}, // lib/pq's BEGIN on a standby
	{"0A000", "cannot use serializable mode in a hot standby", readOnly},
	{"0A000", "cannot access temporary or unlogged relations during recovery", readOnly},

	// protocol_violation, which PgBouncer uses for all its own errors. These are
	// the words of PgBouncer 1.18, unless a file of a later release is named.
	{"08P01", "query_wait_timeout", full},
	{"08P01", "no more connections allowed", full},
	{"08P01", "client connections exceeded", full}, // client.c
	{"08P01", "server conn crashed?", unavailable},
	{"08P01", "server connection closed", unavailable},
	{"08P01", "server shutting down", unavailable}, // janitor.c
	{"08P01", "client_login_timeout", notReady},
	{"08P01", "client_idle_timeout", unavailable},
	{"08P01", "idle transaction timeout", unavailable},
	{"08P01", "suspend_timeout", unavailable},
	{"08P01", "database configuration changed", unavailable},
	{"08P01", "database removed", unavailable}, // also after KILL, which failover scripts send

	// PgBouncer cannot log in to PostgreSQL. Later releases say why.
	{"08P01", loginFailing + ", cached error: password authentication failed", hopeless},
	{"08P01", loginFailing + `, cached error: database "`, hopeless}, // does not exist
	{"08P01", loginFailing + `, cached error: role "`, hopeless},     // does not exist
	{"08P01", loginFailing, notReady},

	// PgBouncer 1.18 passes on PostgreSQL's refusal of a login without its state.
	{"08P01", "the database system is ", notReady}, // starting up, shutting down, …
	{"08P01", "sorry, too many clients already", full},
	{"08P01", "remaining connection slots are reserved", full},
	{"08P01", "too many connections for ", full}, // a role or a database

	{"08P01", "", hopeless}, // a wrong bind, an unknown database, query_timeout, …
	{"08007", "", hopeless}, // transaction_resolution_unknown
	{"08", "", unavailable}, // the other connection exceptions
}

const loginFailing = "server login has been failing"

func postgresKind(r report) kind {
	// A server may translate the message about a cached plan, but not this name.
	if r.state == "0A000" && r.routine == "RevalidateCachedQuery" {
		return conflict
	}
	for _, row := range postgresErrors {
		if strings.HasPrefix(r.state, row.state) && strings.HasPrefix(r.message, row.message) {
			return row.kind
		}
	}
	return hopeless
}

// doubtfulStates leave the outcome of PostgreSQL's COMMIT open. Its refusals cannot
// be listed instead, because a deferred trigger may raise any state.
var doubtfulStates = []string{
	"08",    // connection exceptions, and all that PgBouncer says
	"25P04", // transaction_timeout, which ends the session wherever it is
	"40003", // statement_completion_unknown
	"53",    // insufficient resources
	"57",    // shutdowns and cancellations
	"58",    // system errors
	"HY",    // general errors and timeouts of a gateway; PostgreSQL has no such class
	"XX",    // internal errors
}

// rollbackStates prove a rollback, whichever server answers COMMIT with them.
var rollbackStates = []string{
	"23",    // a deferred constraint is violated
	"40000", // transaction_rollback
	"40001", // serialization_failure
	"40002", // transaction_integrity_constraint_violation
	"40P01", // deadlock_detected
	"25P02", // in_failed_sql_transaction
	"25P03", // idle_in_transaction_session_timeout
	"P0",    // raised by PL/pgSQL, in a deferred trigger
}

// stateOutcome judges an SQLSTATE as the answer to COMMIT.
func stateOutcome(r report) outcome {
	isIn := func(states []string) bool {
		return slices.ContainsFunc(states, func(prefix string) bool { return strings.HasPrefix(r.state, prefix) })
	}
	switch {
	case len(r.state) != stateLength:
		return inDoubt
	case isIn(rollbackStates), r.server == postgres && !isIn(doubtfulStates):
		return refused
	}
	return inDoubt
}
