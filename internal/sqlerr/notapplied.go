package sqlerr

import (
	"fmt"
	"net"
	"reflect"
	"strings"
)

// NotApplied marks a failure of a transaction that was certainly not committed.
type NotApplied struct{ Err error }

// Error goes through fmt, which survives a nil pointer in e.Err.
func (e NotApplied) Error() string { return fmt.Sprint(e.Err) }

// Unwrap returns the failure.
func (e NotApplied) Unwrap() error { return e.Err }

// ProvesNotApplied reports whether err shows that a statement or a transaction had no
// effect, even if nobody knows whether COMMIT was sent. That is so if the server
// undid it in a conflict, or if there never was a session to send it in.
func ProvesNotApplied(err error) bool {
	switch e := err.(type) {
	case NotApplied, *net.DNSError:
		return true
	case *net.OpError:
		return e.Op == "dial"
	}
	switch judge(err).kind {
	case conflict, notReady:
		return true
	case full:
		return read(err).server != sqlServer // whose limits also apply within a session
	}
	return isConnectError(err)
}

// isConnectError knows pgconn.ConnectError, in which pgx wraps all that goes wrong
// before a session is ready.
func isConnectError(err error) bool {
	t := reflect.TypeOf(err)
	return t != nil && t.Kind() == reflect.Pointer && t.Elem().Name() == "ConnectError" && strings.HasSuffix(t.Elem().PkgPath(), "/pgconn")
}
