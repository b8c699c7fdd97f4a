package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysql"
)

var (
	refusedDial = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}

	// These may pass, and prove that nothing was applied.
	unapplied = []error{
		state("40001"), state("40P01"), state("57P03"), state("53300"), &MySQLError{1213}, &MySQLError{1205}, &MySQLError{1040},
		refusedDial, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}, &net.DNSError{IsTemporary: true},
		errors.Join(refusedDial, state("57P03")), errors.Join(state("40001"), sql.ErrTxDone),
	}

	// These may pass, but may also follow a COMMIT that was applied.
	doubtful = []error{
		state("57P01"), state("57P02"), state("25P03"), state("08006"), errors.Join(io.ErrClosedPipe, &MySQLError{1053}),
		driver.ErrBadConn, safe{}, io.ErrUnexpectedEOF, context.DeadlineExceeded,
		syscall.ECONNREFUSED, &net.OpError{Op: "read", Err: syscall.ECONNRESET},
		errors.Join(io.ErrUnexpectedEOF, refusedDial), errors.Join(refusedDial, driver.ErrBadConn), errors.Join(state("40001"), io.EOF),
	}

	hopeless = []error{
		state("55P03"), state("08007"), state("08P01"), state("40003"), state("23505"), state("25P02"),
		&MySQLError{1062}, (*MySQLError)(nil), coded{5}, sql.ErrNoRows, sql.ErrTxDone, context.Canceled,
		&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}},
		errors.Join(retrysql.ErrCommitUnknown, driver.ErrBadConn), &retry.Error{Reason: retry.ErrAttempts, Err: state("40001")},
	}
)

func TestIsRetryableNeedsProofThatNothingWasApplied(t *testing.T) {
	check := func(errs []error, want bool) {
		for _, err := range errs {
			if retrysql.IsRetryable(err) != want || retrysql.IsRetryable(fmt.Errorf("x: %w", err)) != want {
				t.Errorf("IsRetryable(%v) is not %v", err, want)
			}
		}
	}
	check(unapplied, true)
	check(doubtful, false)
	check(hopeless, false)
	check([]error{nil}, false)
}

func TestAFailureBeforeCommitNeedsNoOtherProof(t *testing.T) {
	for name, retryIf := range map[string]retry.Classifier{
		"by default":                     nil,
		"under Recommended":              retrysql.Recommended().RetryIf,
		"under a RetryIf that adds":      retry.Or(retry.Is(os.ErrExist), retrysql.IsRetryable),
		"under a RetryIf that subtracts": retry.And(retrysql.IsRetryable, retry.Not(retry.Is(os.ErrExist))),
	} {
		bubble(t, name, func(t *testing.T) {
			db, p := (&cluster{rollbackErr: driver.ErrBadConn}).pool(t, 1), twice
			p.RetryIf = retryIf
			for _, failure := range append(unapplied, doubtful...) {
				if _, err := retrysql.InTx(t.Context(), db, nil, p, failOnce(failure)); err != nil {
					t.Errorf("%v was not rerun", err)
				}
			}
			for _, failure := range hopeless {
				_, err := retrysql.InTx(t.Context(), db, nil, p, failOnce(failure))
				wantErr(t, err, failure)
			}
		})
	}
}

func TestTheDriversOwnErrorStaysInSight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, p := (&fake{}).open(t)
		lost := func(context.Context, *sql.Tx) (int, error) { return 0, driver.ErrBadConn }

		p.RetryIf = retry.Is(driver.ErrBadConn)
		_, err := retrysql.InTx(t.Context(), db, nil, p, lost)
		gaveUp, ok := errors.AsType[*retry.Error](err)
		if !ok {
			t.Fatalf("got %v, want a rerun", err)
		}
		wantErr(t, gaveUp.Err, driver.ErrBadConn)

		p.RetryIf = func(err error) bool { return err == state("40001") }
		_, err = retrysql.InTx(t.Context(), db, nil, p, failOnce(state("40001")))
		wantErr(t, err, nil)

		p.RetryIf = func(err error) bool { return err != sql.ErrNoRows }
		_, err = retrysql.InTx(t.Context(), db, nil, p, failOnce(sql.ErrNoRows))
		wantErr(t, err, sql.ErrNoRows)

		p.RetryIf = retry.Is(os.ErrExist)
		_, err = retrysql.InTx(t.Context(), db, nil, p, lost)
		wantErr(t, err, driver.ErrBadConn)
	})
}
