package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysql"
)

// The real drivers are tested in the integration module. These have their shapes.
type (
	state      string
	MySQLError struct{ Number uint16 }
	coded      struct{ Code int }
	safe       struct{}
)

func (s state) Error() string       { return "SQLSTATE " + string(s) }
func (s state) SQLState() string    { return string(s) }
func (e *MySQLError) Error() string { return fmt.Sprint("Error ", e.Number) }
func (coded) Error() string         { return "code 5, but not SQLite's" }
func (safe) Error() string          { return "conn closed" }
func (safe) SafeToRetry() bool      { return true }

// A fake is a database/sql driver that records what it is told.
type fake struct {
	driver.Conn
	commitErrs                             []error
	beginTakes, commitTakes, rollbackTakes time.Duration

	mu    sync.Mutex
	steps []string
}

func (d *fake) note(step string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.steps = append(d.steps, step)
}

func (d *fake) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (*fake) Driver() driver.Driver                          { return nil }
func (*fake) Close() error                                   { return nil }

func (d *fake) BeginTx(ctx context.Context, _ driver.TxOptions) (driver.Tx, error) {
	d.note("begin")
	select {
	case <-time.After(d.beginTakes):
		return d, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *fake) Rollback() error { time.Sleep(d.rollbackTakes); d.note("rollback"); return nil }

func (d *fake) Commit() (err error) {
	d.note("commit")
	if time.Sleep(d.commitTakes); len(d.commitErrs) > 0 {
		err, d.commitErrs = d.commitErrs[0], d.commitErrs[1:]
	}
	return err
}

func (d *fake) want(t *testing.T, steps string) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if got := strings.Join(d.steps, " "); got != steps {
		t.Errorf("the steps are %q, want %q", got, steps)
	}
}

// open returns a database on d, and a policy of two attempts that notes its waits.
func (d *fake) open(t *testing.T) (*sql.DB, retry.Policy) {
	db := sql.OpenDB(d)
	t.Cleanup(func() { _ = db.Close() })
	return db, retry.Policy{MaxAttempts: 2, Logger: slog.New(slog.DiscardHandler), Observer: func(_ context.Context, e retry.Event) {
		if e.Kind == retry.EventRetry {
			d.note(fmt.Sprintf("wait(%d in use)", db.Stats().InUse))
		}
	}}
}

func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func matches(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %v does not match %v", err, target)
		}
	}
}

func succeed(context.Context, *sql.Tx) (int, error)  { return 7, nil }
func deadlock(context.Context, *sql.Tx) (int, error) { return 0, state("40P01") }

func TestARefusedCommitIsAnOrdinaryError(t *testing.T) {
	for _, refusal := range []error{state("40001"), state("40P01"), &MySQLError{1213}} {
		bubble(t, refusal.Error(), func(t *testing.T) {
			d := &fake{commitErrs: []error{refusal}}
			db, p := d.open(t)
			if v, err := retrysql.InTx(t.Context(), db, nil, p, succeed); v != 7 || err != nil {
				t.Errorf("got %v, %v", v, err)
			}
			d.want(t, "begin commit wait(0 in use) begin commit")
		})
	}
	bubble(t, "that RetryIf refuses", func(t *testing.T) {
		db, p := (&fake{commitErrs: []error{state("23505")}}).open(t)
		if _, err := retrysql.InTx(t.Context(), db, nil, p, succeed); err != state("23505") {
			t.Errorf("got %v, want the driver's very error", err)
		}
	})
}

func TestAnyOtherCommitErrorIsNeverRerun(t *testing.T) {
	for _, doubt := range []error{
		driver.ErrBadConn, safe{}, io.ErrUnexpectedEOF, state("57P01"), state("08006"), state("40003"), state("XX000"), state(""), &MySQLError{1053},
		state("HY000"), state("HYT00"), state("01002"), state("72000"), // what the drivers of other databases say
	} {
		bubble(t, doubt.Error(), func(t *testing.T) {
			d := &fake{commitErrs: []error{doubt}}
			db, p := d.open(t)
			p.RetryIf = func(error) bool { return true }
			_, err := retry.Do(t.Context(), p, func(ctx context.Context) (int, error) { return retrysql.InTx(ctx, db, nil, p, succeed) })
			matches(t, err, retrysql.ErrCommitUnknown, doubt)
			d.want(t, "begin commit")
		})
	}
}

