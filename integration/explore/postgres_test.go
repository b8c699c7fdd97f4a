//go:build servers && unix

package explore_test

import (
	"context"
	"database/sql"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/retrysql"
	"github.com/robustretry/retry/retrytest"
)

func TestPostgresServer(t *testing.T) {
	box := sandbox.New(t)
	box.Run("initdb", "--pgdata=data", "--username=test", "--auth=trust", "--no-sync", "--locale=C", "--encoding=UTF8")
	box.Start(syscall.SIGINT, "postgres", "-D", "data", "-h", "127.0.0.1", "-p", box.Port, "-k", box.Dir, "-F")
	dsn := "postgres://test@" + box.Addr() + "/postgres?sslmode=disable"
	kit.Check(t, kit.Must(retry.Wrap1(pgconn.Connect, kit.Patient(retrysql.IsRetryable))(kit.Context(t), dsn)).Close(t.Context()))
	db := kit.Must(sql.Open("pgx", dsn))
	defer db.Close()
	testTransactions(t, db)

	t.Run("a savepoint in a native pool", func(t *testing.T) {
		pool := kit.Must(pgxpool.New(kit.Context(t), dsn))
		defer pool.Close() // which blocks if a connection was never returned
		retrytest.Explore(t, func(t *testing.T, ctx context.Context) (books, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			b, policy := newBank(t, db), retrysql.Recommended()
			_, err := retrysql.InTxFunc(ctx, pool.Begin, named("outer", policy), func(ctx context.Context, tx pgx.Tx) (pgconn.CommandTag, error) {
				return retrysql.InTxFunc(ctx, tx.Begin, named("inner", policy), func(ctx context.Context, tx pgx.Tx) (pgconn.CommandTag, error) {
					return tx.Exec(ctx, `INSERT INTO ledger VALUES (1)`)
				})
			})
			return b.books(t), err
		})
	})
}
