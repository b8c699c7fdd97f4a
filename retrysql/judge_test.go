package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysql"
)

// watched returns p with a log of every level, and the reason of its latest event.
func watched(p retry.Policy) (_ retry.Policy, log *strings.Builder, reason *string) {
	log, reason = new(strings.Builder), new(string)
	p.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	p.Observer = func(_ context.Context, e retry.Event) { *reason = e.Reason }
	return p, log, reason
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

type notRetryable struct{ error }

func (e notRetryable) Unwrap() error { return e.error }
func (notRetryable) Retryable() bool { return false }

func TestIsRetryableObeysEveryVeto(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, p := (&fake{}).open(t)
		for _, cause := range []error{state("40001"), refusedDial, driver.ErrBadConn} {
			for _, vetoed := range []error{retry.Permanent(cause), notRetryable{cause}, errors.Join(cause, retry.ErrServerStop)} {
				want(t, fmt.Sprintf("IsRetryable(%#v)", vetoed), retrysql.IsRetryable(vetoed), false)
				_, err := retrysql.InTx(t.Context(), db, nil, p, failOnce(vetoed))
				matches(t, err, vetoed)
			}
		}
	})
}

func TestRetryIfAndDiagnoseAreAskedOnceForEachFailure(t *testing.T) {
	for _, failure := range []error{driver.ErrBadConn, state("25006"), state("40001"), sql.ErrNoRows} {
		bubble(t, failure.Error(), func(t *testing.T) {
			p, retryIfs, diagnoses := twice, 0, 0
			p.RetryIf = func(error) bool { retryIfs++; return false }
			p.Diagnose = func(error) retry.Diagnosis { diagnoses++; return retry.Diagnosis{} }
			_, err := retrysql.InTx(t.Context(), (&cluster{}).pool(t, 1), nil, p, failOnce(failure))
			wantErr(t, err, failure)
			want(t, "calls of RetryIf", retryIfs, 1)
			want(t, "calls of Diagnose", diagnoses, 1)
		})
	}
}

func TestThePolicysDiagnoseWorksThroughInTx(t *testing.T) {
	own := errors.New("an error of an unknown driver")
	transient := retry.Diagnosis{Kind: retry.KindTransient}
	for name, c := range map[string]struct {
		statement, commit error
		says              retry.Diagnosis
		want              error
		waited            time.Duration // at least
	}{
		"a kind is enough before COMMIT": {statement: own, says: transient},
		"a hint is obeyed":               {statement: own, says: retry.Diagnosis{Kind: retry.KindThrottled, RetryAfter: 9 * time.Second}, waited: 9 * time.Second},
		"a veto holds":                   {statement: driver.ErrBadConn, says: retry.Diagnosis{Veto: "permanent"}, want: driver.ErrBadConn},
		"an answer holds":                {statement: state("25006"), says: retry.Diagnosis{Kind: retry.KindAnswer}, want: state("25006")},
		"a kind is not enough at COMMIT": {commit: own, says: transient, want: retrysql.ErrCommitUnknown},
		"NotApplied makes it a refusal":  {commit: own, says: retry.Diagnosis{NotApplied: true}, want: own},
		"and with a kind it is rerun":    {commit: own, says: retry.Diagnosis{Kind: retry.KindTransient, NotApplied: true}},
	} {
		bubble(t, name, func(t *testing.T) {
			db, p := (&fake{commitErrs: []error{c.commit}}).open(t)
			p.Diagnose = func(error) retry.Diagnosis { return c.says }
			start := time.Now()
			_, err := retrysql.InTx(t.Context(), db, nil, p, failOnce(c.statement))
			if c.want == retrysql.ErrCommitUnknown {
				matches(t, err, c.want, own)
			} else {
				wantErr(t, err, c.want)
			}
			want(t, "it waited", time.Since(start) >= c.waited, true)
		})
	}
}

