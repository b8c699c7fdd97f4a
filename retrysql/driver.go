package retrysql

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"strings"
)

// A driverKind names the drivers whose COMMIT needs care.
type driverKind int

const (
	otherDriver  driverKind = iota
	sqliteDriver            // may leave a transaction open when COMMIT is refused
	bunDriver               // returns nil from a COMMIT that rolled back
)

// maxWrappers ends the search in a transaction that refers to itself.
const maxWrappers = 16

// driverOf tells whose transaction tx is, by the package of the innermost driver.Tx.
//
// It has only tx to go by, because a Beginner need not show its *sql.DB, and the
// Driver of that may be a wrapper for tracing. Asking the server would cost a round
// trip, and a question that PostgreSQL did not understand would fail the transaction.
func driverOf(tx *sql.Tx) driverKind {
	v := reflect.Indirect(reflect.ValueOf(tx))
	for range maxWrappers {
		inner := wrappedTx(v)
		if !inner.IsValid() {
			break
		}
		v = inner
	}
	switch {
	case !v.IsValid():
		return otherDriver
	case strings.Contains(v.Type().PkgPath(), "sqlite"): // a fork too, since a miss could lose writes
		return sqliteDriver
	case strings.HasSuffix(v.Type().PkgPath(), "/bun/driver/pgdriver"):
		return bunDriver
	}
	return otherDriver
}

// wrappedTx returns what the first field of v that is declared as a driver.Tx holds,
// or else the zero Value.
func wrappedTx(v reflect.Value) reflect.Value {
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	for i := range v.NumField() { //nolint:modernize // v.Fields allocates
		if field := v.Field(i); field.Type() == reflect.TypeFor[driver.Tx]() {
			return reflect.Indirect(field.Elem())
		}
	}
	return reflect.Value{}
}
