package recipes

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrytest"
)

func TestThePaymentIsSafeToRetry(t *testing.T) {
	retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (int64, error) {
		var applied sync.Map
		var charged atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			cents, _ := strconv.Atoi(string(body))
			if _, seen := applied.LoadOrStore(r.Header.Get("Idempotency-Key"), true); !seen {
				charged.Add(int64(cents))
			}
		}))
		defer server.Close()
		b := newBilling(server.URL, server.Client())
		err := b.pay(ctx, 250)
		if err == nil {
			err = b.pay(ctx, 250)
		}
		return charged.Load(), err
	}, retrytest.Pairs(), retrytest.Reorder())
}

func TestThePollIsSafeToRetry(t *testing.T) {
	retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (bool, error) {
		polls := 0
		err := await(ctx, func(context.Context) (bool, error) { polls++; return polls >= 3, nil })
		return polls >= 3, err
	})
}

func TestTheStaleReadIsSafeToRetry(t *testing.T) {
	retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (int, error) {
		version := 0
		return readAtLeast(ctx, 2, func(context.Context) (int, error) { version = min(version+1, 2); return version, nil })
	})
}

func TestTheRefreshIsSafeToRetry(t *testing.T) {
	retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (accepted bool, err error) {
		issued := 0
		refresh := func(context.Context) (string, error) { issued++; return fmt.Sprint("token ", issued), nil }
		call := func(_ context.Context, token string) error {
			accepted = token == fmt.Sprint("token ", issued)
			if !accepted {
				return errUnauthorized
			}
			return nil
		}
		s := &session{token: "expired", refresh: retry.Wrap(refresh, retry.Recommended())}
		err = s.do(ctx, retry.WrapVoid1(call, retry.Recommended()))
		return accepted, err
	}, retrytest.Pairs())
}