func TestAnUnknownCommitWarnsOnce(t *testing.T) {
	// The last would be NotApplied anywhere else.
	for _, doubt := range []error{io.EOF, driver.ErrBadConn, errors.New("strange"), state("53300")} {
		bubble(t, doubt.Error(), func(t *testing.T) {
			db, _ := (&fake{commitErrs: []error{doubt}}).open(t)
			p, log, reason := watched(retrysql.Recommended())
			_, err := retry.Do(t.Context(), p, func(ctx context.Context) (int, error) { return retrysql.InTx(ctx, db, nil, p, succeed) })
			matches(t, err, retrysql.ErrCommitUnknown, doubt)
			want(t, "it is permanent", retry.IsPermanent(err), true)
			want(t, "the reason", *reason, "may_be_applied")
			want(t, "warnings in "+log.String(), strings.Count(log.String(), "level=WARN"), 1)
			want(t, "its type is logged", strings.Contains(log.String(), "error_type=retrysql.commitUnknown"), true)
		})
	}
}

func TestNoPolicyFurtherOutRerunsWhatMayBeApplied(t *testing.T) {
	for _, failure := range doubtful {
		bubble(t, failure.Error(), func(t *testing.T) {
			inner, log, reason := watched(retrysql.Recommended())
			runs := 0
			write := retry.WrapFunc(func(context.Context) error { runs++; return failure }, inner)
			for _, outer := range []retry.Policy{retrysql.Recommended(), retry.Recommended(), {RetryIf: retry.IsTransient}} {
				outer.Logger = inner.Logger
				write = retry.WrapFunc(write, outer)
			}
			matches(t, write(t.Context()), failure)
			want(t, "runs", runs, 1)
			want(t, "the reason", *reason, "may_be_applied")
			want(t, "the log says so", strings.Contains(log.String(), "reason=may_be_applied"), true)
			want(t, "warnings", strings.Count(log.String(), "level=WARN"), 1)
		})
	}
	bubble(t, "when the outer AttemptTimeout ends it", func(t *testing.T) {
		inner, _, _ := watched(retrysql.Recommended())
		outer, _, _ := watched(retry.Recommended())
		outer.AttemptTimeout = time.Second
		runs := 0
		write := func(ctx context.Context) error { runs++; <-ctx.Done(); return ctx.Err() }
		matches(t, retry.WrapFunc(retry.WrapFunc(write, inner), outer)(t.Context()), context.DeadlineExceeded)
		want(t, "runs", runs, 1)
	})
	bubble(t, "and any other error comes back as it is", func(t *testing.T) {
		p, _, _ := watched(retrysql.Recommended())
		for _, failure := range hopeless {
			wantErr(t, retry.DoVoid(t.Context(), p, func(context.Context) error { return failure }), failure)
		}
	})
}

func TestInputThatEndsEarlyOnAHealthyConnection(t *testing.T) {
	for failure, rerun := range map[error]bool{
		io.ErrUnexpectedEOF:                              false,
		fmt.Errorf("a row: %w", io.ErrUnexpectedEOF):     false,
		fmt.Errorf("an empty row: %w", io.EOF):           false,
		retry.Retryable(io.ErrUnexpectedEOF):             true,
		&url.Error{Op: "Get", Err: io.EOF}:               true,
		errors.Join(state("40001"), io.ErrUnexpectedEOF): true,
	} {
		bubble(t, failure.Error(), func(t *testing.T) {
			p, _, _ := watched(retrysql.Recommended())
			_, err := retrysql.InTx(t.Context(), (&cluster{}).pool(t, 1), nil, p, failOnce(failure))
			if rerun {
				wantErr(t, err, nil)
			} else {
				wantErr(t, err, failure)
			}
			_, err = retrysql.InTx(t.Context(), (&cluster{rollbackErr: driver.ErrBadConn}).pool(t, 1), nil, p, failOnce(failure))
			wantErr(t, err, nil)
		})
	}
}

func TestRecommendedOutlastsTwoRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retrysql.Recommended()
		p.Logger = slog.New(slog.DiscardHandler)
		start := time.Now()
		begin := func(context.Context) (instantTx, error) {
			if time.Since(start)%time.Minute < 3*time.Second {
				return instantTx{}, syscall.ECONNREFUSED
			}
			return instantTx{}, nil
		}
		var failed atomic.Int64
		var calls sync.WaitGroup
		for range 100 * 65 {
			calls.Go(func() {
				if _, err := retrysql.InTxFunc(t.Context(), begin, p, func(context.Context, instantTx) (int, error) { return 0, nil }); err != nil {
					failed.Add(1)
				}
			})
			time.Sleep(10 * time.Millisecond)
		}
		calls.Wait()
		want(t, "failed calls", failed.Load(), 0)
	})
}
