// Consumer uses every public package once. scripts/check-install.sh builds it
// outside the checkout, as a user would.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
	"github.com/robustretry/retry/retryhttp"
	"github.com/robustretry/retry/retryotel"
	"github.com/robustretry/retry/retrysim"
	"github.com/robustretry/retry/retrysql"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("every package works")
}

func run(ctx context.Context) error {
	observer, err := retryotel.NewObserver()
	if err != nil {
		return err
	}
	p := retry.Policy{MaxAttempts: 2, BaseDelay: time.Millisecond, Observer: observer}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	client := retryhttp.NewClient(p)
	client.Timeout = time.Minute
	resp, err := client.Get(server.URL)
	if err != nil {
		return err
	}

	unavailable := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
		return status.Error(codes.Unavailable, "down")
	}
	_, sqlErr := retrysql.InTxFunc(ctx, func(context.Context) (retrysql.Tx, error) { return nil, syscall.ECONNREFUSED }, p,
		func(context.Context, retrysql.Tx) (int, error) { return 0, nil })
	for name, err := range map[string]error{
		"retry":     retry.DoVoid(ctx, p, func(context.Context) error { return syscall.ECONNRESET }),
		"retryhttp": retryhttp.Check(resp),
		"retrygrpc": retrygrpc.UnaryClientInterceptor(p)(ctx, "/service/Method", nil, nil, nil, unavailable),
		"retrysql":  sqlErr,
	} {
		if !errors.Is(err, retry.ErrAttempts) {
			return fmt.Errorf("%s: got %v, want it to retry and give up", name, err)
		}
	}

	results, err := retrysim.Compare(ctx, retrysim.Flaky{Calls: 10, FailureRate: 1}, []retrysim.Candidate{{Policy: func() retry.Policy { return p }}}, retrysim.Options{})
	if err == nil && results[0].AttemptsPerCall != 2 {
		err = fmt.Errorf("retrysim: got %v attempts per call, want 2", results[0].AttemptsPerCall)
	}
	return err
}
