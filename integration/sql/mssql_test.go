package sql_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrysql"
)

// No SQL Server can be installed here, so the real driver talks to a server that
// knows just enough of its protocol, TDS. These are the types of a client's packets.
const (
	tdsBatch       = 1
	tdsTransaction = 14
	tdsLogin       = 16
	tdsPrelogin    = 18
)

// A tdsServer says yes to everything, but hands one request to fault.
type tdsServer struct {
	faultAt  int64 // counts the requests after login: BEGIN, the statement, COMMIT
	fault    func(conn *net.TCPConn, reply []byte)
	requests atomic.Int64
}

func (s *tdsServer) start(t *testing.T) (dsn string) {
	l := kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go s.serve(conn.(*net.TCPConn))
		}
	}()
	return "sqlserver://test:test@" + l.Addr().String() + "?encrypt=disable"
}

func (s *tdsServer) serve(conn *net.TCPConn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	done := append([]byte{0xfd}, make([]byte, 12)...)
	for header := make([]byte, 8); ; {
		if _, err := io.ReadFull(conn, header); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint16(header[2:]))-8)
		tokens := done
		switch header[0] {
		case tdsPrelogin:
			tokens = []byte{1, 0, 6, 0, 1, 0xff, 2} // encryption is not supported
		case tdsLogin:
			tokens = slices.Concat([]byte{0xad, 10, 0, 1, 0x74, 0, 0, 4, 0, 0, 0, 0, 0}, done)
		case tdsTransaction:
			tokens = slices.Concat([]byte{0xe3, 11, 0, 8, 8, 1, 0, 0, 0, 0, 0, 0, 0, 0}, done) // it has the ID 1
		}
		reply := tdsPacket(1, tokens)
		if (header[0] == tdsBatch || header[0] == tdsTransaction) && s.requests.Add(1) == s.faultAt {
			s.fault(conn, tokens)
			return
		}
		_, _ = conn.Write(reply)
	}
}

// tdsPacket frames a part of a reply. last is 1 if no more follows.
func tdsPacket(last byte, tokens []byte) []byte {
	return slices.Concat([]byte{4, last, 0, byte(8 + len(tokens)), 0, 0, 1, 0}, tokens)
}

func TestGoMssqldbLosesItsConnection(t *testing.T) {
	// The pause lets the client read what came, which a reset would discard.
	reset := func(conn *net.TCPConn) { time.Sleep(20 * time.Millisecond); _ = conn.SetLinger(0) }
	for name, fault := range map[string]func(*net.TCPConn, []byte){
		"a hang-up":            func(*net.TCPConn, []byte) {},
		"a reset":              func(conn *net.TCPConn, _ []byte) { reset(conn) },
		"a hang-up in a reply": func(conn *net.TCPConn, tokens []byte) { _, _ = conn.Write(tdsPacket(0, tokens[:len(tokens)-6])) },
		"a reset in a reply": func(conn *net.TCPConn, tokens []byte) {
			_, _ = conn.Write(tdsPacket(0, tokens[:len(tokens)-6]))
			reset(conn)
		},
	} {
		for i, step := range []string{"BEGIN", "a statement", "COMMIT"} {
			t.Run(name+" at "+step, func(t *testing.T) {
				s := &tdsServer{faultAt: int64(i + 1), fault: fault}
				err := inTx(openSQL(t, "sqlserver", s.start(t)), nil)(kit.Context(t), quietSQL(), statements(record(1)))
				if step == "COMMIT" {
					kit.Want(t, fmt.Sprint(err, " is unknown"), errors.Is(err, retrysql.ErrCommitUnknown), true)
					kit.Want(t, "requests", s.requests.Load(), 3)
					return
				}
				kit.Check(t, err)
				kit.Want(t, "requests", s.requests.Load(), s.faultAt+3)
			})
		}
	}
	t.Run("a reset before a statement is sent", func(t *testing.T) {
		s := &tdsServer{faultAt: 1, fault: func(conn *net.TCPConn, tokens []byte) { _, _ = conn.Write(tdsPacket(1, tokens)); reset(conn) }}
		kit.Check(t, inTx(openSQL(t, "sqlserver", s.start(t)), nil)(kit.Context(t), quietSQL(), func(tx session) error {
			time.Sleep(100 * time.Millisecond)
			return tx.exec(record(1))
		}))
		kit.Want(t, "requests", s.requests.Load(), 4)
	})
}
