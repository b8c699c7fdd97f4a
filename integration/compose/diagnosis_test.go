package compose

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrygrpc"
	"github.com/robustretry/retry/retryhttp"
	"github.com/robustretry/retry/retrysql"
)

type vetoed struct{ error }

func (e vetoed) Unwrap() error { return e.error }
func (vetoed) Retryable() bool { return false }

var (
	conflict = &pgconn.PgError{Code: "40001"}

	leaves = []error{
		errors.New("boom"), syscall.ECONNRESET, context.DeadlineExceeded, driver.ErrBadConn, retry.ErrServerStop,
		&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, &net.DNSError{IsNotFound: true},
		&retryhttp.StatusError{StatusCode: 404}, &retryhttp.StatusError{StatusCode: 500}, &retryhttp.StatusError{StatusCode: 503},
		&retryhttp.StatusError{StatusCode: 429, Header: http.Header{"Retry-After": {"2"}}},
		&retryhttp.StatusError{StatusCode: 503, Header: http.Header{"X-Should-Retry": {"false"}}},
		status.Error(codes.Unavailable, ""), status.Error(codes.NotFound, ""), status.Error(codes.ResourceExhausted, ""), status.Error(codes.DeadlineExceeded, ""),
		conflict, &pgconn.PgError{Code: "53300"}, &pgconn.PgError{Code: "57P01"},
	}

	wrappers = []func(error) error{
		retry.Permanent, retry.Retryable, retry.Retryable,
		func(err error) error { return vetoed{err} },
		func(err error) error { return retry.After(err, 3*time.Second) },
		func(err error) error { return &retry.Error{Attempts: 4, Reason: retry.ErrAttempts, Err: err} },
	}
)

// randomTree builds the tree that shape says, with the branches of its joins in the order
// that order says.
func randomTree(shape, order *rand.Rand, depth int) error {
	switch n := shape.IntN(10); {
	case depth == 0 || n < 3:
		return leaves[shape.IntN(len(leaves))]
	case n < 5:
		return fmt.Errorf("x: %w", randomTree(shape, order, depth-1))
	case n < 7:
		return wrappers[shape.IntN(len(wrappers))](randomTree(shape, order, depth-1))
	}
	branches := make([]error, 2+shape.IntN(2))
	for i := range branches {
		branches[i] = randomTree(shape, order, depth-1)
	}
	order.Shuffle(len(branches), func(i, j int) { branches[i], branches[j] = branches[j], branches[i] })
	return errors.Join(branches...)
}

// effects is all that follows from a failure under Recommended.
type effects struct {
	retried  bool
	waited   time.Duration
	tenths   int // of a token that the call earned
	signaled bool
}

func effectsOf(ctx context.Context, err error) (e effects) {
	p := retry.Recommended()
	p.Logger, p.Jitter, p.BaseDelay = kit.Silent, retry.NoJitter, time.Nanosecond
	for range 50 {
		p.Budget.Withdraw()
	}
	start := time.Now()
	e.retried = retry.DoVoid(ctx, p, func(ctx context.Context) error {
		if retry.Retries(ctx) > 0 {
			return nil
		}
		return err
	}) == nil
	e.waited, e.tenths = time.Since(start).Truncate(time.Second), int(10*p.Budget.Available()+0.5)-500
	if e.retried {
		e.tenths += 10
	}
	serving, _ := retry.Serving(ctx, 1)
	e.signaled = errors.Is(retry.DoVoid(serving, p, func(context.Context) error { return err }), retry.ErrCallerRetrying)
	return e
}

func TestEverythingFollowsTheOneDiagnosis(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kinds := map[retry.Kind]int{}
		for seed := uint64(0); seed < 3000 && !t.Failed(); seed++ {
			tree := func(order uint64) error {
				return randomTree(rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, order)), 3)
			}
			err, shuffled := tree(1), tree(2)
			d, got, what := retry.Diagnose(err), effectsOf(t.Context(), err), fmt.Sprintf("seed %d, %q: ", seed, err)
			kinds[d.Kind]++
			kit.Want(t, what+"the diagnosis in another order", retry.Diagnose(shuffled), d)
			kit.Want(t, what+"the effects in another order", effectsOf(t.Context(), shuffled), got)

			retryable := d.Kind >= retry.KindTransient && d.Veto == ""
			_, hasStatus := status.FromError(err)
			kit.Want(t, what+"IsRetryable", retry.IsRetryable(err), retryable)
			kit.Want(t, what+"retryhttp", retryhttp.IsRetryable(err), retryable)
			kit.Want(t, what+"retrygrpc", retrygrpc.IsRetryable(err), retryable && hasStatus)
			if !retryable || d.NotApplied { // in between, it asks whether a COMMIT may be hidden
				kit.Want(t, what+"retrysql", retrysql.IsRetryable(err), retryable)
			}

			want := effects{retried: retryable, signaled: retryable, tenths: got.tenths}
			switch {
			case retryable && (d.Kind > retry.KindTransient || d.RetryAfter > 0):
				want.tenths, want.waited = 11, d.RetryAfter
			case retryable:
				want.tenths = 41
			case d.Kind >= retry.KindTransient || d.Kind == retry.KindUnknown && d.NotApplied:
				want.tenths = 0
			case d.Veto == "":
				want.tenths = 1
			}
			if errors.Is(err, conflict) && d.Kind == retry.KindTransient {
				want.signaled = retryable && got.signaled // it depends on whether anything but the conflict may pass
			}
			kit.Want(t, what+"effects", got, want)
		}
		kit.Want(t, "the kinds that came up", len(kinds), 5)
	})
}
