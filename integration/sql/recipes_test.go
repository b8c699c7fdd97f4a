//go:build servers && unix

package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/proxy"
	"github.com/robustretry/retry/retrysql"
)

// insertWithSQLX is the manual's recipe for sqlx.
func insertWithSQLX(ctx context.Context, db *sqlx.DB, policy retry.Policy, entry Entry) (Entry, error) {
	return retrysql.InTx(ctx, db, nil, policy, func(ctx context.Context, sqlTx *sql.Tx) (Entry, error) {
		tx := &sqlx.Tx{Tx: sqlTx, Mapper: db.Mapper}
		query, args, err := db.BindNamed("INSERT INTO ledger VALUES (:id) RETURNING id", entry)
		if err != nil {
			return Entry{}, err
		}
		var stored Entry
		err = tx.GetContext(ctx, &stored, query, args...)
		return stored, err
	})
}

// insertWithPool is the manual's recipe for pgxpool.
func insertWithPool(ctx context.Context, pool *pgxpool.Pool, policy retry.Policy, entry Entry) (Entry, error) {
	begin := func(ctx context.Context) (pgx.Tx, error) {
		return pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.Serializable})
	}
	return retrysql.InTxFunc(ctx, begin, policy, func(ctx context.Context, tx pgx.Tx) (Entry, error) {
		var stored Entry
		err := tx.QueryRow(ctx, "INSERT INTO ledger VALUES ($1) RETURNING id", entry.ID).Scan(&stored.ID)
		return stored, err
	})
}

func TestTheRecipesForSQLXAndPgxpoolOnAPostgresServer(t *testing.T) {
	box := newPostgres(t)
	startPostgres(box, syscall.SIGINT)
	admin := viaSQL(t, "pgx", postgresDSN(box.Addr(), "postgres"))

	for name, insert := range map[string]func(t *testing.T, addr string) (Entry, error){
		"sqlx": func(t *testing.T, addr string) (Entry, error) {
			return insertWithSQLX(kit.Context(t), sqlx.NewDb(openSQL(t, "pgx", postgresDSN(addr, "postgres")), "pgx"), quietSQL(), Entry{7})
		},
		"pgxpool": func(t *testing.T, addr string) (Entry, error) {
			return insertWithPool(kit.Context(t), openPool(t, addr), quietSQL(), Entry{7})
		},
	} {
		for word, wantErr := range map[string]error{"begin": nil, "insert": nil, "commit": retrysql.ErrCommitUnknown} {
			t.Run(name+"/the reply to "+word+" is lost", func(t *testing.T) {
				admin.newLedger(t)
				if stored, err := insert(t, proxy.DropReply(t, box.Addr(), word)); !errors.Is(err, wantErr) || stored.ID != 7 {
					t.Errorf("got %v and %v, want 7 and %v", stored, err, wantErr)
				}
				kit.Want(t, "the sum of the rows", admin.number(t, "SELECT SUM(id) FROM ledger"), 7)
			})
		}
	}
}
