// Package neterr knows what the errors of the network mean.
package neterr

import (
	"io"
	"net"
	"os"
	"reflect"
	"runtime"
	"slices"
	"syscall"
)

// Transient reports whether err itself, without what it wraps, is a failed
// connection. It does not ask for net.Error, which a missing file satisfies, or
// for Temporary, which is false for a refused connection.
func Transient(err error) bool {
	switch e := err.(type) {
	case syscall.Errno:
		return connectionFailed(e)
	case *net.DNSError:
		return !e.IsNotFound && (e.IsTemporary || e.IsTimeout)
	case *net.OpError:
		return e.Op == "dial" && dialFailed(e.Err)
	}
	if reflect.TypeOf(err) == newType {
		return err == io.EOF || err == io.ErrUnexpectedEOF || lostInWords(err.Error())
	}
	if code, ok := resetCode(err); ok {
		return slices.Contains(transientResets, code)
	}
	return lostInWords(Words(err))
}

// dialFailed knows the errors that pass only when they come from connecting. A
// missing file, or a bind to an address that is not ours, has the same number.
func dialFailed(err error) bool {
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

func connectionFailed(errno syscall.Errno) bool {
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
