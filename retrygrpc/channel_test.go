package retrygrpc_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/robustretry/retry"
)

var (
	grpcsRedial      = backoff.DefaultConfig
	documentedRedial = backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 5 * time.Second}
)

func redialing(config backoff.Config) grpc.DialOption {
	return grpc.WithConnectParams(grpc.ConnectParams{Backoff: config, MinConnectTimeout: 20 * time.Second})
}

func backends(generation int) (state resolver.State) {
	for i := range 20 {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: fmt.Sprintf("backend-%d-%d", generation, i)})
	}
	return state
}

// deadBackends returns a round-robin client of 20 backends that refuse every dial.
func deadBackends(t *testing.T, opts ...grpc.DialOption) (pb.TestServiceClient, *manual.Resolver, *atomic.Int64) {
	r, dials := manual.NewBuilderWithScheme("dead"), new(atomic.Int64)
	r.InitialState(backends(0))
	conn := channel(t, "dead:///service", append(opts, redialing(grpcsRedial), grpc.WithResolvers(r),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			dials.Add(1)
			return nil, syscall.ECONNREFUSED
		}))...)
	conn.Connect()
	return pb.NewTestServiceClient(conn), r, dials
}

// ClientConn.ResetConnectBackoff reads the map of backends without its lock, so a
// retry that called it would kill the process here.
func TestBackendsMayBeReplacedWhileCallsAreRetried(t *testing.T) {
	client, r, _ := deadBackends(t, intercepted(quick())...)
	var calls sync.WaitGroup
	var replaced atomic.Bool
	for range 8 {
		calls.Go(func() {
			for more := true; more; more = !replaced.Load() {
				_, err := client.UnaryCall(t.Context(), &pb.SimpleRequest{})
				matches(t, err, retry.ErrAttempts)
				equal(t, "code", status.Code(err), codes.Unavailable)
			}
		})
	}
	for generation := range 100 {
		r.UpdateState(backends(generation))
	}
	replaced.Store(true)
	calls.Wait()
}

// steadily makes a call every interval, and returns how many failed.
func steadily(ctx context.Context, client pb.TestServiceClient, calls int, interval time.Duration) int64 {
	var wg sync.WaitGroup
	var failed atomic.Int64
	for range calls {
		time.Sleep(interval)
		wg.Go(func() {
			if _, err := client.UnaryCall(ctx, &pb.SimpleRequest{}); err != nil {
				failed.Add(1)
			}
		})
	}
	wg.Wait()
	return failed.Load()
}

// recommended is retry.Recommended, silent and with seeded jitter.
func recommended() retry.Policy {
	var mu sync.Mutex
	p, r := retry.Recommended(), rand.New(rand.NewPCG(1, 1))
	p.Logger = quick().Logger
	p.Rand = func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return r.Float64()
	}
	return p
}

func TestRetriesAddNoDials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dialsWith := func(opts ...grpc.DialOption) int64 {
			client, _, dials := deadBackends(t, opts...)
			equal(t, "failures", steadily(t.Context(), client, 400, 10*time.Millisecond), 400)
			return dials.Load()
		}
		plain, retrying := dialsWith(), dialsWith(intercepted(recommended())...)
		t.Logf("%d dials, and %d by a plain client", retrying, plain)
		equal(t, "at most twice the plain client's", retrying <= 2*plain, true)
	})
}

// lostInARestart returns how many of 1,000 calls in 2 s fail, when the server is away for 100 ms.
func lostInARestart(t *testing.T, opts ...grpc.DialOption) int64 {
	var current atomic.Pointer[bufconn.Listener]
	start := func() *grpc.Server {
		l, server := bufconn.Listen(1<<16), grpc.NewServer()
		pb.RegisterTestServiceServer(server, &service{steps: []step{answer}})
		current.Store(l)
		go func() { _ = server.Serve(l) }()
		t.Cleanup(server.Stop)
		return server
	}
	time.AfterFunc(101*time.Millisecond, start().Stop)
	time.AfterFunc(201*time.Millisecond, func() { start() })
	conn := channel(t, "passthrough:///memory", append(opts,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return current.Load().DialContext(ctx) }))...)
	return steadily(t.Context(), pb.NewTestServiceClient(conn), 1000, 2*time.Millisecond)
}

func TestTheDocumentedSetUpGetsThroughAQuickRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		with := lostInARestart(t, append(intercepted(recommended()), redialing(documentedRedial))...)
		without := lostInARestart(t, append(intercepted(recommended()), redialing(grpcsRedial))...)
		plain := lostInARestart(t, redialing(grpcsRedial))
		t.Logf("lost %d with the documented redial, %d with gRPC's, and %d with gRPC's and no retries", with, without, plain)
		// grpc-go's jitter cannot be seeded. At worst it dials 100 ms after the server
		// is back, and 100 calls have begun by then.
		equal(t, "at most 110 lost with it, and over 300 without", with <= 110 && without > 300, true)
	})
}
