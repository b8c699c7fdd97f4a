//go:build servers && unix

package sql_test

import (
	"context"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/proxy"
)

// A source of rows can be read only once. A second attempt would copy what is left
// of it, which is nothing, and succeed.
func TestCopyFromOnAPostgresServerLosesNoRows(t *testing.T) {
	box := newPostgres(t)
	startPostgres(box, syscall.SIGINT)
	admin := viaSQL(t, "pgx", postgresDSN(box.Addr(), "postgres"))

	rows := [][]any{{1}, {2}, {3}}
	for name, source := range map[string]func() pgx.CopyFromSource{
		"CopyFromRows": func() pgx.CopyFromSource { return pgx.CopyFromRows(rows) },
		"CopyFromSlice": func() pgx.CopyFromSource {
			return pgx.CopyFromSlice(len(rows), func(i int) ([]any, error) { return rows[i], nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			admin.newLedger(t)
			// The server ends the session at the last row, so the first attempt reads all
			// the rows and stores none. The proxy drops its notice of that, and pgx sees
			// only a lost connection.
			admin.exec(t, "DROP SEQUENCE IF EXISTS seen", "CREATE SEQUENCE seen",
				`CREATE OR REPLACE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
				$$ BEGIN IF nextval('seen') = 3 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10); END IF; RETURN NEW; END $$`,
				"CREATE TRIGGER hang_up BEFORE INSERT ON ledger FOR EACH ROW EXECUTE FUNCTION hang_up()")
			pool := openPool(t, proxy.DropReply(t, box.Addr(), "pgcopy")) // how the binary format begins

			p, attempts := retry.Recommended(), 0
			p.Logger = kit.Silent
			p.Observer = func(_ context.Context, e retry.Event) { attempts = e.Attempt }
			copied, err := retry.WrapFunc(pool.CopyFrom, p)(kit.Context(t), pgx.Identifier{"ledger"}, []string{"id"}, source())

			if err == nil {
				kit.Want(t, "rows copied", copied, 3)
				admin.wantRows(t, 3)
				return
			}
			kit.Want(t, err.Error()+" is permanent", retry.IsPermanent(err), true)
			kit.Want(t, "attempts", attempts, 1)
		})
	}
}
