package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"

	"github.com/robustretry/retry/retrysql"
)

// instant is a driver, and a transaction, that does nothing.
type instant struct{ driver.Conn }

func (d instant) Connect(context.Context) (driver.Conn, error)                 { return d, nil }
func (d instant) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return d, nil }
func (instant) Driver() driver.Driver                                          { return nil }
func (instant) Close() error                                                   { return nil }
func (instant) Commit() error                                                  { return nil }
func (instant) Rollback() error                                                { return nil }

type instantTx struct{}

func (instantTx) Commit(context.Context) error   { return nil }
func (instantTx) Rollback(context.Context) error { return nil }

// firstTries returns calls that succeed at once.
func firstTries(tb testing.TB) map[string]func() {
	db, ctx, p := sql.OpenDB(instant{}), tb.Context(), retrysql.Recommended()
	tb.Cleanup(func() { _ = db.Close() })
	timed := p
	timed.AttemptTimeout = 1 << 40
	begin := func(context.Context) (instantTx, error) { return instantTx{}, nil }
	work := func(context.Context, instantTx) (int, error) { return 7, nil }
	return map[string]func(){
		"InTx":           func() { _, _ = retrysql.InTx(ctx, db, nil, p, succeed) },
		"InTx-timed":     func() { _, _ = retrysql.InTx(ctx, db, nil, timed, succeed) },
		"InTx-wrapped":   func() { _, _ = retrysql.InTx(ctx, otherBeginner{db}, nil, p, succeed) },
		"InTxFunc":       func() { _, _ = retrysql.InTxFunc(ctx, begin, p, work) },
		"InTxFunc-timed": func() { _, _ = retrysql.InTxFunc(ctx, begin, timed, work) },
	}
}

func BenchmarkFirstTry(b *testing.B) {
	for name, call := range firstTries(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}

func TestAFirstTryOfInTxFuncAllocatesNothing(t *testing.T) {
	if got := testing.AllocsPerRun(1000, firstTries(t)["InTxFunc"]); got != 0 {
		t.Errorf("got %v allocations", got)
	}
}