func TestAFailedAttemptIsRolledBackFirst(t *testing.T) {
	bubble(t, "after an error", func(t *testing.T) {
		d := &fake{rollbackTakes: time.Second}
		db, p := d.open(t)
		_, err := retrysql.InTx(t.Context(), db, nil, p, deadlock)
		d.want(t, "begin rollback wait(0 in use) begin rollback")
		if !strings.HasPrefix(fmt.Sprint(err), "retrysql_test.deadlock: gave up") {
			t.Errorf("got %v, want it named after f", err)
		}
	})
	bubble(t, "after a panic", func(t *testing.T) {
		d := &fake{rollbackTakes: time.Second}
		db, p := d.open(t)
		defer func() {
			d.note(fmt.Sprint(recover()))
			d.want(t, "begin rollback boom")
		}()
		_, _ = retrysql.InTx(t.Context(), db, nil, p, func(context.Context, *sql.Tx) (int, error) { panic("boom") })
	})
	bubble(t, "after a timeout, whatever f makes of it", func(t *testing.T) {
		d := &fake{rollbackTakes: time.Second}
		db, p := d.open(t)
		p.AttemptTimeout = time.Second
		_, err := retrysql.InTx(t.Context(), db, nil, p, func(ctx context.Context, _ *sql.Tx) (int, error) {
			if <-ctx.Done(); retry.Retries(ctx) == 0 {
				return 0, state("57014")
			}
			return 0, nil
		})
		matches(t, err, context.DeadlineExceeded, retry.ErrAttempts)
		d.want(t, "begin rollback wait(0 in use) begin rollback")
	})
	bubble(t, "on cancellation, even while f goes on", func(t *testing.T) {
		d := &fake{}
		db, p := d.open(t)
		ctx, cancel := context.WithCancel(t.Context())
		_, err := retrysql.InTx(ctx, db, nil, p, func(context.Context, *sql.Tx) (int, error) {
			cancel()
			time.Sleep(time.Hour)
			d.note("return")
			return 0, nil
		})
		matches(t, err, context.Canceled)
		d.want(t, "begin rollback return")
	})
}

func TestAttemptTimeoutCoversBeginAndCommit(t *testing.T) {
	for steps, c := range map[string]struct {
		d    *fake
		want error
	}{
		"begin wait(0 in use) begin": {&fake{beginTakes: time.Hour}, retry.ErrAttempts},
		"begin commit":               {&fake{commitTakes: time.Hour}, retrysql.ErrCommitUnknown},
	} {
		bubble(t, steps, func(t *testing.T) {
			db, p := c.d.open(t)
			p.AttemptTimeout = time.Second
			start := time.Now()
			_, err := retrysql.InTx(t.Context(), db, nil, p, succeed)
			if matches(t, err, c.want, context.DeadlineExceeded); errors.Is(err, context.Canceled) || time.Since(start) > 4*time.Second {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
			time.Sleep(2 * time.Hour)
			c.d.want(t, steps)
		})
	}
}

func TestCancellingAsFReturnsLeavesTheOutcomeKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 500 {
			d := &fake{commitTakes: time.Millisecond}
			db, p := d.open(t)
			ctx, cancel := context.WithCancel(t.Context())
			_, err := retrysql.InTx(ctx, db, nil, p, func(context.Context, *sql.Tx) (int, error) { go cancel(); return 0, nil })
			if err == nil {
				d.want(t, "begin commit")
			} else if d.want(t, "begin rollback"); err != context.Canceled {
				t.Fatalf("got %v", err)
			}
		}
	})
}

func TestAHangUpBeforeBeginIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, p := (&fake{}).open(t)
		_, err := retrysql.InTxFunc(t.Context(), func(context.Context) (retrysql.Tx, error) { return nil, io.EOF }, p,
			func(context.Context, retrysql.Tx) (int, error) { return 0, nil })
		matches(t, err, retry.ErrAttempts, io.EOF)
	})
}

func TestMisuseIsAnError(t *testing.T) {
	d := &fake{}
	db, p := d.open(t)
	_, noDB := retrysql.InTx(t.Context(), nil, nil, p, succeed)
	_, noF := retrysql.InTx[int](t.Context(), db, nil, p, nil)
	_, noBegin := retrysql.InTxFunc[retrysql.Tx, int](t.Context(), nil, p, nil)
	_, badPolicy := retrysql.InTx(t.Context(), db, nil, retry.Policy{MaxDelay: -1}, succeed)
	if noDB == nil || noF == nil || noBegin == nil || badPolicy == nil {
		t.Errorf("got %v, %v, %v and %v; want four errors", noDB, noF, noBegin, badPolicy)
	}
	d.want(t, "")
}
