package explore_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrysql"
	"github.com/robustretry/retry/retrytest"
)

// A bank is two accounts, and a ledger of the transfers between them.
type bank struct{ db *sql.DB }

type books struct{ from, to, entries, emails int }

// newBank makes the tables, and drops them at the end of the run.
func newBank(t *testing.T, db *sql.DB) bank {
	kit.Must(db.ExecContext(kit.Context(t), `CREATE TABLE accounts (id INT, balance INT); CREATE TABLE ledger (id INT); INSERT INTO accounts VALUES (1, 100), (2, 100)`))
	t.Cleanup(func() {
		kit.Want(t, "connections in use", db.Stats().InUse, 0)
		kit.Must(db.ExecContext(kit.Context(t), `DROP TABLE accounts; DROP TABLE ledger`))
	})
	return bank{db}
}

func (b bank) books(t *testing.T) (got books) {
	kit.Check(t, b.db.QueryRowContext(kit.Context(t), `SELECT MIN(balance), MAX(balance), (SELECT COUNT(*) FROM ledger) FROM accounts`).Scan(&got.from, &got.to, &got.entries))
	return got
}

// transfer reads the balances and writes them back. It calls inside before COMMIT.
func (b bank) transfer(ctx context.Context, id int, inside func()) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	serializable := &sql.TxOptions{Isolation: sql.LevelSerializable}
	_, err := retrysql.InTx(ctx, b.db, serializable, named("transfer", retrysql.Recommended()), func(ctx context.Context, tx *sql.Tx) (sql.Result, error) {
		for i, change := range []int{-10, 10} {
			var balance int
			if err := tx.QueryRowContext(ctx, `SELECT balance FROM accounts WHERE id = $1`, i+1).Scan(&balance); err != nil {
				return nil, err
			}
			if _, err := tx.ExecContext(ctx, `UPDATE accounts SET balance = $1 WHERE id = $2`, balance+change, i+1); err != nil {
				return nil, err
			}
		}
		inside()
		return tx.ExecContext(ctx, `INSERT INTO ledger VALUES ($1)`, id)
	})
	return err
}

func TestSQLite(t *testing.T) {
	db := kit.Must(sql.Open("sqlite", filepath.Join(t.TempDir(), "db")+"?_pragma=synchronous(off)"))
	defer db.Close()
	testTransactions(t, db)
}

func testTransactions(t *testing.T, db *sql.DB) {
	t.Run("a side effect inside a transaction", func(t *testing.T) {
		twins(t, func(t *testing.T, ctx context.Context, mended bool) (books, error) {
			b, emails := newBank(t, db), 0
			inside, after := func() { emails++ }, func() {}
			if mended {
				inside, after = after, inside
			}
			if err := b.transfer(ctx, 1, inside); err != nil {
				return books{}, err
			}
			after()
			got := b.books(t)
			got.emails = emails
			return got, nil
		}, []string{"transfer_COMMIT@1=aborted"})
	})

	t.Run("a rerun after an unknown COMMIT", func(t *testing.T) {
		twins(t, func(t *testing.T, ctx context.Context, mended bool) (books, error) {
			b := newBank(t, db)
			err := b.transfer(ctx, 1, func() {})
			switch {
			case !errors.Is(err, retrysql.ErrCommitUnknown):
			case mended && b.books(t).entries == 1:
				err = nil
			default:
				err = b.transfer(ctx, 1, func() {})
			}
			return b.books(t), err
		}, []string{"transfer_COMMIT@1=lost-reply"})
	})

	t.Run("transfers", func(t *testing.T) {
		ends := map[string]string{}
		retrytest.Explore(t, func(t *testing.T, ctx context.Context) (got books, err error) {
			b := newBank(t, db)
			for id := 0; id < 2 && err == nil; id++ {
				err = b.transfer(ctx, id, func() {})
			}
			got = b.books(t)
			kit.Want(t, "the books", got, books{100 - 10*got.entries, 100 + 10*got.entries, got.entries, 0})
			ends[path.Base(t.Name())] = fmt.Sprint(got.entries, err == nil, errors.Is(err, retrysql.ErrCommitUnknown))
			return got, err
		}, retrytest.Pairs())
		for run, want := range map[string]string{
			"BEGIN@1=refused": "2 true false", "BEGIN@1=lost-reply": "2 true false", "BEGIN@2=down": "1 false false",
			"COMMIT@1=refused": "0 false true", "COMMIT@1=lost-reply": "1 false true", "COMMIT@all=aborted": "2 true false",
		} {
			kit.Want(t, run+": entries, success, ErrCommitUnknown", ends["transfer_"+run], want)
		}
	})
}
