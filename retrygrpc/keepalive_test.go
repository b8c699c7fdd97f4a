package retrygrpc_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/test/bufconn"
)

var documentedKeepalive = grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 10 * time.Second})

// recovery returns how long calls fail after a proxy has forgotten their connection, up to an hour.
func recovery(t *testing.T, opts ...grpc.DialOption) time.Duration {
	l, forgotten := (&service{steps: []step{answer}}).serveInMemory(t), new(atomic.Bool)
	p := recommended()
	p.AttemptTimeout = 2 * time.Second
	conn := channel(t, "passthrough:///memory", append(append(intercepted(p), opts...), redialing(documentedRedial),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := l.DialContext(ctx)
			if forgotten.Load() { // the proxy knows a new connection
				return conn, err
			}
			return deaf{conn, forgotten}, err
		}))...)
	call := func() error { return conn.Invoke(t.Context(), list, &pb.Empty{}, &pb.Empty{}) }
	matches(t, call(), nil)
	synctest.Wait()
	forgotten.Store(true)
	start := time.Now()
	for call() != nil && time.Since(start) < time.Hour {
		time.Sleep(time.Second)
	}
	return time.Since(start)
}

func TestTheDocumentedSetUpLeavesAForgottenConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		with, without := recovery(t, documentedKeepalive), recovery(t)
		t.Logf("calls fail for %v with keepalive, and %v without", with, without)
		equal(t, "within 45 s with keepalive, and never without", with <= 45*time.Second && without >= time.Hour, true)
	})
}

func TestASilentStreamOutlivesKeepaliveIfTheServerAllowsIt(t *testing.T) {
	allow := grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 20 * time.Second})
	for survives, option := range map[bool]grpc.ServerOption{true: allow, false: grpc.EmptyServerOption{}} {
		synctest.Test(t, func(t *testing.T) {
			l, server := bufconn.Listen(1<<16), grpc.NewServer(option)
			pb.RegisterTestServiceServer(server, &service{steps: []step{func(ctx context.Context, send func()) error {
				select {
				case <-time.After(time.Hour):
				case <-ctx.Done():
				}
				return answer(ctx, send)
			}}})
			go func() { _ = server.Serve(l) }()
			defer server.Stop()
			conn := channel(t, "passthrough:///memory", documentedKeepalive,
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.DialContext(ctx) }))
			_, err := watch(t.Context(), pb.NewTestServiceClient(conn)).Recv()
			equal(t, "survives an hour", err == nil, survives)
		})
	}
}
