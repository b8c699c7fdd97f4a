//go:build servers && unix

package sql_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/proxy"
	"github.com/robustretry/retry/integration/internal/sandbox"
)

// startPgBouncer starts a pooler with one connection to target, as the given role.
func startPgBouncer(t *testing.T, target, role string, settings ...string) (addr string) {
	box := sandbox.New(t)
	host, port, err := net.SplitHostPort(target)
	kit.Check(t, err)
	config := fmt.Sprintf(`[databases]
postgres = host=%s port=%s user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = trust
auth_file = users
admin_users = test
pool_mode = transaction
default_pool_size = 1
server_login_retry = 1
ignore_startup_parameters = extra_float_digits
%s
`, host, port, role, box.Port, strings.Join(settings, "\n"))
	kit.Check(t, os.WriteFile(filepath.Join(box.Dir, "pgbouncer.ini"), []byte(config), 0o644))
	kit.Check(t, os.WriteFile(filepath.Join(box.Dir, "users"), []byte(`"test" ""`+"\n"), 0o644))
	box.Start(syscall.SIGTERM, "pgbouncer", "pgbouncer.ini")
	return box.Addr()
}

func TestPgBouncerServer(t *testing.T) {
	box := newPostgres(t)
	crash := startPostgres(box, syscall.SIGQUIT)
	restart := func() {
		crash() // unless it is down already
		crash = startPostgres(box, syscall.SIGQUIT)
	}
	direct := viaSQL(t, "pgx", postgresDSN(box.Addr(), "postgres"))

	for name, dial := range postgresDialers("postgres", "") {
		// In a session, the other drivers report any FATAL error as a closed connection.
		inSession := func(words string) string {
			if strings.HasPrefix(name, "pgx") {
				return words
			}
			return ""
		}
		t.Run("PostgreSQL crashes/"+name, func(t *testing.T) {
			direct.newLedger(t)
			db := dial(t, startPgBouncer(t, box.Addr(), "test"))
			start := sync.OnceFunc(restart)
			db.try(t, start, interrupted(crash, "SELECT 1")).wantRerun(inSession("server conn crashed?"))
			start() // in case there was no rerun
			direct.wantRows(t, 1)
		})
		t.Run("the server is lost in a COMMIT that is applied/"+name, func(t *testing.T) {
			direct.newLedger(t)
			db := dial(t, startPgBouncer(t, proxy.DropReply(t, box.Addr(), "commit"), "test"))
			db.try(t, nil, statements(record(1))).wantUnknown(inSession("server conn crashed?"))
			direct.wantRows(t, 1)
		})
		t.Run("out of server connections/"+name, func(t *testing.T) {
			addr := startPgBouncer(t, box.Addr(), "test", "query_wait_timeout = 0.1")
			holder := kit.Must(openSQL(t, "pgx", postgresDSN(addr, "postgres")).BeginTx(kit.Context(t), nil))
			release := func() { _ = holder.Rollback() }
			defer release()
			dial(t, addr).try(t, release, statements("SELECT 1")).wantRerun(inSession("query_wait_timeout"))
		})
		t.Run("out of client connections/"+name, func(t *testing.T) {
			addr := startPgBouncer(t, box.Addr(), "test", "max_client_conn = 1")
			holder := openSQL(t, "pgx", postgresDSN(addr, "postgres"))
			kit.Check(t, retry.DoVoid(kit.Context(t), kit.Patient(nil), holder.PingContext)) // once the check of the port has left
			r := dial(t, addr).try(t, func() { _ = holder.Close() }, statements("SELECT 1"))
			r.wantRerun("no more connections allowed")
			r.wantOverloaded()
		})
		t.Run("an unknown database/"+name, func(t *testing.T) {
			addr := startPgBouncer(t, box.Addr(), "test")
			postgresDialers("nowhere", "")[name](t, addr).try(t, nil, statements("SELECT 1")).wantOneRun("no such database")
		})
	}

	pooled := func(t *testing.T, role string, settings ...string) (db database, addr string) {
		addr = startPgBouncer(t, box.Addr(), role, settings...)
		return viaPool(t, postgresDSN(addr, "postgres")), addr
	}
	pause := func() { time.Sleep(time.Second) }
	t.Run("idle in a transaction", func(t *testing.T) {
		db, _ := pooled(t, "test", "idle_transaction_timeout = 0.2")
		db.try(t, nil, interrupted(pause, "SELECT 1")).wantRerun("idle transaction timeout")
	})
	t.Run("idle in the pool", func(t *testing.T) {
		_, addr := pooled(t, "test", "client_idle_timeout = 0.2")
		conn := kit.Must(pgconn.Connect(kit.Context(t), postgresDSN(addr, "postgres")))
		defer conn.Close(t.Context())
		_, err := conn.ReceiveMessage(kit.Context(t))
		kit.Want(t, fmt.Sprint(err, " is the timeout"), strings.Contains(fmt.Sprint(err), "client_idle_timeout"), true)
		kit.Want(t, "it is rerun", rerunBeforeCommit(t, err), true)
	})
	t.Run("KILL and RESUME", func(t *testing.T) {
		db, addr := pooled(t, "test")
		console := kit.Must(pgconn.Connect(kit.Context(t), postgresDSN(addr, "pgbouncer")))
		defer console.Close(t.Context())
		kill := func() {
			kit.Must(console.Exec(kit.Context(t), "KILL postgres").ReadAll())
			kit.Must(console.Exec(kit.Context(t), "RESUME postgres").ReadAll())
		}
		db.try(t, nil, interrupted(kill, "SELECT 1")).wantRerun("08P01")
	})
	t.Run("PostgreSQL is full", func(t *testing.T) {
		direct.exec(t, "CREATE ROLE limited LOGIN CONNECTION LIMIT 0")
		db, _ := pooled(t, "limited")
		r := db.try(t, func() { direct.exec(t, "ALTER ROLE limited CONNECTION LIMIT 5") }, statements("SELECT 1"))
		r.wantRerun("too many connections")
		r.wantOverloaded()
	})
	t.Run("an unknown role", func(t *testing.T) {
		db, _ := pooled(t, "stranger")
		db.try(t, nil, statements("SELECT 1")).wantOneRun("does not exist")
	})
	t.Run("a statement hits query_timeout", func(t *testing.T) {
		db, _ := pooled(t, "test", "query_timeout = 0.5")
		db.try(t, nil, statements("SELECT pg_sleep(2)")).wantOneRun("query timeout")
	})
	t.Run("a wrong bind", func(t *testing.T) {
		_, addr := pooled(t, "test")
		conn := kit.Must(pgconn.Connect(kit.Context(t), postgresDSN(addr, "postgres")))
		defer conn.Close(t.Context())
		direct.try(t, nil, func(session) error {
			return conn.ExecParams(kit.Context(t), "SELECT $1::int", nil, nil, nil, nil).Read().Err
		}).wantOneRun("08P01")
	})
	t.Run("PostgreSQL stays down for a while", func(t *testing.T) {
		db, _ := pooled(t, "test", "client_login_timeout = 0.5")
		crash()
		start := sync.OnceFunc(restart)
		defer start()
		db.try(t, start, statements("SELECT 1")).wantRerun("client_login_timeout (server down)")
	})
	t.Run("logins have been failing", func(t *testing.T) {
		db, _ := pooled(t, "test", "query_wait_timeout = 0.1")
		db.exec(t, "SELECT 1")
		crash()
		var err error
		for range 20 {
			err = db(kit.Context(t), kit.Patient(func(error) bool { return false }), statements("SELECT 1"))
			kit.Want(t, fmt.Sprint(err, " is rerun"), rerunBeforeCommit(t, err), true)
			if strings.Contains(fmt.Sprint(err), "server login has been failing") {
				return
			}
		}
		t.Errorf("PgBouncer never said so; its last error was %v", err)
	})
}

func (r trial) wantOverloaded() {
	r.t.Helper()
	kit.Want(r.t, "the first failure is an overload", len(r.rerun) > 0 && retry.Diagnose(r.rerun[0]).Kind == retry.KindOverloaded, true)
}
