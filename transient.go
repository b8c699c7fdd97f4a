package retry

import (
	"io"
	"net"
	"runtime"
	"syscall"
)

// IsTransient reports whether err is a connection failure or a timeout that no
// inner policy has exhausted (see [IsExhausted]). These are transient:
//
//   - a connection that was refused, reset, aborted or broken, and a network or
//     host that is down or unreachable, on Unix and on Windows;
//   - an error whose Timeout method says so, [context.DeadlineExceeded] included;
//   - a temporary DNS failure;
//   - an HTTP/2 stream reset with INTERNAL_ERROR or REFUSED_STREAM;
//   - [io.ErrUnexpectedEOF], and an [io.EOF] that is wrapped in another error.
//
// A bare io.EOF is not: it is how readers and streams say that they ended well,
// and their callers compare it with ==. Where it means that a peer hung up, wrap
// it, as [net/http.Client] does. An unknown host, a bad certificate, a TLS alert
// and [context.Canceled] are not transient either.
//
// Transient does not mean harmless to repeat: the request may have been applied.
func IsTransient(err error) bool {
	return err != io.EOF && inTree(err, transient) && !IsExhausted(err)
}

// transient judges one error, without unwrapping it. It does not ask for
// net.Error, which a missing file satisfies, or for Temporary, which is false
// for a refused connection.
func transient(err error) bool {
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
	return err == io.EOF || err == io.ErrUnexpectedEOF || timedOut(err)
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
