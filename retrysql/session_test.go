package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysql"
)

// A cluster is a fake driver with many connections, which it numbers from 1.
type cluster struct {
	fake
	opened      int
	beginErr    func(id int) error
	rollbackErr error
}

type clusterConn struct {
	*cluster
	id int
}

func (c *cluster) Connect(context.Context) (driver.Conn, error) {
	c.opened++
	return clusterConn{c, c.opened}, nil
}

func (c clusterConn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	c.note(fmt.Sprint("begin", c.id))
	if c.beginErr == nil {
		return c, nil
	}
	return c, c.beginErr(c.id)
}

func (c clusterConn) ExecContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	c.note(query)
	return driver.ResultNoRows, nil
}

func (c clusterConn) Rollback() error {
	c.note("rollback")
	return c.rollbackErr
}

// pool returns a database with idle connections, and uses the last of them first.
func (c *cluster) pool(t *testing.T, idle int) *sql.DB {
	db := sql.OpenDB(c)
	db.SetMaxIdleConns(10)
	t.Cleanup(func() { _ = db.Close() })
	var conns []*sql.Conn
	for range idle {
		conns = append(conns, connect(t, db))
	}
	for _, conn := range conns {
		_ = conn.Close()
	}
	return db
}

func connect(t *testing.T, db *sql.DB) *sql.Conn {
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// An otherBeginner is neither a *sql.DB nor a *sql.Conn.
type otherBeginner struct{ *sql.DB }

var twice = retry.Policy{MaxAttempts: 2, Logger: slog.New(slog.DiscardHandler)}

func failOnce(err error) func(context.Context, *sql.Tx) (int, error) {
	return func(ctx context.Context, _ *sql.Tx) (int, error) {
		if retry.Retries(ctx) == 0 {
			return 0, err
		}
		return 7, nil
	}
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v itself", got, want)
	}
}

func TestAReadOnlySession(t *testing.T) {
	const readOnly = state("25006")
	const once, moved = "begin3 rollback", "begin3 rollback begin4 commit"
	for name, c := range map[string]struct {
		retryIf retry.Classifier
		opts    *sql.TxOptions
		steps   string
		err     error
		idle    int
	}{
		"is replaced, with its idle neighbours":       {steps: moved, idle: 1},
		"is replaced under a RetryIf that adds to it": {retryIf: retry.Or(retrysql.IsRetryable, retry.Is(io.ErrClosedPipe)), steps: moved, idle: 1},
		"is closed even if RetryIf refuses":           {retryIf: retry.Is(io.ErrClosedPipe), steps: once, err: readOnly, idle: 2},
		"is kept if the caller asked for it":          {opts: &sql.TxOptions{ReadOnly: true}, steps: once, err: readOnly, idle: 3},
	} {
		test := func(t *testing.T, wrap func(*sql.DB) retrysql.Beginner) {
			d := &cluster{}
			db := d.pool(t, 3)
			p := twice
			p.RetryIf = c.retryIf
			_, err := retrysql.InTx(t.Context(), wrap(db), c.opts, p, failOnce(readOnly))
			wantErr(t, err, c.err)
			d.want(t, c.steps)
			if stats := db.Stats(); stats.Idle != c.idle || stats.InUse != 0 {
				t.Errorf("%d idle and %d in use, want %d and 0", stats.Idle, stats.InUse, c.idle)
			}
		}
		bubble(t, name, func(t *testing.T) { test(t, func(db *sql.DB) retrysql.Beginner { return db }) })
		bubble(t, name+", behind a wrapper", func(t *testing.T) { test(t, func(db *sql.DB) retrysql.Beginner { return otherBeginner{db} }) })
	}
	bubble(t, "gets one run where no other can be had", func(t *testing.T) {
		d := &cluster{}
		db := d.pool(t, 1)
		_, err := retrysql.InTx(t.Context(), struct{ retrysql.Beginner }{db}, nil, twice, failOnce(readOnly))
		wantErr(t, err, readOnly)
		_, err = retrysql.InTx(t.Context(), connect(t, db), nil, twice, failOnce(readOnly))
		wantErr(t, err, readOnly)
		d.want(t, "begin1 rollback begin1 rollback")
	})
	bubble(t, "is not rerun after a COMMIT in doubt", func(t *testing.T) {
		d := &cluster{fake: fake{commitErrs: []error{&MySQLError{1836}}}}
		_, err := retrysql.InTx(t.Context(), d.pool(t, 1), nil, twice, succeed)
		matches(t, err, retrysql.ErrCommitUnknown)
		d.want(t, "begin1 commit ROLLBACK")
	})
}

