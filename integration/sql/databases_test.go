//go:build servers && unix

package sql_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	_ "github.com/uptrace/bun/driver/pgdriver"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/proxy"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/retrysql"
)

// A dialer opens a database at an address, through one driver.
type dialer func(t *testing.T, addr string) database

func viaPool(t *testing.T, dsn string) database {
	pool := kit.Must(pgxpool.New(kit.Context(t), fmt.Sprint(dsn, "&pool_max_conns=", workers)))
	t.Cleanup(pool.Close) // which blocks if a connection was never returned

	begin := func(ctx context.Context) (pgx.Tx, error) {
		return pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.Serializable})
	}
	return inTxFunc(begin)
}

func inTxFunc(begin func(context.Context) (pgx.Tx, error)) database {
	return func(ctx context.Context, p retry.Policy, f func(session) error) error {
		_, err := retrysql.InTxFunc(ctx, begin, p, func(ctx context.Context, tx pgx.Tx) (bool, error) {
			return true, f(session{
				exec: func(query string) error { _, err := tx.Exec(ctx, query); return err },
				scan: func(query string, into *int) error { return tx.QueryRow(ctx, query).Scan(into) },
			})
		})
		return err
	}
}

func newPostgres(t *testing.T) *sandbox.Box {
	box := sandbox.New(t)
	box.Run("initdb", "--pgdata=data", "--username=test", "--auth=trust", "--no-sync", "--locale=C", "--encoding=UTF8")
	return box
}

