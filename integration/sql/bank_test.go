package sql_test

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrysql"
)

// A session is a transaction of database/sql or of pgx.
type session struct {
	exec func(query string) error
	scan func(query string, into *int) error
}

// A database runs transactions with retries.
type database func(ctx context.Context, p retry.Policy, f func(session) error) error

func viaSQL(t *testing.T, driver, dsn string) database {
	return inTx(openSQL(t, driver, dsn), &sql.TxOptions{Isolation: sql.LevelSerializable})
}

func openSQL(t *testing.T, driver, dsn string) *sql.DB {
	db := kit.Must(sql.Open(driver, dsn))
	db.SetMaxIdleConns(workers)
	t.Cleanup(func() {
		// The pool counts a connection as in use while it is still opening it for a caller who has left.
		for end := time.Now().Add(5 * time.Second); db.Stats().InUse > 0 && db.Stats().WaitCount > 0 && time.Now().Before(end); {
			time.Sleep(time.Millisecond)
		}
		kit.Want(t, "connections in use", db.Stats().InUse, 0)
		_ = db.Close()
	})
	return db
}

func inTx(db retrysql.Beginner, opts *sql.TxOptions) database {
	return func(ctx context.Context, p retry.Policy, f func(session) error) error {
		_, err := retrysql.InTx(ctx, db, opts, p, func(ctx context.Context, tx *sql.Tx) (bool, error) {
			return true, f(session{
				exec: func(query string) error { _, err := tx.ExecContext(ctx, query); return err },
				scan: func(query string, into *int) error { return tx.QueryRowContext(ctx, query).Scan(into) },
			})
		})
		return err
	}
}

func statements(queries ...string) func(session) error {
	return func(s session) error { return s.execAll(queries...) }
}

func (s session) execAll(queries ...string) error {
	for _, query := range queries {
		if err := s.exec(query); err != nil {
			return err
		}
	}
	return nil
}

func (db database) exec(t *testing.T, queries ...string) {
	t.Helper()
	kit.Check(t, db(kit.Context(t), kit.Patient(nil), func(s session) error { return s.execAll(queries...) }))
}

func (db database) number(t *testing.T, query string) (n int) {
	t.Helper()
	kit.Check(t, db(kit.Context(t), kit.Patient(nil), func(s session) error { return s.scan(query, &n) }))
	return n
}

// newLedger makes a table with no unique key, so that it shows a row applied twice.
func (db database) newLedger(t *testing.T) {
	db.exec(t, "DROP TABLE IF EXISTS ledger", "CREATE TABLE ledger (id INT)")
}

func record(id int) string { return fmt.Sprintf("INSERT INTO ledger VALUES (%d)", id) }

func quietSQL() retry.Policy {
	p := retrysql.Recommended()
	p.Logger = kit.Silent
	return p
}

// counting makes p count its retries.
func counting(p retry.Policy, retries *atomic.Int64) retry.Policy {
	p.Observer = func(_ context.Context, e retry.Event) {
		if e.Kind == retry.EventRetry {
			retries.Add(1)
		}
	}
	return p
}

const workers = 32

// inParallel shares the jobs 0 to n−1 among the workers.
func inParallel(n int, job func(id int)) {
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for id := worker; id < n; id += workers {
				job(id)
			}
		})
	}
	wg.Wait()
}

// testTransfers reads balances and then writes them back, which loses money
// unless conflicts are rerun whole.
func testTransfers(t *testing.T, db database) {
	const transfers, accounts = 2000, 5
	db.newLedger(t)
	db.exec(t, "DROP TABLE IF EXISTS accounts", "CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)",
		"INSERT INTO accounts VALUES (0, 1000), (1, 1000), (2, 1000), (3, 1000), (4, 1000)")

	policy := retrysql.Recommended()
	policy.Logger = kit.Silent
	var retries atomic.Int64
	var moved [accounts]atomic.Int64
	inParallel(transfers, func(id int) {
		r := rand.New(rand.NewPCG(uint64(id), 1))
		pair, amount := r.Perm(accounts)[:2], 1+r.IntN(50)
		err := db(kit.Context(t), counting(policy, &retries), func(s session) error {
			for i, change := range []int{-amount, amount} {
				var balance int
				if err := s.scan(fmt.Sprint("SELECT balance FROM accounts WHERE id = ", pair[i]), &balance); err != nil {
					return err
				}
				if err := s.exec(fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = %d", balance+change, pair[i])); err != nil {
					return err
				}
			}
			return s.exec(record(id))
		})
		kit.Want(t, "a transfer's error", err, nil)
		moved[pair[0]].Add(int64(-amount))
		moved[pair[1]].Add(int64(amount))
	})

	t.Logf("%d reruns, and %.0f tokens left", retries.Load(), policy.Budget.Available())
	kit.Want(t, "some were rerun", retries.Load() > 0, true)
	kit.Want(t, "total", db.number(t, "SELECT SUM(balance) FROM accounts"), 5000)
	kit.Want(t, "rows", db.number(t, "SELECT COUNT(*) FROM ledger"), transfers)
	kit.Want(t, "distinct rows", db.number(t, "SELECT COUNT(DISTINCT id) FROM ledger"), transfers)
	for id := range moved {
		kit.Want(t, "a balance", db.number(t, fmt.Sprint("SELECT balance FROM accounts WHERE id = ", id)), 1000+int(moved[id].Load()))
	}
}
