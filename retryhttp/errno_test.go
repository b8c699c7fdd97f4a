package retryhttp_test

import (
	"io"
	"net"
	"os"
	"syscall"
	"testing"
)

func TestABrokenPipeIsTransientOnlyOnASocket(t *testing.T) {
	r, w, err := os.Pipe()
	matches(t, err, nil)
	defer w.Close()
	_ = r.Close()
	_, err = w.WriteString("x")
	judged(t, "a local pipe", err, false)

	addr, _ := serveTCP(t, func(conn *net.TCPConn, _ int64) { _, _ = io.WriteString(conn, "x") })
	conn := must(net.Dial("tcp", addr))
	defer conn.Close()
	_, err = io.Copy(w, impatientConn{conn})
	judged(t, "from a socket into that pipe", err, false)
	_, err = io.Copy(impatientConn{conn}, zeros{})
	judged(t, "into a socket", err, true)
	_, err = conn.Write([]byte("x"))
	judged(t, "and again", err, true)
}

// These errors are built as Go's source builds them, since no one system gives them all.
func TestOtherSystemsErrors(t *testing.T) {
	op := func(op, call string, errno syscall.Errno) error {
		return &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(call, errno)}
	}
	lookup := func(call string, errno syscall.Errno) error { // as newDNSError and winError do
		return &net.OpError{Op: "dial", Err: &net.DNSError{Err: os.NewSyscallError(call, errno).Error(), Name: "a.test"}}
	}
	const english = "getaddrinfow: This is usually a temporary error during hostname resolution and means that the local server did not receive a response from an authoritative server."
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"macOS: a write as the peer closes": {op("write", "write", syscall.EPROTOTYPE), true},
		"macOS: a write after that":         {op("write", "write", syscall.ENOTCONN), true},
		"macOS: a read after that":          {op("read", "read", syscall.ENOTCONN), true},
		"macOS: an upload of a file":        {op("readfrom", "sendfile", syscall.ENOTCONN), true},
		"Windows: WSAENOTCONN":              {op("write", "wsasend", 10057), true},
		"a socket of the wrong type":        {op("dial", "connect", syscall.EPROTOTYPE), false},
		"a file system that is gone":        {&os.PathError{Op: "read", Err: syscall.ENOTCONN}, false},
		"Windows: WSATRY_AGAIN":             {lookup("getaddrinfow", 11002), true},
		"in the words that Windows gives":   {&net.DNSError{Err: english}, true},
		"Windows: SERVFAIL":                 {lookup("dnsquery", 9002), true},
		"Windows: a query times out":        {lookup("dnsquery", 1460), true},
		"Windows: WSANO_RECOVERY":           {lookup("getaddrinfow", 11003), false},
	} {
		judged(t, name, c.err, c.want)
	}
}
