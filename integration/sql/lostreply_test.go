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

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/proxy"
	"github.com/robustretry/retry/retrysql"
)

// An Entry is a row of the ledger.
type Entry struct{ ID int }

func (Entry) TableName() string { return "ledger" }

func openGORM(t *testing.T, driver, addr string, config gorm.Config) *gorm.DB {
	config.Logger, config.DisableAutomaticPing = logger.Discard, true
	return kit.Must(gorm.Open(postgres.New(postgres.Config{Conn: openSQL(t, driver, postgresDSN(addr, "postgres"))}), &config))
}

func openPool(t *testing.T, addr string) *pgxpool.Pool {
	pool := kit.Must(pgxpool.New(kit.Context(t), postgresDSN(addr, "postgres")))
	t.Cleanup(pool.Close)
	return pool
}

// A write inserts one row, in a transaction that retrysql does not control.
type write = func(context.Context) error

func gormTransaction(driver string) func(*testing.T, string) write {
	return func(t *testing.T, addr string) write {
		db := openGORM(t, driver, addr, gorm.Config{})
		return func(ctx context.Context) error {
			return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return tx.Create(&Entry{ID: 1}).Error })
		}
	}
}

func beginFunc(t *testing.T, addr string) write {
	pool := openPool(t, addr)
	return func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { _, err := tx.Exec(ctx, record(1)); return err })
	}
}

func loneStatement(driver string) func(*testing.T, string) write {
	return func(t *testing.T, addr string) write {
		db := openSQL(t, driver, postgresDSN(addr, "postgres"))
		return func(ctx context.Context) error { _, err := db.ExecContext(ctx, record(1)); return err }
	}
}

func TestThePolicyAloneOnAPostgresServer(t *testing.T) {
	box := newPostgres(t)
	stop := startPostgres(box, syscall.SIGINT)
	admin := viaSQL(t, "pgx", postgresDSN(box.Addr(), "postgres"))

	for name, c := range map[string]struct {
		open    func(t *testing.T, addr string) write
		applies string // the word that makes the server apply the write
	}{
		"GORM on pgx":              {gormTransaction("pgx"), "commit"},
		"GORM on pq":               {gormTransaction("postgres"), "commit"},
		"pgx.BeginFunc":            {beginFunc, "commit"},
		"a lone statement":         {loneStatement("pgx"), "insert"},
		"a lone statement, by bun": {loneStatement("pg"), "insert"},
	} {
		t.Run("a lost reply is not rerun/"+name, func(t *testing.T) {
			admin.newLedger(t)
			f := c.open(t, proxy.DropReply(t, box.Addr(), c.applies))
			var failures []error
			outer := retry.Recommended()
			outer.Logger = kit.Silent
			err := retry.DoVoid(kit.Context(t), outer, retry.WrapFunc(func(ctx context.Context) error {
				failures = append(failures, f(ctx))
				return failures[len(failures)-1]
			}, quietSQL()))
			if err == nil || len(failures) != 1 || !errors.Is(err, failures[0]) {
				t.Errorf("got %v after %v, want the first attempt's error", err, failures)
			}
			admin.wantRows(t, 1)
		})
		t.Run("a conflict is rerun/"+name, func(t *testing.T) {
			admin.newLedger(t)
			admin.exec(t, "DROP SEQUENCE IF EXISTS runs", "CREATE SEQUENCE runs",
				`CREATE OR REPLACE FUNCTION conflict() RETURNS trigger LANGUAGE plpgsql AS
				$$ BEGIN IF nextval('runs') = 1 THEN RAISE serialization_failure; END IF; RETURN NULL; END $$`,
				"CREATE CONSTRAINT TRIGGER conflict AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION conflict()")
			kit.Check(t, retry.DoVoid(kit.Context(t), quietSQL(), c.open(t, box.Addr())))
			kit.Want(t, "runs", admin.number(t, "SELECT last_value FROM runs"), 2)
			admin.wantRows(t, 1)
		})
		t.Run("a refused dial is rerun/"+name, func(t *testing.T) {
			admin.newLedger(t)
			stop()
			start := sync.OnceFunc(func() { stop = startPostgres(box, syscall.SIGINT) })
			defer start()
			p := quietSQL()
			p.Observer = func(context.Context, retry.Event) { start() }
			kit.Check(t, retry.DoVoid(kit.Context(t), p, c.open(t, box.Addr())))
			admin.wantRows(t, 1)
		})
	}
	t.Run("pq doubles a lone statement under no policy, as the manual warns", func(t *testing.T) {
		admin.newLedger(t)
		kit.Check(t, loneStatement("postgres")(t, proxy.DropReply(t, box.Addr(), "insert"))(kit.Context(t)))
		admin.wantRows(t, 2)
	})
	t.Run("a refused login is rerun", func(t *testing.T) {
		admin.exec(t, "CREATE ROLE limited LOGIN CONNECTION LIMIT 0")
		for _, driver := range postgresDrivers {
			err := openSQL(t, driver, "postgres://limited@"+box.Addr()+"/postgres?sslmode=disable").PingContext(kit.Context(t))
			kit.Want(t, fmt.Sprint(err, " is retryable"), retrysql.IsRetryable(err), true)
		}
	})
	t.Run("a login that pgx loses is rerun", func(t *testing.T) {
		admin.newLedger(t)
		kit.Check(t, retry.DoVoid(kit.Context(t), quietSQL(), beginFunc(t, proxy.DropReply(t, box.Addr(), "database"))))
		admin.wantRows(t, 1)
	})
}

// createEntry is the manual's recipe for GORM.
func createEntry(ctx context.Context, db *gorm.DB, policy retry.Policy) (Entry, error) {
	pool, err := db.DB()
	if err != nil {
		return Entry{}, err
	}
	return retrysql.InTx(ctx, pool, nil, policy, func(ctx context.Context, sqlTx *sql.Tx) (Entry, error) {
		tx := db.WithContext(ctx) // a copy, so db is not changed
		tx.Statement.ConnPool = sqlTx
		entry := Entry{ID: 1}
		err := tx.Create(&entry).Error
		return entry, err
	})
}

func TestTheRecipeForGORMOnAPostgresServer(t *testing.T) {
	box := newPostgres(t)
	startPostgres(box, syscall.SIGINT)
	admin := viaSQL(t, "pgx", postgresDSN(box.Addr(), "postgres"))

	for _, prepare := range []bool{false, true} {
		for word, wantErr := range map[string]error{"insert": nil, "commit": retrysql.ErrCommitUnknown} {
			t.Run(fmt.Sprintf("the reply to %s is lost/PrepareStmt=%v", word, prepare), func(t *testing.T) {
				admin.newLedger(t)
				db := openGORM(t, "pgx", proxy.DropReply(t, box.Addr(), word), gorm.Config{PrepareStmt: prepare})
				if _, err := createEntry(kit.Context(t), db, quietSQL()); !errors.Is(err, wantErr) {
					t.Errorf("got %v, want %v", err, wantErr)
				}
				admin.wantRows(t, 1)
				kit.Check(t, db.WithContext(kit.Context(t)).Create(&Entry{ID: 2}).Error) // db is not tied to the transaction
				admin.wantRows(t, 2)
			})
		}
	}
}
