package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	_ "github.com/mattn/go-sqlite3"
	_ "modernc.org/sqlite"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/sql/sqlitetest"
	"github.com/robustretry/retry/retrysql"
)

// eachSQLite runs a test with modernc's driver and with mattn's.
func eachSQLite(t *testing.T, journal string, test func(t *testing.T, driver, dsn string)) {
	for driver, options := range sqliteOptions(journal) {
		t.Run(driver, func(t *testing.T) { test(t, driver, filepath.Join(t.TempDir(), "db")+options) })
	}
}

// sqliteOptions returns the end of a DSN for each driver.
func sqliteOptions(journal string) map[string]string {
	return map[string]string{
		"sqlite":  "?_pragma=synchronous(off)&_pragma=foreign_keys(on)&_pragma=busy_timeout(0)&_pragma=journal_mode(" + journal + ")",
		"sqlite3": "?_synchronous=off&_foreign_keys=on&_busy_timeout=0&_journal_mode=" + journal,
	}
}

func TestSQLiteDrivers(t *testing.T) {
	for driver, options := range sqliteOptions("delete") {
		t.Run(driver, func(t *testing.T) {
			sqlitetest.Run(t, driver, func(t *testing.T) string { return filepath.Join(t.TempDir(), "db") + options })
		})
	}
}

func TestSQLiteTransfers(t *testing.T) {
	eachSQLite(t, "wal", func(t *testing.T, driver, dsn string) { testTransfers(t, viaSQL(t, driver, dsn)) })
}

func TestSQLiteRefusesCommit(t *testing.T) {
	eachSQLite(t, "delete", func(t *testing.T, driver, dsn string) {
		db := viaSQL(t, driver, dsn)
		db.newLedger(t)

		// Without WAL, an open reader makes COMMIT busy.
		other := kit.Must(sql.Open(driver, dsn))
		defer other.Close()
		reader := kit.Must(other.Begin())
		kit.Must(reader.Exec("SELECT COUNT(*) FROM ledger"))
		p, ran := kit.Patient(nil), 0
		p.Observer = func(context.Context, retry.Event) { _ = reader.Rollback() }
		kit.Check(t, db(t.Context(), p, func(s session) error {
			defer func() { ran++ }()
			kit.Check(t, s.exec(record(1)))
			return nil
		}))
		kit.Want(t, "attempts", ran, 2)
		kit.Want(t, "rows", db.number(t, "SELECT COUNT(*) FROM ledger"), 1)

		testDeferredConstraint(t, db)
	})
}

// testDeferredConstraint has the server refuse COMMIT for good.
func testDeferredConstraint(t *testing.T, db database) {
	db.exec(t, "DROP TABLE IF EXISTS tree", "CREATE TABLE tree (id INT PRIMARY KEY, parent INT REFERENCES tree DEFERRABLE INITIALLY DEFERRED)")
	ran := 0
	err := db(t.Context(), kit.Patient(nil), func(s session) error {
		ran++
		kit.Check(t, s.exec("INSERT INTO tree VALUES (1, 2)"))
		return nil
	})
	if err == nil || errors.Is(err, retrysql.ErrCommitUnknown) || ran != 1 {
		t.Errorf("got %v after %d attempts, want the violation after 1", err, ran)
	}
}
