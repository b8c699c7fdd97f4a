// Package sqlerr knows what the errors of SQL drivers and servers mean.
//
// It imports no driver, and not database/sql either, so that a program without a
// database can use it at little cost. Each function judges one error, without
// what that wraps: use it with [errtree.Any].
package sqlerr

import (
	"fmt"
	"strings"

	"github.com/robustretry/retry/internal/errtree"
)

// ReadOnly reports whether err says that the session may not write. Running the
// transaction again can help only in another session.
func ReadOnly(err error) bool { return judge(err).kind == readOnly }

// RefusesCommit reports whether err, as the answer to COMMIT, proves that nothing
// was applied.
//
// What a driver says about being safe to retry is no proof: pgx 5.9 and 5.12
// (SafeToRetry) and lib/pq (driver.ErrBadConn) say it after a COMMIT that was
// applied and whose reply was lost.
func RefusesCommit(err error) bool { return judge(err).commit == refused }

// EndsTransaction reports whether err, as the answer to COMMIT, leaves nothing to
// roll back. That holds for all of PostgreSQL's errors, and for an SQLSTATE that
// proves a rollback.
func EndsTransaction(err error) bool {
	r := read(err)
	return r.server == postgres || r.server == standard && stateOutcome(r) == refused
}

// NoSuchSavepoint reports whether err is how MySQL says that a savepoint does not exist.
func NoSuchSavepoint(err error) bool {
	r := read(err)
	return r.server == mysql && r.numbers[0] == noSuchObject && r.verdict().kind == conflict
}

// FromSQLite reports whether err has an SQLite result code.
func FromSQLite(err error) bool { return read(err).server == sqlite }

// NothingToRollBack reports whether err is SQLite's answer to a ROLLBACK outside
// a transaction. It has no code of its own; the words are from SQLite's vdbe.c.
func NothingToRollBack(err error) bool {
	return FromSQLite(err) && strings.Contains(fmt.Sprint(err), "no transaction is active")
}

// A verdict is what an error means.
type verdict struct {
	kind   kind
	commit outcome // if the error is the answer to COMMIT
}

// A kind is a cause of failure.
type kind int

const (
	hopeless    kind = iota // waiting will not help, as far as we know
	conflict                // another transaction, or a change of schema, got in the way
	unavailable             // the connection is lost, or the server failed in the midst of its work
	notReady                // the server turned a login away, for now
	full                    // there are too many connections
	readOnly                // the session may not write
	aftermath               // it only follows from an earlier error, which is the one to judge
)

// An outcome is what became of a COMMIT that failed.
type outcome int

const (
	inDoubt outcome = iota
	refused
)

func judge(err error) verdict {
	r := read(err)
	if r.server == unknown && err != nil && !errtree.IsNil(err) && errtree.IsLeaf(err) {
		return wordings[fmt.Sprint(err)] // fmt survives an Error method that panics
	}
	return r.verdict()
}

func (r report) verdict() verdict {
	switch r.server {
	case postgres, standard:
		return verdict{postgresKind(r), stateOutcome(r)}
	case mysql:
		return lookUp(mysqlErrors, r)
	case sqlite:
		return lookUp(sqliteErrors, r)
	case sqlServer:
		return lookUp(sqlServerErrors, r)
	}
	return verdict{}
}
