//go:build servers && unix

package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/retrysql"
)

var postgresDrivers = []string{"pgx", "postgres", "pg"} // pgx, lib/pq and bun's pgdriver

func TestPostgresServerFaults(t *testing.T) {
	box := newPostgres(t)
	stop := startPostgres(box, syscall.SIGINT)
	dsn := postgresDSN(box.Addr(), "postgres")
	admin := viaSQL(t, "pgx", dsn)

	for name, dial := range postgresDialers("postgres", "") {
		t.Run("another 0A000/"+name, func(t *testing.T) {
			dial(t, box.Addr()).try(t, nil, statements("SELECT COUNT(*) FROM pg_class FOR UPDATE")).wantOneRun("0A000")
		})
	}
	for name, db := range map[string]database{"pgx": viaSQL(t, "pgx", dsn), "pgxpool": viaPool(t, dsn)} {
		t.Run("a column changes under a cached statement/"+name, func(t *testing.T) {
			admin.newLedger(t)
			admin.exec(t, record(1))
			read := func(s session) error { return s.scan("SELECT id FROM ledger", new(int)) }
			kit.Check(t, db.try(t, nil, read).err)
			admin.exec(t, "ALTER TABLE ledger ALTER id TYPE BIGINT")
			db.try(t, nil, read).wantRerun("0A000")
		})
	}
	t.Run("closed while idle", func(t *testing.T) {
		config := kit.Must(pgxpool.ParseConfig(dsn + "&idle_session_timeout=200"))
		config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
		pool := kit.Must(pgxpool.NewWithConfig(kit.Context(t), config))
		defer pool.Close()
		db := inTxFunc(pool.Begin)
		db.newLedger(t)
		time.Sleep(time.Second)
		db.try(t, nil, statements(record(1))).wantRerun("57P05")
		admin.wantRows(t, 1)
	})
	t.Run("postgres_fdw doubles a write, as the manual warns", func(t *testing.T) {
		admin.newLedger(t)
		admin.exec(t, "CREATE EXTENSION postgres_fdw", "CREATE TABLE skew (id INT)",
			"CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '"+box.Port+"', dbname 'postgres')",
			"CREATE USER MAPPING FOR test SERVER self OPTIONS (user 'test')",
			"CREATE FOREIGN TABLE remote (id INT) SERVER self OPTIONS (table_name 'ledger')")
		const skew = "INSERT INTO skew SELECT COUNT(*) FROM skew"
		conflict := sync.OnceFunc(func() { admin.exec(t, skew) })
		admin.try(t, nil, func(s session) error {
			defer conflict()
			return s.execAll("INSERT INTO remote VALUES (1)", skew)
		}).wantRerun("40001")
		admin.wantRows(t, 2)
	})

	socket := fmt.Sprintf("postgres:///postgres?user=test&sslmode=disable&host=%s&port=%s", box.Dir, box.Port)
	for driver, dsn := range map[string]string{
		"pgx":      socket,
		"postgres": socket,
		"pg":       fmt.Sprintf("unix://test@postgres%s/.s.PGSQL.%s?sslmode=disable", box.Dir, box.Port),
	} {
		t.Run("stopped, on a Unix socket/"+driver, func(t *testing.T) {
			stop()
			start := sync.OnceFunc(func() { stop = startPostgres(box, syscall.SIGINT) })
			defer start()
			viaSQL(t, driver, dsn).try(t, start, statements("SELECT 1")).wantRerun("no such file")
		})
	}
	for _, driver := range postgresDrivers {
		t.Run("a pool of dead sessions costs no attempt/"+driver, func(t *testing.T) {
			db := openSQL(t, driver, dsn)
			fillPool(t, db)
			stop()
			stop = startPostgres(box, syscall.SIGINT)
			r := inTx(db, nil).try(t, nil, statements("SELECT 1"))
			kit.Check(t, r.err)
			if driver != "pg" { // which reports a dead session as io.EOF, not as driver.ErrBadConn
				kit.Want(t, "reruns", len(r.rerun), 0)
			}
		})
	}
}

