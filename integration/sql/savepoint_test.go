//go:build servers && unix

package sql_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/proxy"
	"github.com/robustretry/retry/retrysql"
)

func TestSavepointsOnAPostgresServer(t *testing.T) {
	box := newPostgres(t)
	startPostgres(box, syscall.SIGINT)
	admin := viaSQL(t, "pgx", postgresDSN(box.Addr(), "postgres"))

	// nested runs inner in a savepoint of a transaction that has written a row already.
	nested := func(t *testing.T, addr string, p retry.Policy, inner func(context.Context, pgx.Tx) error) (runs string) {
		pool, outers, inners := openPool(t, addr), 0, 0
		begin := func(ctx context.Context) (pgx.Tx, error) {
			return pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
		}
		_, err := retrysql.InTxFunc(kit.Context(t), begin, quietSQL(), func(ctx context.Context, tx pgx.Tx) (bool, error) {
			outers++
			kit.Must(tx.Exec(ctx, record(1)))
			return retrysql.InTxFunc(ctx, tx.Begin, p, func(ctx context.Context, tx pgx.Tx) (bool, error) {
				inners++
				return true, inner(ctx, tx)
			})
		})
		kit.Check(t, err)
		return fmt.Sprint(outers, " outer, ", inners, " inner")
	}
	update := func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "UPDATE ledger SET id = id + 1 WHERE id >= 10")
		return err
	}

	t.Run("a conflict reruns the outer transaction", func(t *testing.T) {
		admin.newLedger(t)
		admin.exec(t, record(10))
		rival := sync.OnceFunc(func() { admin.exec(t, "UPDATE ledger SET id = 20") })
		runs := nested(t, box.Addr(), quietSQL(), func(ctx context.Context, tx pgx.Tx) error { rival(); return update(ctx, tx) })
		kit.Want(t, "runs", runs, "2 outer, 2 inner")
		kit.Want(t, "the sum of the rows", admin.number(t, "SELECT SUM(id) FROM ledger"), 22)
	})
	for word, want := range map[string]string{"savepoint": "2 outer, 1 inner", "update": "2 outer, 2 inner", "release": "2 outer, 2 inner"} {
		t.Run("so does a lost reply to "+word, func(t *testing.T) {
			admin.newLedger(t)
			kit.Want(t, "runs", nested(t, proxy.DropReply(t, box.Addr(), word), quietSQL(), update), want)
			admin.wantRows(t, 1)
		})
	}
	t.Run("what RetryIf adds is rerun in the savepoint", func(t *testing.T) {
		admin.newLedger(t)
		p := quietSQL()
		p.RetryIf = retry.AsFunc(func(e *pgconn.PgError) bool { return e.Code == "22012" })
		runs := nested(t, box.Addr(), p, func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Exec(ctx, fmt.Sprint("SELECT 1/", retry.Retries(ctx)))
			return err
		})
		kit.Want(t, "runs", runs, "1 outer, 2 inner")
	})

	for name, dial := range postgresDialers("postgres", "") {
		db := dial(t, box.Addr())
		t.Run("a conflict joined with what followed from it/"+name, func(t *testing.T) {
			query := raiseConflict
			db.try(t, func() { query = "SELECT 1" }, func(s session) error {
				return errors.Join(s.exec(query), s.exec("SELECT 2"))
			}).wantRerun("25P02")
		})
		t.Run("truncated JSON/"+name, func(t *testing.T) { testTruncatedJSON(t, db) })
	}
}

func testTruncatedJSON(t *testing.T, db database) {
	db.try(t, nil, func(s session) error {
		kit.Check(t, s.exec("SELECT 1"))
		return fmt.Errorf("a row: %w", json.NewDecoder(strings.NewReader(`{"id":`)).Decode(new(any)))
	}).wantOneRun("unexpected EOF")
}

func testMySQLSavepoints(t *testing.T, s *mysqlServer) {
	s.admin(t, "CREATE TABLE test.pair (id INT PRIMARY KEY, n INT)", "INSERT INTO test.pair VALUES (1, 0), (2, 0)")
	lock := func(id int) string { return fmt.Sprint("UPDATE pair SET n = n + 1 WHERE id = ", id) }
	fresh := func(t *testing.T) database {
		inTx(s.open(t, "app", ""), nil).newLedger(t)
		return inTx(s.open(t, "app", ""), nil)
	}

	for name, report := range map[string]func(deadlock, rollback error) error{
		"alone":  func(_, rollback error) error { return rollback },
		"joined": func(deadlock, rollback error) error { return errors.Join(deadlock, rollback) },
	} {
		t.Run("a deadlock undoes a savepoint, and 1305 comes "+name, func(t *testing.T) {
			db := fresh(t)
			// The server rolls back the transaction that has written less.
			rival := kit.Must(s.open(t, "app", "").BeginTx(kit.Context(t), nil))
			kit.Must(rival.ExecContext(kit.Context(t), "INSERT INTO ledger VALUES (0), (0), (0), (0), (0), (0), (0), (0), (0), (0)"))
			kit.Must(rival.ExecContext(kit.Context(t), lock(2)))
			var done sync.WaitGroup
			cross := sync.OnceFunc(func() {
				done.Go(func() { _, _ = rival.ExecContext(kit.Context(t), lock(1)); _ = rival.Rollback() })
			})
			db.try(t, done.Wait, func(tx session) error {
				kit.Check(t, tx.execAll(record(1), "SAVEPOINT a", lock(1)))
				cross()
				if err := tx.exec(lock(2)); err != nil {
					return report(err, tx.exec("ROLLBACK TO SAVEPOINT a"))
				}
				return nil
			}).wantRerun("1305")
			done.Wait()
			db.wantRows(t, 1)
		})
	}
	t.Run("a savepoint that never was", func(t *testing.T) {
		db := fresh(t)
		for range 2 { // the second time, the session has had a rollback
			db.try(t, nil, statements(record(1), "ROLLBACK TO SAVEPOINT wrong")).wantOneRun("1305")
		}
		db.wantRows(t, 0)
	})
	t.Run("a savepoint that DDL committed", func(t *testing.T) {
		db := fresh(t)
		db.try(t, nil, statements(record(1), "SAVEPOINT a", "CREATE TABLE IF NOT EXISTS made (id INT)", "RELEASE SAVEPOINT a")).wantOneRun("1305")
		db.wantRows(t, 1)
	})
	t.Run("another 1305", func(t *testing.T) { fresh(t).try(t, nil, statements("DO nothing()")).wantOneRun("1305") })
	t.Run("truncated JSON", func(t *testing.T) { testTruncatedJSON(t, fresh(t)) })
}
