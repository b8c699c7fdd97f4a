package sqlerr

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// A Verdict is what one error means for the work that failed with it.
type Verdict struct {
	Coded      bool // it has a server's code; see Code
	Answer     bool // the server is well, and refuses the statement
	MayPass    bool
	Conflict   bool // it may pass because it is a conflict, which says nothing of the server's health
	Full       bool // it may pass because there are too many connections
	NotApplied bool // the server undid the work, or there never was a session to do it in
}

// MayKnow reports whether Read may find anything in an error of type t.
func MayKnow(t reflect.Type) bool {
	if t.Implements(reflect.TypeFor[interface{ SQLState() string }]()) || t.Implements(reflect.TypeFor[interface{ Field(byte) string }]()) ||
		t.Implements(reflect.TypeFor[sqlServerError]()) || t.Implements(reflect.TypeFor[interface{ SafeToRetry() bool }]()) ||
		t == reflect.TypeFor[NotApplied]() {
		return true
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	path := t.PkgPath()
	return t.Name() == "MySQLError" || isSQLiteDriver(path) || isStreamError(t) || strings.HasSuffix(path, "/pgconn")
}

// Read judges an error of a type for which MayKnow is true. leaf says that it wraps nothing.
func Read(err error, leaf bool) Verdict {
	r := read(err)
	if r.server == unknown {
		if lostStream(err) {
			return unavailable.export()
		}
		_, marked := err.(NotApplied)
		if leaf {
			return InWords(fmt.Sprint(err))
		}
		return Verdict{NotApplied: marked || isConnectError(err)}
	}
	kind := r.verdict().kind
	v := kind.export()
	v.Coded = true
	v.Answer = !v.MayPass && kind != aftermath && r.server != standard && !interrupted(r)
	v.NotApplied = v.NotApplied && (!v.Full || r.server != sqlServer) // whose limits also apply within a session
	return v
}

// interrupted reports whether r is how a server says that a statement was cancelled, which
// a driver asks for when its context ends.
func interrupted(r report) bool {
	return r.state == "57014" || r.server == sqlite && r.numbers[0] == 9 || r.server == mysql && r.numbers[0] == 1317
}

// InWords judges the text of an error that has no type to know it by.
func InWords(text string) Verdict { return wordings[text].kind.export() }

func (k kind) export() Verdict {
	return Verdict{
		MayPass:    k == conflict || k == unavailable || k == notReady || k == full,
		Conflict:   k == conflict,
		Full:       k == full,
		NotApplied: k == conflict || k == notReady || k == full,
	}
}

// Code returns the SQLSTATE of an error whose Verdict is Coded, or else its server's number.
func Code(err error) string {
	r := read(err)
	if len(r.numbers) > 0 {
		return strconv.FormatInt(r.numbers[0], 10)
	}
	return r.state
}

// NotApplied marks a failure of a transaction that was certainly not committed.
type NotApplied struct{ Err error }

// Error goes through fmt, which survives a nil pointer in e.Err.
func (e NotApplied) Error() string { return fmt.Sprint(e.Err) }

// Unwrap returns the failure.
func (e NotApplied) Unwrap() error { return e.Err }

// isConnectError knows pgconn.ConnectError, in which pgx wraps all that goes wrong
// before a session is ready.
func isConnectError(err error) bool {
	t := reflect.TypeOf(err)
	return t.Kind() == reflect.Pointer && t.Elem().Name() == "ConnectError" && strings.HasSuffix(t.Elem().PkgPath(), "/pgconn")
}
