// Package neterr knows what the errors of the network mean.
package neterr

import (
	"net"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/robustretry/retry/internal/errtree"
)

// A Verdict is what one error says about a connection, without what it wraps.
type Verdict struct {
	Failed     bool // for a reason that may pass
	Overloaded bool // and that reason is load
	NotApplied bool // there never was a connection to send a request on
}

// MayKnow reports whether Read, Words or Flattened may find anything in an error of type t.
func MayKnow(t reflect.Type) bool {
	// The As of a wrapper, such as AWS's, would only walk the errors that are read next anyway.
	wraps := t.Implements(reflect.TypeFor[interface{ Unwrap() error }]())
	if !wraps && t.Implements(reflect.TypeFor[interface{ As(any) bool }]()) {
		return true
	}
	path := packageOf(t)
	return isWordsPackage(path) || path == "net" || path == "crypto/x509" || strings.HasSuffix(path, "http2")
}

// Read does not ask for net.Error, which a missing file satisfies, or for Temporary,
// which is false for a refused connection.
func Read(err error) Verdict {
	if e, ok := err.(*net.DNSError); ok {
		return Verdict{Failed: !e.IsNotFound && (e.IsTemporary || e.IsTimeout || windowsSaysTryAgain(e.Err)), NotApplied: true}
	}
	if code, ok := resetCode(err); ok {
		return Verdict{Failed: slices.Contains(transientResets, code), Overloaded: code == resetRefused}
	}
	// These are known by name, because importing crypto/tls would add a megabyte to a program.
	t := reflect.TypeOf(err)
	return Verdict{NotApplied: packageOf(t) == "crypto/x509" || t.String() == "*tls.CertificateVerificationError"}
}

// windowsSaysTryAgain reads a DNSError's text, because on Windows package net sets no flag
// and drops the number.
func windowsSaysTryAgain(text string) bool {
	call, message, _ := strings.Cut(text, ": ")
	if call != "getaddrinfow" && call != "dnsquery" {
		return false
	}
	const tryAgain, serverFailure, timeout = syscall.Errno(11002), syscall.Errno(9002), syscall.Errno(1460)
	return message == tryAgain.Error() || message == serverFailure.Error() || message == timeout.Error() ||
		strings.HasPrefix(message, "This is usually a temporary error") // tryAgain's text, wherever it is read
}

func packageOf(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		return t.Elem().PkgPath()
	}
	return t.PkgPath()
}

// DialFailed knows the errors that pass only when they come from connecting. A
// missing file, or a bind to an address that is not ours, has the same number.
func DialFailed(err error) bool {
	if call, ok := err.(*os.SyscallError); ok && call != nil && call.Syscall != "bind" {
		err = call.Err
	}
	errno, _ := err.(syscall.Errno)
	switch errno {
	case syscall.ENOENT, // the Unix socket of a server that has stopped
		syscall.EADDRNOTAVAIL, // no local port is left
		10048, 10055:          // the same on Windows: WSAEADDRINUSE and WSAENOBUFS
		return true
	}
	return false
}

// TransferFailed knows the errors that pass only when they come from a socket that had
// connected. macOS gives them when the peer closes during a write.
func TransferFailed(err error) bool {
	call, _ := err.(*os.SyscallError)
	if call == nil {
		return false
	}
	errno, _ := call.Err.(syscall.Errno)
	const notConnected = 10057 // WSAENOTCONN
	return (errno == syscall.EPROTOTYPE || errno == syscall.ENOTCONN || errno == notConnected) &&
		slices.Contains([]string{"read", "write", "writev", "sendfile", "splice", "wsarecv", "wsasend", "transmitfile"}, call.Syscall)
}

// LocalPipeBroke reports whether e is a write to a pipe whose reader has gone, as when the
// output goes to head. A socket gives the same number, but in a net.OpError.
func LocalPipeBroke(e *os.PathError) bool {
	return e != nil && e.Op == "write" && errtree.Is(e.Err, syscall.EPIPE)
}

// ConnectionFailed reports whether errno is a connection's failure that may pass.
func ConnectionFailed(errno syscall.Errno) bool {
	switch errno {
	case syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE,
		syscall.ENETDOWN, syscall.ENETUNREACH, syscall.ENETRESET, syscall.EHOSTUNREACH:
		return true

	// On Windows the constants above are invented numbers that no socket
	// returns. These are the real ones, which no other system uses.
	case 10050, 10051, 10052, 10064, 10065, // network or host down, unreachable or reset
		10053, 10054, // aborted, reset
		10060,       // timed out, though its Timeout method says no
		10061, 1225: // refused
		return true
	}
	const netnameDeleted = 64 // a reset on Windows, something else elsewhere
	return runtime.GOOS == "windows" && errno == netnameDeleted ||
		errno.Error() == "host is down" // EHOSTDOWN, a name that some ports lack
}
