//go:build servers && unix

package outage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
)

func TestForeverWaitsForAPostgresServerThatIsStartingUp(t *testing.T) {
	box := sandbox.New(t)
	box.Run("initdb", "--pgdata=data", "--username=test", "--auth=trust", "--no-sync", "--locale=C")
	// As a standby that takes no queries, it stays at "starting up" until it is promoted.
	kit.Check(t, os.WriteFile(filepath.Join(box.Dir, "data", "standby.signal"), nil, 0o666))

	p, turnedAway := quick(retry.Forever()), 0
	p.Observer = func(_ context.Context, e retry.Event) {
		if e.Kind == retry.EventRetry && e.Attempt == 5 {
			box.Start(syscall.SIGINT, "postgres", "-D", "data", "-h", "127.0.0.1", "-p", box.Port, "-k", box.Dir, "-F", "--hot_standby=off")
		}
		if refusal, ok := errors.AsType[*pgconn.PgError](e.Err); ok && refusal.Code == "57P03" {
			if turnedAway++; turnedAway == 5 {
				box.Run("pg_ctl", "--pgdata=data", "--no-wait", "promote")
			}
		}
	}
	conn, err := retry.Wrap1(pgconn.Connect, p)(kit.Context(t), "postgres://test@"+box.Addr()+"/postgres?sslmode=disable")
	kit.Check(t, err)
	kit.Check(t, conn.Close(t.Context()))
	kit.Want(t, "it was turned away first", turnedAway >= 5, true)
}
