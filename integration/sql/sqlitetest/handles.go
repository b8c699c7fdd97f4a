package sqlitetest

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"

	"github.com/robustretry/retry/integration/sql/traced"
)

// handles are the ways in which a program may hold a database.
var handles = map[string]func(f *fixture, driver, dsn string) handle{
	"DB":                 func(f *fixture, driver, dsn string) handle { return f.open(driver, dsn) },
	"Conn":               func(f *fixture, driver, dsn string) handle { return f.conn(f.open(driver, dsn)) },
	"sqlx.DB":            func(f *fixture, driver, dsn string) handle { return sqlx.NewDb(f.open(driver, dsn), driver) },
	"sqlx.Conn":          func(f *fixture, driver, dsn string) handle { return &sqlx.Conn{Conn: f.conn(f.open(driver, dsn))} },
	"own BeginTx":        func(f *fixture, driver, dsn string) handle { return f.audited(f.open(driver, dsn)) },
	"in a field":         func(f *fixture, driver, dsn string) handle { return store{f.open(driver, dsn)} },
	"traced DB":          func(f *fixture, driver, dsn string) handle { return f.openTraced(driver, dsn) },
	"traced Conn":        func(f *fixture, driver, dsn string) handle { return f.conn(f.openTraced(driver, dsn)) },
	"traced, in a field": func(f *fixture, driver, dsn string) handle { return store{f.openTraced(driver, dsn)} },
}

func (f *fixture) conn(db *sql.DB) *sql.Conn {
	conn, err := db.Conn(f.Context())
	f.check(err)
	f.Cleanup(func() { _ = conn.Close() })
	return conn
}

// An audited database embeds a *sql.DB, and has a BeginTx that must not be passed over.
type audited struct {
	*sql.DB
	begun int
}

func (f *fixture) audited(db *sql.DB) *audited {
	a := &audited{DB: db}
	f.Cleanup(func() {
		if a.begun == 0 {
			f.Error("the wrapper's BeginTx was never called")
		}
	})
	return a
}

func (a *audited) BeginTx(ctx context.Context, opts *sql.TxOptions) (*sql.Tx, error) {
	a.begun++
	return a.DB.BeginTx(ctx, opts)
}

// A store gives no access to its *sql.DB.
type store struct{ db *sql.DB }

func (s store) BeginTx(ctx context.Context, opts *sql.TxOptions) (*sql.Tx, error) {
	return s.db.BeginTx(ctx, opts)
}

func (s store) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return s.db.ExecContext(ctx, query, args...)
}

func (s store) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return s.db.QueryRowContext(ctx, query, args...)
}

// openTraced opens a database through a driver that wraps the named one, as those
// for tracing do.
func (f *fixture) openTraced(name, dsn string) *sql.DB {
	return f.own(sql.OpenDB(traced.Connector(f.open(name, dsn).Driver(), dsn)))
}