func TestPostgresServerFailover(t *testing.T) {
	primary := newPostgres(t)
	startPostgres(primary, syscall.SIGINT)
	admin := viaSQL(t, "pgx", postgresDSN(primary.Addr(), "postgres"))
	admin.newLedger(t)
	admin.exec(t, "CREATE UNLOGGED TABLE scratch (id INT)")
	standby := sandbox.New(t)
	standby.Run("pg_basebackup", "--pgdata=data", "--write-recovery-conf", "--no-sync", "--checkpoint=fast", "--dbname="+postgresDSN(primary.Addr(), "postgres"))
	startPostgres(standby, syscall.SIGINT)

	// stale returns a pool whose sessions are on the standby, though new ones are not.
	stale := func(t *testing.T, driver string) *sql.DB {
		addr, move := movingAddress(t, standby.Addr(), primary.Addr())
		db := openSQL(t, driver, postgresDSN(addr, "postgres"))
		fillPool(t, db)
		move()
		return db
	}
	for _, driver := range postgresDrivers {
		for _, level := range []sql.IsolationLevel{sql.LevelDefault, sql.LevelSerializable} {
			t.Run(fmt.Sprint("pooled sessions are read-only/", driver, "/", level), func(t *testing.T) {
				admin.exec(t, "DELETE FROM ledger")
				r := inTx(stale(t, driver), &sql.TxOptions{Isolation: level}).try(t, nil, statements(record(1)))
				r.wantRerun("cannot")
				kit.Want(t, "reruns", len(r.rerun), 1)
				admin.wantRows(t, 1)
			})
		}
		t.Run("so are those of a sqlx.DB/"+driver, func(t *testing.T) {
			admin.exec(t, "DELETE FROM ledger")
			r := inTx(sqlx.NewDb(stale(t, driver), driver), nil).try(t, nil, statements(record(1)))
			r.wantRerun("cannot")
			kit.Want(t, "reruns", len(r.rerun), 1)
			admin.wantRows(t, 1)
		})
		t.Run("a sqlx.DB has no idle session/"+driver, func(t *testing.T) {
			admin.exec(t, "DELETE FROM ledger")
			db, p := inTx(sqlx.NewDb(bounded(stale(t, driver)), driver), nil), quietSQL()
			var calls sync.WaitGroup
			for id := range 10 * workers {
				calls.Go(func() { kit.Want(t, "the error", db(kit.Context(t), p, statements(record(id))), nil) })
			}
			calls.Wait()
			admin.wantRows(t, 10*workers)
		})
		t.Run("the caller asked for read-only/"+driver, func(t *testing.T) {
			db := stale(t, driver)
			inTx(db, &sql.TxOptions{ReadOnly: true}).try(t, nil, statements(record(1))).wantOneRun("25006")
			kit.Want(t, "idle sessions", db.Stats().Idle, workers)
		})
		t.Run("a Conn has no other session/"+driver, func(t *testing.T) {
			conn := kit.Must(stale(t, driver).Conn(kit.Context(t)))
			defer conn.Close()
			inTx(conn, nil).try(t, nil, statements(record(1))).wantOneRun("cannot")
			kit.Check(t, conn.PingContext(kit.Context(t)))
		})
	}
	t.Run("an unlogged table on the standby", func(t *testing.T) {
		inTx(stale(t, "pgx"), nil).try(t, nil, statements("SELECT * FROM scratch")).wantRerun("unlogged")
	})
	t.Run("the recipe for pgxpool", func(t *testing.T) {
		addr, move := movingAddress(t, standby.Addr(), primary.Addr())
		pool := kit.Must(pgxpool.New(kit.Context(t), postgresDSN(addr, "postgres")))
		defer pool.Close()
		kit.Check(t, pool.Ping(kit.Context(t)))
		move()
		admin.exec(t, "DELETE FROM ledger")
		db := inTxFunc(pool.Begin)
		db.try(t, nil, statements(record(1))).wantOneRun("25006")

		policy := retry.Policy{MaxAttempts: 2, Logger: kit.Silent}
		policy.RetryIf = func(err error) bool {
			pgErr, ok := errors.AsType[*pgconn.PgError](err)
			if ok && pgErr.Code == "25006" { // read_only_sql_transaction
				pool.Reset()
				return true
			}
			return retrysql.IsRetryable(err)
		}
		kit.Check(t, db(kit.Context(t), policy, statements(record(1))))
		admin.wantRows(t, 1)
	})
	t.Run("a standby is wanted and there is none", func(t *testing.T) {
		dsn := postgresDSN(primary.Addr(), "postgres") + "&target_session_attrs=standby"
		viaSQL(t, "pgx", dsn).try(t, nil, statements("SELECT 1")).wantOneRun("not in hot standby")
		viaSQL(t, "postgres", dsn).try(t, nil, statements("SELECT 1")).wantOneRun("not in hot standby")
	})
	t.Run("promotion", func(t *testing.T) { testPromotion(t, standby) })
}

// testPromotion promotes the standby once each driver has been turned away by it.
func testPromotion(t *testing.T, standby *sandbox.Box) {
	dsn := postgresDSN(standby.Addr(), "postgres") + "&target_session_attrs="
	var refused, finished sync.WaitGroup
	for _, c := range []struct {
		db    database
		words string
	}{
		{viaSQL(t, "pgx", dsn+"read-write"), "read only connection"},
		{viaPool(t, dsn+"primary"), "server is in standby mode"},
		{viaSQL(t, "postgres", dsn+"read-write"), "server is in hot standby mode"},
		{viaSQL(t, "postgres", dsn+"primary"), "server is in hot standby mode"},
	} {
		refused.Add(1)
		finished.Go(func() {
			note := sync.OnceFunc(refused.Done)
			defer note()
			c.db.try(t, note, statements("SELECT 1")).wantRerun(c.words)
		})
	}
	refused.Wait()
	standby.Run("pg_ctl", "promote", "--pgdata=data")
	finished.Wait()

	// lib/pq has other words for a primary that is set to be read-only.
	admin := inTx(openSQL(t, "postgres", dsn+"any"), nil)
	admin.exec(t, "ALTER ROLE test SET default_transaction_read_only = on")
	mend := func() { admin.exec(t, "ALTER ROLE test RESET default_transaction_read_only") }
	viaSQL(t, "postgres", dsn+"read-write").try(t, mend, statements("SELECT 1")).wantRerun("session is read-only")
}