func TestBadConnectionsAtBeginCostNoAttempt(t *testing.T) {
	once := retry.Policy{MaxAttempts: 1}
	bubble(t, "however many the pool has", func(t *testing.T) {
		d := &cluster{beginErr: func(id int) error {
			if id <= 5 {
				return driver.ErrBadConn
			}
			return nil
		}}
		_, err := retrysql.InTx(t.Context(), d.pool(t, 5), nil, once, succeed)
		wantErr(t, err, nil)
		d.want(t, "begin5 begin4 begin3 begin2 begin1 begin6 commit")
	})
	bubble(t, "unless new ones are bad too", func(t *testing.T) {
		d := &cluster{beginErr: func(int) error { return driver.ErrBadConn }}
		_, err := retrysql.InTx(t.Context(), d.pool(t, 0), nil, once, succeed)
		matches(t, err, driver.ErrBadConn)
		d.want(t, "begin1 begin2 begin3")
	})
}

func TestRollbackAfterAFailedCommit(t *testing.T) {
	strange := errors.New("an error of an unknown driver")
	pool := func(_ *testing.T, db *sql.DB) retrysql.Beginner { return db }
	conn := func(t *testing.T, db *sql.DB) retrysql.Beginner { return connect(t, db) }
	other := func(_ *testing.T, db *sql.DB) retrysql.Beginner { return otherBeginner{db} }
	for name, c := range map[string]struct {
		beginner func(*testing.T, *sql.DB) retrysql.Beginner
		err      error
		takes    time.Duration
		steps    string
	}{
		"is sent on a DB":                          {pool, strange, 0, "begin1 commit ROLLBACK"},
		"is sent on a Conn":                        {conn, strange, 0, "begin1 commit ROLLBACK"},
		"is sent after another database's state":   {pool, state("HY000"), 0, "begin1 commit ROLLBACK"},
		"is not sent to PostgreSQL":                {pool, state("23505"), 0, "begin1 commit"},
		"is not sent through another Beginner":     {other, strange, 0, "begin1 commit"},
		"follows an abandoned COMMIT on a DB":      {pool, strange, time.Minute, "begin1 commit ROLLBACK"},
		"is not sent once the caller has its Conn": {conn, strange, time.Minute, "begin1 commit"},
	} {
		bubble(t, name, func(t *testing.T) {
			d := &cluster{fake: fake{commitErrs: []error{c.err}, commitTakes: c.takes}}
			p := twice
			p.AttemptTimeout = time.Second
			_, err := retrysql.InTx(t.Context(), c.beginner(t, d.pool(t, 1)), nil, p, succeed)
			if err == nil {
				t.Error("the failed COMMIT returned nil")
			}
			time.Sleep(time.Hour)
			d.want(t, c.steps)
		})
	}
}

func TestABareEOFIsRerunOnlyIfTheConnectionIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healthy := &cluster{}
		_, err := retrysql.InTx(t.Context(), healthy.pool(t, 1), nil, twice, failOnce(io.EOF))
		wantErr(t, err, io.EOF)

		lost := &cluster{rollbackErr: driver.ErrBadConn}
		_, err = retrysql.InTx(t.Context(), lost.pool(t, 1), nil, twice, failOnce(io.EOF))
		wantErr(t, err, nil)
		lost.want(t, "begin1 rollback begin2 commit")
	})
}
