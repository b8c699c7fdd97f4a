package sqlerr

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The real drivers are tested in the integration module. These have their shapes.
type (
	pgError    struct{ Code, Message, Severity, Routine string }
	bunError   map[byte]string
	MySQLError struct {
		Number  uint16
		Message string
	}
	mssqlError struct{ Number int32 }
)

func pg(code, message string) error { return &pgError{Code: code, Message: message} }

func (e *pgError) Error() string           { return e.Code + " " + e.Message }
func (e *pgError) SQLState() string        { return e.Code }
func (e bunError) Error() string           { return e['C'] }
func (e bunError) Field(k byte) string     { return e[k] }
func (e *MySQLError) Error() string        { return fmt.Sprint(e.Number, " ", e.Message) }
func (e mssqlError) Error() string         { return fmt.Sprint(e.Number) }
func (e mssqlError) SQLErrorNumber() int32 { return e.Number }

func TestOverloaded(t *testing.T) {
	for want, errs := range map[bool][]error{
		true: {
			pg("53300", ""), bunError{'C': "53300"},
			pg("08P01", "query_wait_timeout"), pg("08P01", "no more connections allowed (max_client_conn)"),
			&MySQLError{1040, ""}, &MySQLError{1203, ""}, &MySQLError{1226, "exceeded the 'max_user_connections' resource"},
			mssqlError{10928},
		},
		false: {
			nil, errors.New("too many connections"),
			fmt.Errorf("it does not unwrap: %w", pg("53300", "")),
			pg("40001", ""), pg("53100", ""), pg("08P01", "server conn crashed?"),
			&MySQLError{1213, ""}, &MySQLError{1226, "exceeded the 'max_questions' resource"},
			mssqlError{1040},
		},
	} {
		for _, err := range errs {
			if Read(err, true).Full != want {
				t.Errorf("Overloaded(%v) is not %v", err, want)
			}
		}
	}
}

// A lost connection may hide a COMMIT that was applied, and so may a pooler that gives up.
func TestNoConnectionFailureRefusesCommit(t *testing.T) {
	var errs []error
	for _, row := range postgresErrors {
		if row.state == "25P03" {
			continue // the server rolled back while it was still waiting for COMMIT
		}
		errs = append(errs, pg((row.state + "000")[:stateLength], row.message))
	}
	for _, row := range mysqlErrors {
		errs = append(errs, &MySQLError{uint16(row.number), row.words})
	}
	for _, row := range sqlServerErrors {
		errs = append(errs, mssqlError{int32(row.number)})
	}
	for words := range wordings {
		errs = append(errs, errors.New(words))
	}
	for _, err := range errs {
		k := judge(err).kind
		if (k == unavailable || k == notReady || k == full) && RefusesCommit(err) {
			t.Errorf("%v counts as a refusal", err)
		}
	}
}

func TestNoRowHidesAnother(t *testing.T) {
	for _, row := range postgresErrors {
		if postgresKind(report{state: row.state, message: row.message}) != row.kind {
			t.Errorf("%v is hidden", row)
		}
	}
	for _, table := range [][]row{mysqlErrors, sqliteErrors, sqlServerErrors} {
		for _, row := range table {
			if lookUp(table, report{numbers: []int64{row.number}, message: row.words}) != (verdict{row.kind, row.commit}) {
				t.Errorf("%v is hidden", row)
			}
		}
	}
}

func TestOddErrorsMeanNothing(t *testing.T) {
	type embedsNil struct{ *pgError }
	type numbers struct{ Number uint16 }
	textNumber := func() error {
		type MySQLError struct {
			error
			Number string
		}
		return MySQLError{errors.ErrUnsupported, "1040"}
	}
	nilNumber := func() error {
		type MySQLError struct {
			error
			*numbers
		}
		return MySQLError{error: errors.ErrUnsupported}
	}
	for name, err := range map[string]error{
		"nil":                           nil,
		"a nil pointer":                 (*pgError)(nil),
		"a nil map":                     bunError(nil),
		"a method behind a nil pointer": embedsNil{},
		"a field behind a nil pointer":  nilNumber(),
		"a field of another type":       textNumber(),
	} {
		if err != nil && Read(err, true).MayPass || ReadOnly(err) || RefusesCommit(err) || EndsTransaction(err) || FromSQLite(err) {
			t.Errorf("%s has a meaning", name)
		}
	}
}

func TestItImportsNeitherSQLNorRetry(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, banned := range []string{"database/sql", "database/sql/driver", "github.com/robustretry/retry"} {
		if slices.Contains(strings.Fields(string(out)), banned) {
			t.Errorf("it imports %s", banned)
		}
	}
}
