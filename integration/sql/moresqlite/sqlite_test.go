// Package moresqlite tests the SQLite drivers whose names clash with those of
// modernc and mattn.
package moresqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	_ "github.com/glebarez/go-sqlite"
	"github.com/ncruces/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/sql/sqlitetest"
	"github.com/robustretry/retry/retrysql"
)

func newFile(t *testing.T) string {
	return "file:" + filepath.ToSlash(filepath.Join(t.TempDir(), "db")) + "?_txlock=deferred&_pragma=busy_timeout(0)&_pragma=synchronous(off)"
}

// This driver leaves the transaction open when COMMIT fails.
func TestGlebarez(t *testing.T) { sqlitetest.Run(t, "sqlite", newFile) }

func TestNcruces(t *testing.T) { sqlitetest.Run(t, "sqlite3", newFile) }

// The driver returns a bare code when SQLite has no message to add.
func TestNcrucesCodesAreErrorsToo(t *testing.T) {
	for code, want := range map[error]bool{
		sqlite3.BUSY:              true,
		sqlite3.BUSY_SNAPSHOT:     true,
		sqlite3.INTERRUPT:         false, // though its Temporary method says yes
		sqlite3.CONSTRAINT_UNIQUE: false,
	} {
		if got := retrysql.IsRetryable(fmt.Errorf("x: %w", code)); got != want {
			t.Errorf("IsRetryable(%v) is %v", code, got)
		}
	}
}

// A stuck driver refuses COMMIT and then fails to roll back, which a real SQLite
// cannot be made to do at will.
type stuck struct{ driver.Conn }

func (s stuck) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (s stuck) Begin() (driver.Tx, error)                    { return s, nil }
func (stuck) Driver() driver.Driver                          { return nil }
func (stuck) Prepare(string) (driver.Stmt, error)            { return nil, sqlite3.IOERR }
func (stuck) Commit() error                                  { return sqlite3.CONSTRAINT }
func (stuck) Rollback() error                                { return sqlite3.IOERR }
func (stuck) Close() error                                   { return nil }

func TestAConnectionThatCannotRollBackIsClosed(t *testing.T) {
	db := sql.OpenDB(stuck{})
	defer db.Close()
	_, err := retrysql.InTx(t.Context(), db, nil, retry.Policy{}, func(context.Context, *sql.Tx) (int, error) { return 0, nil })
	open := db.Stats().OpenConnections
	if !errors.Is(err, sqlite3.CONSTRAINT) || open != 0 {
		t.Errorf("got %v and %d open connections, want the refusal and none", err, open)
	}
}
