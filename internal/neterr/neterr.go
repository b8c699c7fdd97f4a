// Package neterr knows what the errors of the network mean.
package neterr

import (
	"io"
	"net"
	"runtime"
	"syscall"
)

// Transient reports whether err itself, without what it wraps, is a failed
// connection. It does not ask for
// net.Error, which a missing file satisfies, or for Temporary, which is false
// for a refused connection.
func Transient(err error) bool {
	switch e := err.(type) {
	case syscall.Errno:
		return connectionFailed(e) || e.Timeout()
	case *net.DNSError:
		return !e.IsNotFound && (e.IsTemporary || e.IsTimeout)
	case interface{ As(any) bool }:
		var reset streamError
		if e.As(&reset) {
			return reset.Code == http2InternalError || reset.Code == http2RefusedStream
		}
	}
	return err == io.EOF || err == io.ErrUnexpectedEOF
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

// streamError has the fields of net/http's unexported HTTP/2 stream error,
// whose As method fills any struct of that shape.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (streamError) Error() string { return "HTTP/2 stream error" }

const (
	http2InternalError = 2
	http2RefusedStream = 7
)
