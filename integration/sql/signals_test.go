//go:build servers && unix

package sql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrysql"
)

// neverReady starts a PostgreSQL that answers every login with 57P03.
func neverReady(t *testing.T) (dsn string) {
	box := newPostgres(t)
	kit.Check(t, os.WriteFile(filepath.Join(box.Dir, "data", "standby.signal"), nil, 0o644))
	box.Start(syscall.SIGINT, "postgres", "-D", "data", "-h", "127.0.0.1", "-p", box.Port, "-k", box.Dir, "--hot_standby=off")
	return postgresDSN(box.Addr(), "postgres")
}

const (
	raiseConflict = "DO $$ BEGIN RAISE serialization_failure; END $$"
	endOwnSession = "SELECT pg_terminate_backend(pg_backend_pid())"
)

func TestTheBudgetAndTheSignalsOnAPostgresServer(t *testing.T) {
	box := newPostgres(t)
	startPostgres(box, syscall.SIGINT)
	well, full, starting := postgresDSN(box.Addr(), "postgres"), "postgres://limited@"+box.Addr()+"/postgres?sslmode=disable", neverReady(t)
	viaSQL(t, "pgx", well).exec(t, "CREATE ROLE limited LOGIN CONNECTION LIMIT 0")

	type failure struct {
		db              database
		query, typeName string
		remote          bool
	}
	failures := map[string]failure{"ErrBadConn": {viaSQL(t, "postgres", well), endOwnSession, "", true}}
	for _, name := range postgresDrivers {
		failures["53300/"+name] = failure{viaSQL(t, name, full), "SELECT 1", "53300", true}
		failures["57P03/"+name] = failure{viaSQL(t, name, starting), "SELECT 1", "57P03", true}
		failures["40001/"+name] = failure{viaSQL(t, name, well), raiseConflict, "40001", false}
	}
	for name, c := range failures {
		t.Run(name, func(t *testing.T) {
			var last retry.Event
			p := quietSQL()
			p.MaxAttempts, p.Budget, p.Observer = 3, nil, func(_ context.Context, e retry.Event) { last = e }

			ctx, respond := retry.Serving(kit.Context(t), 0)
			err := c.db(ctx, p, statements(c.query))
			kit.Want(t, fmt.Sprint("attempts before ", err), last.Attempt, 3)
			kit.Want(t, "the caller is told not to retry", respond(), c.remote)
			if c.typeName == "" {
				kit.Want(t, "it is ErrBadConn", errors.Is(err, driver.ErrBadConn), true)
			} else {
				kit.Want(t, "error_type", last.ErrorType(), c.typeName)
			}

			ctx, _ = retry.Serving(kit.Context(t), 1)
			err = c.db(ctx, p, statements(c.query))
			kit.Want(t, fmt.Sprint("the caller's retry ends ", err), errors.Is(err, retry.ErrCallerRetrying), c.remote)
		})
	}
	for _, name := range postgresDrivers {
		t.Run("53300 earns nothing, and an answer does/"+name, func(t *testing.T) {
			p := quietSQL()
			p.RetryIf, p.Budget = retry.Is(os.ErrExist), retry.NewAdaptiveBudget(10)
			p.Budget.Withdraw()
			_ = viaSQL(t, name, full)(kit.Context(t), p, statements("SELECT 1"))
			_ = retry.DoVoid(kit.Context(t), p, openSQL(t, name, full).PingContext)
			kit.Want(t, "tokens", p.Budget.Available(), 9)
			_ = viaSQL(t, name, well)(kit.Context(t), p, statements("SELECT 1/0"))
			kit.Want(t, "tokens", p.Budget.Available(), 9.1)
		})
		t.Run("retry.Recommended retries a ping and a read/"+name, func(t *testing.T) {
			p := retry.Recommended()
			p.BaseDelay, p.Logger = time.Millisecond, kit.Silent
			db := openSQL(t, name, well)
			read := func(ctx context.Context) error { return db.QueryRowContext(ctx, endOwnSession).Scan(new(bool)) }
			for _, f := range []write{openSQL(t, name, starting).PingContext, read} {
				err := retry.DoVoid(kit.Context(t), p, f)
				kit.Want(t, fmt.Sprint(err, " came after every attempt"), errors.Is(err, retry.ErrAttempts), true)
			}
		})
	}
}

func TestThreeSecondsWithoutThePostgresServer(t *testing.T) {
	box := newPostgres(t)
	stop := startPostgres(box, syscall.SIGINT)
	dsn := postgresDSN(box.Addr(), "postgres")
	for name, open := range map[string]func(*testing.T) database{
		"pgxpool": func(t *testing.T) database { return inTxFunc(openPool(t, box.Addr()).Begin) },
		"pgx":     func(t *testing.T) database { return inTx(bounded(openSQL(t, "pgx", dsn)), nil) },
		"pq":      func(t *testing.T) database { return inTx(bounded(openSQL(t, "postgres", dsn)), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			db, p := open(t), quietSQL()
			db.newLedger(t)
			const orders = 500
			var errs [orders]error
			var calls sync.WaitGroup
			calls.Go(func() {
				start := time.Now()
				for id := range orders {
					time.Sleep(time.Until(start.Add(time.Duration(id) * 10 * time.Millisecond)))
					calls.Go(func() { errs[id] = db(kit.Context(t), p, statements(record(id))) })
				}
			})
			time.Sleep(500 * time.Millisecond)
			stop()
			time.Sleep(3 * time.Second)
			stop = startPostgres(box, syscall.SIGINT)
			calls.Wait()

			failed := 0
			for id, err := range errs {
				rows := db.number(t, fmt.Sprint("SELECT COUNT(*) FROM ledger WHERE id = ", id))
				if err != nil {
					failed++
				}
				if rows > 1 || (rows == 1) != (err == nil) && !errors.Is(err, retrysql.ErrCommitUnknown) {
					t.Errorf("order %d returned %v and left %d rows", id, err, rows)
				}
			}
			t.Logf("%d of %d failed, and %.0f tokens are left", failed, orders, p.Budget.Available())
			kit.Want(t, "at most a tenth of the orders during the outage failed", failed <= 30, true)
		})
	}
}

func bounded(db *sql.DB) *sql.DB {
	db.SetMaxOpenConns(workers)
	return db
}
