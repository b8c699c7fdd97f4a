package sqlerr

import (
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
)

// A report is what a server said, taken out of its driver's error type.
type report struct {
	server  server
	state   string  // the SQLSTATE
	routine string  // the function in PostgreSQL that raised the error
	numbers []int64 // the code of any other server; SQL Server may send several
	message string
}

type server int

const (
	unknown server = iota
	postgres
	mysql
	sqlite
	sqlServer
	standard // any server, known only by an SQLSTATE
)

// read returns the zero report for an error of no driver that it knows.
func read(err error) report {
	// The methods and fields of a struct that embeds a nil pointer panic.
	defer func() { _ = recover() }()

	v := reflect.Indirect(reflect.ValueOf(err))
	if !v.IsValid() {
		return report{}
	}
	switch e := err.(type) {
	case interface{ SQLState() string }:
		r := report{server: standard, state: e.SQLState(), message: text(v, "Message"), routine: text(v, "Routine")}
		// pgx and lib/pq have the fields of PostgreSQL's protocol. The drivers of other
		// databases, such as godror, have only the method.
		if field(v, "Routine").IsValid() && field(v, "Severity").IsValid() {
			r.server = postgres
		}
		return r
	case interface{ Field(byte) string }: // bun
		if len(e.Field('C')) == stateLength {
			return report{server: postgres, state: e.Field('C'), message: e.Field('M'), routine: e.Field('R')}
		}
	case sqlServerError:
		return report{server: sqlServer, numbers: sqlServerNumbers(e, field(v, "All"))}
	}
	if v.Type().Name() == "MySQLError" { // go-sql-driver, which has fields but no methods for them
		return numbered(mysql, field(v, "Number"), text(v, "Message"))
	}
	if isSQLiteDriver(v.Type().PkgPath()) { // elsewhere, the name Code is too common to trust
		return numbered(sqlite, sqliteCode(err, v), "")
	}
	return report{}
}

// numbered returns the zero report if code is not an integer.
func numbered(s server, code reflect.Value, message string) report {
	var number int64
	switch {
	case code.CanInt():
		number = code.Int()
	case code.CanUint():
		number = int64(code.Uint())
	default:
		return report{}
	}
	if s == sqlite {
		number &= 0xff // an extended result code has the primary one in its low byte
	}
	return report{server: s, numbers: []int64{number}, message: message}
}

// sqliteModules are the SQLite libraries whose errors have SQLite's result codes. A path
// that merely has the word in it may be a program's own package, with codes of its own.
var sqliteModules = []string{
	"modernc.org/sqlite",
	"github.com/mattn/go-sqlite3",
	"github.com/glebarez/go-sqlite",
	"github.com/ncruces/go-sqlite3",
}

func isSQLiteDriver(pkgPath string) bool {
	return slices.ContainsFunc(sqliteModules, func(module string) bool {
		rest, found := strings.CutPrefix(pkgPath, module)
		return found && (rest == "" || rest[0] == '/')
	})
}

// sqliteCodeTypes are result codes that are errors by themselves.
var sqliteCodeTypes = []string{
	"ErrorCode", "ExtendedErrorCode", // ncruces
	"ErrNo", "ErrNoExtended", // mattn
}

// sqliteCode finds the result code of err, whose value is v.
func sqliteCode(err error, v reflect.Value) reflect.Value {
	if slices.Contains(sqliteCodeTypes, v.Type().Name()) {
		return v
	}
	// modernc, glebarez and ncruces have a method. No interface can name it, as
	// ncruces's returns a type of its own. The name must stay a constant, or the
	// linker will keep every exported method of the program.
	method := reflect.ValueOf(err).MethodByName("Code")
	if method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1 {
		return method.Call(nil)[0]
	}
	return field(v, "Code") // mattn
}

// sqlServerError is the error of go-mssqldb.
type sqlServerError interface{ SQLErrorNumber() int32 }

// isStreamError knows go-mssqldb's StreamError, which holds a cause but does not unwrap.
func isStreamError(t reflect.Type) bool {
	return t.Name() == "StreamError" && strings.HasSuffix(t.PkgPath(), "/go-mssqldb")
}

// lostStream reports whether err is a StreamError for a reply that was cut, and not garbled.
func lostStream(err error) bool {
	v := reflect.Indirect(reflect.ValueOf(err))
	if !v.IsValid() || !isStreamError(v.Type()) {
		return false
	}
	inner := field(v, "InnerError")
	if !inner.IsValid() {
		return false
	}
	cause, _ := reflect.TypeAssert[error](inner)
	_, onNetwork := errors.AsType[net.Error](cause)
	return onNetwork || errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF)
}

// sqlServerNumbers lists the last error of a reply and then all of them. The last
// may be a mere consequence, as when a deadlock ends a stored procedure.
func sqlServerNumbers(last sqlServerError, all reflect.Value) []int64 {
	numbers := []int64{int64(last.SQLErrorNumber())}
	if all.Kind() != reflect.Slice {
		return numbers
	}
	for i := range all.Len() {
		number := field(all.Index(i), "Number")
		if number.CanInt() {
			numbers = append(numbers, number.Int())
		}
	}
	return numbers
}

// field returns the zero Value unless v is a struct with that field.
func field(v reflect.Value, name string) reflect.Value {
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return v.FieldByName(name)
}

// text returns a field that is a string, or else "".
func text(v reflect.Value, name string) string {
	f := field(v, name)
	if f.Kind() != reflect.String {
		return ""
	}
	return f.String()
}
