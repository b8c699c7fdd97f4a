// Package sqlitetest holds the tests that every SQLite driver must pass.
//
// They are a package because the drivers cannot share one test binary: two of
// them register the name "sqlite", and two the name "sqlite3".
package sqlitetest

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysql"
)

// Run tests a driver. newFile returns the DSN of a new database that has a
// rollback journal and no busy timeout.
func Run(t *testing.T, driver string, newFile func(*testing.T) string) {
	for name, test := range map[string]func(*fixture){
		"a busy statement is rerun":                 busyStatement,
		"a busy COMMIT is rerun":                    busyCommit,
		"writes after a busy COMMIT are kept":       writesAfterBusyCommit,
		"writes after a slow, busy COMMIT are kept": writesAfterSlowCommit,
		"writes after a read-only one are kept":     writesAfterReadOnly,
	} {
		t.Run(name, func(t *testing.T) {
			eachBeginner(t, driver, newFile, test)
		})
	}
	t.Run("a database in memory survives a refused COMMIT", func(t *testing.T) {
		eachBeginner(t, driver, func(*testing.T) string { return ":memory:" }, deferredConstraint)
	})
}

// A handle is a *sql.DB or a *sql.Conn, or wraps one.
type handle interface {
	retrysql.Beginner
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// A fixture is a database with an empty ledger.
type fixture struct {
	*testing.T
	db    handle  // has one connection
	other *sql.DB // stands for another process
}

func eachBeginner(t *testing.T, driver string, newDSN func(*testing.T) string, test func(*fixture)) {
	for kind, open := range handles {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dsn := newDSN(t)
			f := &fixture{T: t}
			f.db = open(f, driver, dsn)
			f.other = f.open(driver, dsn)
			f.exec("CREATE TABLE ledger (id INT)")
			test(f)
		})
	}
}

func (f *fixture) open(driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	f.check(err)
	return f.own(db)
}

// own limits db to one connection, and closes it when the test ends.
func (f *fixture) own(db *sql.DB) *sql.DB {
	db.SetMaxOpenConns(1)
	f.Cleanup(func() { _ = db.Close() })
	return db
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) exec(query string) {
	f.Helper()
	_, err := f.db.ExecContext(f.Context(), query)
	f.check(err)
}

func (f *fixture) wantRows(in handle, table string, want int) {
	f.Helper()
	var got int
	f.check(in.QueryRowContext(f.Context(), "SELECT COUNT(*) FROM "+table).Scan(&got))
	if got != want {
		f.Errorf("%s has %d rows, want %d", table, got, want)
	}
}

// lock holds the locks of a query in the other process. A writer makes
// statements busy, and a reader makes COMMIT busy.
func (f *fixture) lock(query string) (unlock func()) {
	tx, err := f.other.Begin()
	f.check(err)
	_, err = tx.Exec(query)
	f.check(err)
	return func() { _ = tx.Rollback() }
}

const (
	read  = "SELECT COUNT(*) FROM ledger"
	write = "INSERT INTO ledger VALUES (1)"
)

// inTx runs one query under p, and counts the runs.
func (f *fixture) inTx(p retry.Policy, query string) (runs int, err error) {
	p.BaseDelay = time.Millisecond
	p.Logger = slog.New(slog.DiscardHandler)
	_, err = retrysql.InTx(f.Context(), f.db, nil, p, func(ctx context.Context, tx *sql.Tx) (sql.Result, error) {
		runs++
		return tx.ExecContext(ctx, query)
	})
	return runs, err
}

func busyStatement(f *fixture) { rerunAfter(f, f.lock(write)) }
func busyCommit(f *fixture)    { rerunAfter(f, f.lock(read)) }

func rerunAfter(f *fixture, unlock func()) {
	defer unlock()
	p := retry.Policy{MaxAttempts: 4, Observer: func(context.Context, retry.Event) { unlock() }}
	runs, err := f.inTx(p, write)
	if err != nil || runs != 2 {
		f.Fatalf("got %v after %d runs, want nil after 2", err, runs)
	}
	f.wantRows(f.other, "ledger", 1)
}

func writesAfterBusyCommit(f *fixture) {
	unlock := f.lock(read)
	_, err := f.inTx(retry.Policy{MaxAttempts: 1}, write)
	unlock()
	if err == nil || errors.Is(err, retrysql.ErrCommitUnknown) {
		f.Errorf("got %v, want a refusal", err)
	}
	for range 10 {
		f.exec(write)
	}
	f.wantRows(f.other, "ledger", 10)
}

// A driver may do more at the end of a transaction than send COMMIT. That of
// ncruces makes the connection writable again.
func writesAfterReadOnly(f *fixture) {
	_, err := retrysql.InTx(f.Context(), f.db, &sql.TxOptions{ReadOnly: true}, retry.Policy{}, func(ctx context.Context, tx *sql.Tx) (sql.Result, error) {
		return tx.ExecContext(ctx, read)
	})
	f.check(err)
	f.exec(write)
	f.wantRows(f.other, "ledger", 1)
}

// This COMMIT waits for longer than InTx waits for a COMMIT whose context has ended.
func writesAfterSlowCommit(f *fixture) {
	f.exec("PRAGMA busy_timeout = 2000")
	unlock := f.lock(read)
	_, err := f.inTx(retry.Policy{MaxAttempts: 1, AttemptTimeout: 300 * time.Millisecond}, write)
	if err == nil {
		f.Error("the busy COMMIT returned nil")
	}
	f.exec("PRAGMA busy_timeout = 0") // returns once the connection is free
	unlock()
	f.exec(write)
	f.wantRows(f.other, "ledger", 1)
}

func deferredConstraint(f *fixture) {
	f.exec("PRAGMA foreign_keys = on")
	f.exec("CREATE TABLE tree (id INT PRIMARY KEY, parent INT REFERENCES tree DEFERRABLE INITIALLY DEFERRED)")
	runs, err := f.inTx(retry.Policy{MaxAttempts: 4}, "INSERT INTO tree VALUES (1, 2)")
	if err == nil || errors.Is(err, retrysql.ErrCommitUnknown) || runs != 1 {
		f.Errorf("got %v after %d runs, want the violation after 1", err, runs)
	}
	f.wantRows(f.db, "tree", 0)
	_, err = f.inTx(retry.Policy{MaxAttempts: 1}, write)
	f.check(err)
	f.wantRows(f.db, "ledger", 1)
}