// startPostgres returns once the server takes queries. To stop it, SIGINT is the
// fast shutdown, which ends open sessions, and SIGQUIT is a crash.
func startPostgres(s *sandbox.Box, signal syscall.Signal) (stop func()) {
	stop = s.Start(signal, "postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.Port, "-k", s.Dir, "-F", "--deadlock_timeout=10ms")
	conn, err := retry.Wrap1(pgconn.Connect, kit.Patient(retrysql.IsRetryable))(kit.Context(s.T), postgresDSN(s.Addr(), "postgres"))
	kit.Check(s.T, err)
	kit.Check(s.T, conn.Close(kit.Context(s.T)))
	return stop
}

func postgresDSN(addr, name string) string {
	return "postgres://test@" + addr + "/" + name + "?sslmode=disable"
}

// postgresDialers open the named database with each driver. The options end the DSN.
func postgresDialers(name, options string) map[string]dialer {
	dsn := func(addr string) string { return postgresDSN(addr, name) + options }
	return map[string]dialer{
		"pgx":      func(t *testing.T, addr string) database { return viaSQL(t, "pgx", dsn(addr)) },
		"pq":       func(t *testing.T, addr string) database { return viaSQL(t, "postgres", dsn(addr)) },
		"pgdriver": func(t *testing.T, addr string) database { return viaSQL(t, "pg", dsn(addr)) },
		"pgxpool":  func(t *testing.T, addr string) database { return viaPool(t, dsn(addr)) },
	}
}

func TestPostgresServer(t *testing.T) {
	box := newPostgres(t)
	stop := startPostgres(box, syscall.SIGINT)

	for name, dial := range postgresDialers("postgres", "") {
		t.Run(name, func(t *testing.T) {
			testDriver(t, dial, box.Addr(), "SELECT pg_sleep(2)")
			db := dial(t, box.Addr())
			t.Run("deferred constraint", func(t *testing.T) { testDeferredConstraint(t, db) })
			t.Run("deferred trigger", func(t *testing.T) { testDeferredTrigger(t, db) })
			t.Run("swallowed error", func(t *testing.T) {
				err := db(kit.Context(t), kit.Patient(nil), func(s session) error { _ = s.exec("nonsense"); return nil })
				kit.Want(t, fmt.Sprint(err, " is a definite failure"), err != nil && !errors.Is(err, retrysql.ErrCommitUnknown), true)
			})
			t.Run("restart", func(t *testing.T) { testRestart(t, db, func() { stop(); stop = startPostgres(box, syscall.SIGINT) }) })
		})
	}
	kit.Want(t, "ErrConnClosed is rerun before COMMIT", rerunBeforeCommit(t, pgconn.ErrConnClosed), true)
}

// testDeferredTrigger has PostgreSQL refuse COMMIT with states that no list could hold.
func testDeferredTrigger(t *testing.T, db database) {
	for _, state := range []string{"P0001", "22012", "ZZ123"} {
		db.newLedger(t)
		db.exec(t, "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not today' USING ERRCODE = '"+state+"'; END $$",
			"CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()")
		db.try(t, nil, statements(record(1))).wantOneRun("not today")
		db.wantRows(t, 0)
	}
}

func TestMariaDBServer(t *testing.T) {
	box := sandbox.New(t)
	data := "--datadir=" + box.Dir + "/data"
	box.Run("mariadb-install-db", "--no-defaults", data, "--tmpdir="+box.Dir)
	box.Start(syscall.SIGTERM, "mariadbd", "--no-defaults", data, "--tmpdir="+box.Dir, "--socket="+box.Dir+"/socket",
		"--bind-address=127.0.0.1", "--port="+box.Port, "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0", "--innodb-lock-wait-timeout=1")
	kit.Check(t, mysql.SetLogger(&mysql.NopLogger{}))

	dial := func(t *testing.T, addr string) database { return viaSQL(t, "mysql", "root@tcp("+addr+")/test") }
	testDriver(t, dial, box.Addr(), "DO SLEEP(2)")

	// This error undoes only its own statement, so the first insert shows whether we rolled back.
	t.Run("lock wait timeout", func(t *testing.T) {
		db := dial(t, box.Addr())
		db.newLedger(t)
		const lock = "UPDATE accounts SET balance = balance + 1 WHERE id = 0"
		locked, timedOut := make(chan struct{}), make(chan struct{})
		var holder sync.WaitGroup
		holder.Go(func() {
			kit.Want(t, "the holder's error", db(kit.Context(t), retry.Policy{MaxAttempts: 1}, func(s session) error {
				err := s.exec(lock)
				close(locked)
				<-timedOut
				return err
			}), nil)
		})
		<-locked
		p := kit.Patient(nil)
		p.Observer = func(_ context.Context, e retry.Event) {
			if e.Attempt == 1 {
				kit.Want(t, "the first failure is 1205", errors.Is(e.Err, &mysql.MySQLError{Number: 1205}), true)
				close(timedOut)
			}
		}
		kit.Check(t, db(kit.Context(t), p, func(s session) error { return s.execAll(record(1), lock) }))
		holder.Wait()
		kit.Want(t, "rows", db.number(t, "SELECT COUNT(*) FROM ledger"), 1)
	})
}

// testDriver is what every driver of a server must pass.
func testDriver(t *testing.T, dial dialer, addr, slowQuery string) {
	direct := dial(t, addr)
	t.Run("transfers", func(t *testing.T) { testTransfers(t, direct) })

	// once runs a transaction that must be applied exactly once, and returns its retries.
	once := func(t *testing.T, db database, p retry.Policy, wantErr error, firstAttempt ...string) int64 {
		direct.newLedger(t)
		var retries atomic.Int64
		err := db(kit.Context(t), counting(p, &retries), func(s session) error {
			queries := append([]string{record(1)}, firstAttempt...)
			firstAttempt = nil
			return s.execAll(queries...)
		})
		if !errors.Is(err, wantErr) {
			t.Errorf("got %v, want %v", err, wantErr)
		}
		kit.Want(t, "rows", direct.number(t, "SELECT COUNT(*) FROM ledger"), 1)
		return retries.Load()
	}
	t.Run("the reply to COMMIT is lost", func(t *testing.T) {
		everything := func(error) bool { return true }
		kit.Want(t, "retries", once(t, dial(t, proxy.DropReply(t, addr, "commit")), kit.Patient(everything), retrysql.ErrCommitUnknown), 0)
	})
	t.Run("the reply to a statement is lost", func(t *testing.T) {
		kit.Want(t, "retries", once(t, dial(t, proxy.DropReply(t, addr, "insert")), kit.Patient(nil), nil), 1)
	})
	t.Run("a statement times out", func(t *testing.T) {
		p := kit.Patient(nil)
		p.AttemptTimeout = time.Second
		kit.Want(t, "retries", once(t, direct, p, nil, slowQuery), 1)
	})
}

func testRestart(t *testing.T, db database, restart func()) {
	const calls = 1000
	db.newLedger(t)
	var errs [calls]error
	var retries, begun atomic.Int64
	halfway := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		inParallel(calls, func(id int) {
			if begun.Add(1) == calls/2 {
				close(halfway)
			}
			errs[id] = db(kit.Context(t), counting(kit.Patient(nil), &retries), func(s session) error {
				return s.execAll(record(id), "SELECT pg_sleep(0.005)")
			})
		})
	})
	<-halfway
	restart()
	wg.Wait()

	unknown := 0
	for id, err := range errs {
		switch rows := db.number(t, fmt.Sprint("SELECT COUNT(*) FROM ledger WHERE id = ", id)); {
		case errors.Is(err, retrysql.ErrCommitUnknown) && rows <= 1:
			unknown++
		case err != nil || rows != 1:
			t.Errorf("call %d returned %v and left %d rows", id, err, rows)
		}
	}
	t.Logf("%d reruns and %d unknown outcomes", retries.Load(), unknown)
	kit.Want(t, "some were rerun", retries.Load() > 0, true)
}
