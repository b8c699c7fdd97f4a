package retrygrpc_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
)

func Example() {
	server := &service{steps: []step{failWith(errUnavailable), answer}}
	server.start()
	defer server.stop()
	target, creds := server.addr, insecure.NewCredentials()

	policy := retry.Recommended()
	policy.AttemptTimeout = 2 * time.Second
	redial := grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 5 * time.Second},
		MinConnectTimeout: 20 * time.Second, // gRPC's default; zero would allow a dial only the delay
	}
	conn, err := grpc.NewClient(target,
		grpc.WithTransportCredentials(creds),
		grpc.WithConnectParams(redial),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithDisableRetry(),
		grpc.WithChainUnaryInterceptor(retrygrpc.UnaryClientInterceptor(policy)),
		grpc.WithChainStreamInterceptor(retrygrpc.StreamClientInterceptor(policy)))
	if err != nil {
		log.Print(err)
		return
	}
	defer conn.Close()

	_, err = pb.NewTestServiceClient(conn).UnaryCall(context.Background(), &pb.SimpleRequest{})
	fmt.Println(len(server.attempts()), "attempts, error:", err)
	// Output: 2 attempts, error: <nil>
}

func ExampleMethods() {
	server := &service{steps: []step{failWith(errUnavailable), answer}}
	server.start()
	defer server.stop()
	policy := retry.Recommended()

	safe := retrygrpc.Methods(func(method string) bool { return !strings.HasSuffix(method, "/Charge") })
	interceptor := retrygrpc.UnaryClientInterceptor(policy, safe)

	conn := must(grpc.NewClient(server.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(interceptor)))
	defer conn.Close()
	err := conn.Invoke(context.Background(), "/billing.Billing/Charge", &pb.Empty{}, &pb.Empty{})
	fmt.Println(len(server.attempts()), "attempt, error:", err)
	// Output: 1 attempt, error: rpc error: code = Unavailable desc = try later
}

func ExampleRetryAfter() {
	server := &service{steps: []step{failWith(withRetryInfo(20 * time.Millisecond)), answer}}
	server.start()
	defer server.stop()
	conn := must(grpc.NewClient(server.addr, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	client := pb.NewTestServiceClient(conn)

	call := retry.WrapFunc(client.UnaryCall, retry.Policy{
		RetryIf:    retrygrpc.IsRetryable,
		RetryAfter: retrygrpc.RetryAfter,
		BaseDelay:  10 * time.Millisecond,
	})
	start := time.Now()
	_, err := call(context.Background(), &pb.SimpleRequest{})
	fmt.Println(time.Since(start) >= 20*time.Millisecond, err)
	// Output: true <nil>
}

func Example_withoutAnInterceptor() {
	server := &service{steps: []step{failWith(errUnavailable), answer}}
	server.start()
	defer server.stop()
	conn := must(grpc.NewClient(server.addr, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	client := pb.NewTestServiceClient(conn)

	call := retry.WrapFunc(client.UnaryCall, retry.Recommended())
	_, err := call(context.Background(), &pb.SimpleRequest{})
	fmt.Println(len(server.attempts()), "attempts, error:", err)
	// Output: 2 attempts, error: <nil>
}
