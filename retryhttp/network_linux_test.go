package retryhttp_test

import (
	"io"
	"net"
	"syscall"
	"testing"
)

// Dialling twice from one port fails as it does when every port is in use.
func TestNoLocalPortLeftIsTransient(t *testing.T) {
	addr, _ := serveTCP(t, func(conn *net.TCPConn, _ int64) { _, _ = io.Copy(io.Discard, conn) })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) })
	}}
	first := must(dialer.Dial("tcp", addr))
	defer first.Close()
	dialer.LocalAddr = first.LocalAddr()
	_, err := dialer.Dial("tcp", addr)
	matches(t, err, syscall.EADDRNOTAVAIL)
	judged(t, "no port", err, true)

	dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} // the bind fails, so nothing is sent
	_, err = dialer.Dial("tcp", addr)
	matches(t, err, syscall.EADDRNOTAVAIL)
	judged(t, "a wrong bind", err, false)
}
