package generated

import (
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrysql"
)

// A backend speaks just enough of PostgreSQL's protocol for pgx. Its first write,
// be it a statement or a COPY that it has read to the end, meets a conflict.
type backend struct{ writes atomic.Int64 }

const conflict = "40001"

func (b *backend) write(tag string) pgproto3.BackendMessage {
	if b.writes.Add(1) == 1 {
		return &pgproto3.ErrorResponse{Severity: "ERROR", Code: conflict}
	}
	return &pgproto3.CommandComplete{CommandTag: []byte(tag)}
}

func (b *backend) answer(request pgproto3.FrontendMessage) []pgproto3.BackendMessage {
	type messages = []pgproto3.BackendMessage
	ready := &pgproto3.ReadyForQuery{TxStatus: 'I'}
	column := &pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("n"), DataTypeOID: pgtype.Int4OID}}}
	switch request := request.(type) {
	case *pgproto3.StartupMessage:
		return messages{&pgproto3.AuthenticationOk{}, &pgproto3.ParameterStatus{Name: "client_encoding", Value: "UTF8"},
			&pgproto3.ParameterStatus{Name: "standard_conforming_strings", Value: "on"}, ready}
	case *pgproto3.Sync: // CopyFrom has asked for the types of the columns
		return messages{&pgproto3.ParseComplete{}, &pgproto3.ParameterDescription{}, column, ready}
	case *pgproto3.CopyDone:
		return messages{b.write("COPY 0"), ready}
	case *pgproto3.Query:
		switch verb, _, _ := strings.Cut(request.String, " "); verb {
		case "copy":
			return messages{&pgproto3.CopyInResponse{OverallFormat: 1}}
		case "select":
			return messages{column, &pgproto3.DataRow{Values: [][]byte{[]byte("7")}}, &pgproto3.CommandComplete{}, ready}
		}
		return messages{b.write("INSERT 0 1"), ready}
	}
	return nil
}

func (b *backend) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	wire := pgproto3.NewBackend(conn, conn)
	for receive := wire.ReceiveStartupMessage; ; receive = wire.Receive {
		request, err := receive()
		if _, done := request.(*pgproto3.Terminate); err != nil || done {
			return
		}
		for _, message := range b.answer(request) {
			wire.Send(message)
		}
		_ = wire.Flush() // the next receive reports a lost connection
	}
}

func newPool(t *testing.T) (*RetryingPool, *backend) {
	b, l := new(backend), kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			running.Go(func() { b.serve(conn) })
		}
	})
	pool := kit.Must(pgxpool.New(kit.Context(t), "postgres://user@"+l.Addr().String()+"/db?sslmode=disable&default_query_exec_mode=simple_protocol"))
	t.Cleanup(func() {
		pool.Close()
		_ = l.Close()
		running.Wait()
	})
	p := timed()
	p.RetryIf = retry.Or(retry.IsRetryable, retrysql.IsRetryable)
	return NewRetryingPool(pool, p), b
}

func TestAPoolRetriesAStatement(t *testing.T) {
	pool, b := newPool(t)
	kit.Want(t, "rows", kit.Must(pool.Exec(kit.Context(t), "insert into t values ($1)", 1)).RowsAffected(), 1)
	kit.Want(t, "attempts", b.writes.Load(), 2)
}

func TestAPoolsRowsOutliveTheCall(t *testing.T) {
	pool, _ := newPool(t)
	rows := kit.Must(pool.Query(kit.Context(t), "select n from t"))
	kit.Want(t, "the row", kit.Must(pgx.CollectExactlyOneRow(rows, pgx.RowTo[int])), 7)
}

// A retry would find the rows used up, copy none, and succeed.
func TestAPoolReportsAFailedCopy(t *testing.T) {
	pool, b := newPool(t)
	n, err := pool.CopyFrom(kit.Context(t), pgx.Identifier{"t"}, []string{"n"}, pgx.CopyFromRows([][]any{{1}, {2}}))
	if cause, ok := errors.AsType[*pgconn.PgError](err); !ok || cause.Code != conflict {
		t.Errorf("got %d rows and %v, want the conflict", n, err)
	}
	kit.Want(t, "attempts", b.writes.Load(), 1)
}
