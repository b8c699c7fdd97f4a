// Package outage tries Forever and Failover on real servers and clients.
package outage

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrygrpc"
	"github.com/robustretry/retry/retryhttp"
)

func quick(p retry.Policy) retry.Policy {
	p.BaseDelay, p.MaxDelay, p.Logger = time.Millisecond, 20*time.Millisecond, kit.Silent
	return p
}

// outlast runs consume under Forever while a server goes through a restart: it fails twice
// while it drains, is away for three of the policy's attempts, and comes back well.
func outlast(t *testing.T, serve func(l net.Listener, well bool) (stop func()), consume func(ctx context.Context, addr string) error) (failures []error) {
	l := kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	addr, stop := l.Addr().String(), serve(l, false)
	defer func() { stop() }()
	p := quick(retry.Forever())
	p.Observer = func(_ context.Context, e retry.Event) {
		if e.Kind != retry.EventRetry {
			return
		}
		switch failures = append(failures, e.Err); len(failures) {
		case 2:
			stop()
		case 5:
			stop = serve(kit.Must(net.Listen("tcp", addr)), true)
		}
	}
	kit.Check(t, retry.WrapVoid1(consume, p)(kit.Context(t), addr))
	kit.Want(t, "it went through the whole restart", len(failures) >= 5, true)
	return failures
}

func serveHTTP(l net.Listener, h http.Handler) (stop func()) {
	server := &http.Server{Handler: h, ReadTimeout: time.Minute}
	go func() { _ = server.Serve(l) }()
	return func() { _ = server.Close() }
}

// spendRetries gives up on a dependency, so that the server tells its caller to stop.
func spendRetries(ctx context.Context) {
	_ = retry.DoVoid(ctx, quick(retry.Recommended()), func(context.Context) error { return io.ErrUnexpectedEOF })
}

func TestForeverOutlastsARestartBehindHandler(t *testing.T) {
	client := retryhttp.NewClient(quick(retry.Recommended()))
	failures := outlast(t, func(l net.Listener, well bool) func() {
		return serveHTTP(l, retryhttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !well {
				spendRetries(r.Context())
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})))
	}, func(ctx context.Context, addr string) error {
		resp, err := client.Do(kit.Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr, nil)))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.Check(resp)
	})
	kit.Want(t, "while it drains", retry.Diagnose(failures[0]).Veto, "server_stop")
	kit.Want(t, "while it is away", retry.Diagnose(failures[3]).Veto, "exhausted")
}

type draining struct {
	healthpb.UnimplementedHealthServer
}

func (draining) Watch(_ *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	spendRetries(stream.Context())
	return status.Error(codes.Unavailable, "draining")
}

func TestForeverOutlastsARestartBehindTheGRPCInterceptors(t *testing.T) {
	var conn *grpc.ClientConn
	failures := outlast(t, func(l net.Listener, well bool) func() {
		server := grpc.NewServer(grpc.StreamInterceptor(retrygrpc.StreamServerInterceptor()))
		healthpb.RegisterHealthServer(server, map[bool]healthpb.HealthServer{true: health.NewServer(), false: draining{}}[well])
		go func() { _ = server.Serve(l) }()
		return server.Stop
	}, func(ctx context.Context, addr string) error {
		if conn == nil {
			conn = kit.Must(grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Millisecond, Multiplier: 2, MaxDelay: 20 * time.Millisecond}, MinConnectTimeout: time.Minute}),
				grpc.WithStreamInterceptor(retrygrpc.StreamClientInterceptor(quick(retry.Recommended())))))
			t.Cleanup(func() { _ = conn.Close() })
		}
		watch, err := healthpb.NewHealthClient(conn).Watch(ctx, new(healthpb.HealthCheckRequest))
		if err == nil {
			_, err = watch.Recv()
		}
		return err
	})
	kit.Want(t, "while it drains", retry.Diagnose(failures[0]).Veto, "server_stop")
	kit.Want(t, "which any other policy takes for permanent", retry.IsPermanent(failures[0]), true)
}

func TestForeverOutlastsTheRestartOfAWebSocket(t *testing.T) {
	var sessions atomic.Int64
	failures := outlast(t, func(l net.Listener, well bool) func() {
		return serveHTTP(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn := kit.Must(websocket.Accept(w, r, nil))
			defer func() { _ = conn.CloseNow() }()
			if well {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte("news"))
			} else if sessions.Add(1) == 1 { // the second is just dropped
				_ = conn.Close(websocket.StatusServiceRestart, "restarting")
			}
		}))
	}, func(ctx context.Context, addr string) error {
		conn, _, err := websocket.Dial(ctx, "ws://"+addr, nil)
		if err != nil {
			return err
		}
		defer func() { _ = conn.CloseNow() }()
		_, _, err = conn.Read(ctx)
		return err
	})
	kit.Want(t, "the first failure", websocket.CloseStatus(failures[0]), websocket.StatusServiceRestart)
}
