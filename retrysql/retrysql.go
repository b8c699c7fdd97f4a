package retrysql

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/funcname"
)

// ErrCommitUnknown means that COMMIT may or may not have been applied, as when
// its reply is lost. The error that holds it also wraps the driver's, and is
// [retry.Permanent]: no policy reruns it, whatever its RetryIf says. Only reading
// the database can tell what happened. Each one is logged as a warning.
var ErrCommitUnknown error = commitUnknown{}

type commitUnknown struct{}

func (commitUnknown) Error() string { return "retrysql: the outcome of COMMIT is unknown" }

// ErrorType names the failure in logs and metrics, in place of the driver's code.
func (commitUnknown) ErrorType() string { return "retrysql.commitUnknown" }

// MayBeApplied gives the failure its veto.
func (commitUnknown) MayBeApplied() bool { return true }

// Recommended returns the policy to start from for transactions. It is
// [retry.Recommended] with [IsRetryable], more attempts and shorter waits, because a
// conflict clears in milliseconds but may come many times over: 50 attempts, with
// full jitter from 10 ms up to 1 s, and an adaptive budget of 5,000, which
// carries 100 transactions a second through a restart of the server.
//
// Outside [InTx] and [InTxFunc] it does not retry a lost connection or a timeout,
// since either may hide a COMMIT that was applied. Its Diagnose gives those the veto
// may_be_applied, so the stock classifiers of a policy further out refuse them too.
//
// Each call makes a new budget, so call it once for each database.
func Recommended() retry.Policy {
	return retry.Policy{
		RetryIf:     IsRetryable,
		Diagnose:    vetoWhatMayBeApplied,
		MaxAttempts: 50,
		BaseDelay:   10 * time.Millisecond,
		MaxDelay:    time.Second,
		Jitter:      retry.FullJitter,
		Budget:      retry.NewAdaptiveBudget(5000),
	}
}

// A Tx is a transaction whose methods take a context, such as a pgx.Tx. Rollback
// must be harmless after a Commit that failed.
type Tx interface {
	Commit(context.Context) error
	Rollback(context.Context) error
}

// InTxFunc is [InTx] for transactions that begin makes, such as the method Begin
// of a pgxpool.Pool. For a transaction of database/sql use InTx, which also cleans
// up after a failed COMMIT.
//
// If begin is the method Begin of a pgx.Tx, it makes a savepoint. Rerunning that cannot
// clear a conflict or mend a connection, so InTxFunc returns such a failure as it is, for
// the outer transaction to be rerun.
//
// Only the errors that your RetryIf adds, such as a unique violation, are rerun in the savepoint.
// Pass tx.Begin itself: behind a closure, a connection that is lost at SAVEPOINT uses up the inner
// policy's attempts.
func InTxFunc[X Tx, T any](ctx context.Context, begin func(context.Context) (X, error), p retry.Policy, f func(context.Context, X) (T, error)) (v T, err error) {
	if begin == nil || f == nil {
		return v, errors.New("retrysql: begin or f is nil")
	}
	p.Name = nameOr(p.Name, f)
	return transaction[X, T]{begin, f}.run(ctx, &p, nil)
}

// nameOr returns name, or if that is empty the name of f.
func nameOr[F any](name string, f F) string {
	if name != "" {
		return name
	}
	entry := funcname.Entry(f)
	if known, ok := names.Load(entry); ok {
		return known.(string)
	}
	name = funcname.Of(entry)
	names.Store(entry, name)
	return name
}

// names holds the name of each function by its code. Looking one up afresh is slow, and
// every call needs it.
var names sync.Map
