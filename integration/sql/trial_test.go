//go:build servers && unix

package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/proxy"
	"github.com/robustretry/retry/retrysql"
)

// A trial is what became of one call.
type trial struct {
	t     *testing.T
	err   error
	rerun []error // the failures that were rerun
}

// try runs f. Before the first rerun it calls mend, unless that is nil.
func (db database) try(t *testing.T, mend func(), f func(session) error) trial {
	r := trial{t: t}
	p := kit.Patient(nil)
	p.MaxAttempts = 100
	p.Observer = func(_ context.Context, e retry.Event) {
		if e.Kind != retry.EventRetry {
			return
		}
		r.rerun = append(r.rerun, e.Err)
		if len(r.rerun) == 1 && mend != nil {
			mend()
		}
	}
	r.err = db(kit.Context(t), p, f)
	return r
}

// interrupted writes to the ledger. In its first run only, it then calls fault
// and goes on to the queries.
func interrupted(fault func(), queries ...string) func(session) error {
	first := true
	return func(s session) error {
		err := s.exec(record(1))
		if err != nil || !first {
			return err
		}
		first = false
		fault()
		return s.execAll(queries...)
	}
}

// wantRerun wants a success after a failure that has the words.
func (r trial) wantRerun(words string) {
	r.t.Helper()
	if r.err != nil || len(r.rerun) == 0 || !strings.Contains(fmt.Sprint(r.rerun), words) {
		r.t.Errorf("got %v after reruns of %v, want nil after a rerun of %q", r.err, r.rerun, words)
	}
}

// wantOneRun wants a definite failure that has the words.
func (r trial) wantOneRun(words string) {
	r.t.Helper()
	r.wantEnd(words)
	kit.Want(r.t, "the outcome is unknown", errors.Is(r.err, retrysql.ErrCommitUnknown), false)
}

// wantUnknown wants one run, whose COMMIT failed with the words.
func (r trial) wantUnknown(words string) {
	r.t.Helper()
	r.wantEnd(words)
	kit.Want(r.t, "the outcome is unknown", errors.Is(r.err, retrysql.ErrCommitUnknown), true)
}

func (r trial) wantEnd(words string) {
	r.t.Helper()
	if r.err == nil || len(r.rerun) > 0 || !strings.Contains(r.err.Error(), words) {
		r.t.Errorf("got %v after %d reruns, want %q after none", r.err, len(r.rerun), words)
	}
}

func (db database) wantRows(t *testing.T, rows int) {
	t.Helper()
	kit.Want(t, "rows", db.number(t, "SELECT COUNT(*) FROM ledger"), rows)
}

// movingAddress starts a proxy that acts as a cluster's DNS name does in a
// failover: after move, new connections reach another server, and old ones stay.
func movingAddress(t *testing.T, from, to string) (addr string, move func()) {
	l := kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	var target atomic.Pointer[string]
	target.Store(&from)
	everything := func([]byte) bool { return true }
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			server := kit.Must(net.Dial("tcp", *target.Load()))
			go proxy.Relay(server, client, everything)
			go proxy.Relay(client, server, everything)
		}
	}()
	return l.Addr().String(), func() { target.Store(&to) }
}

// fillPool leaves more idle sessions in db than a default policy has attempts.
func fillPool(t *testing.T, db *sql.DB) {
	for range workers {
		conn := kit.Must(db.Conn(kit.Context(t)))
		defer conn.Close()
	}
}
