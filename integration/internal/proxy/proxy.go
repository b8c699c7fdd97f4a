// Package proxy stands between a client and a loopback server, and loses data.
package proxy

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry/integration/internal/kit"
)

// DropReply starts a proxy to target. The first time that a client says word, the
// proxy passes that on, waits for the server's reply, and hangs up instead.
func DropReply(t *testing.T, target, word string) (addr string) {
	l := kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	var used atomic.Bool
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			server := kit.Must(net.Dial("tcp", target))
			var doomed atomic.Bool
			go Relay(server, client, func(data []byte) bool {
				if bytes.Contains(bytes.ToLower(data), []byte(word)) && used.CompareAndSwap(false, true) {
					doomed.Store(true)
				}
				return true
			})
			go Relay(client, server, func([]byte) bool { return !doomed.Load() })
		}
	}()
	return l.Addr().String()
}

// Relay copies until pass refuses some data, or nothing has come for a minute.
func Relay(to, from net.Conn, pass func([]byte) bool) {
	defer to.Close()
	buf := make([]byte, 1<<16)
	for {
		_ = from.SetReadDeadline(time.Now().Add(time.Minute))
		n, err := from.Read(buf)
		if err != nil || !pass(buf[:n]) {
			return
		}
		_ = to.SetWriteDeadline(time.Now().Add(time.Minute))
		_, _ = to.Write(buf[:n])
	}
}
