package retrygrpc_test

import (
	"context"
	"net"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/test/bufconn"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
)

// start listens on the service's address, or on a free one the first time.
func (s *service) start() {
	if s.addr == "" {
		s.addr = "127.0.0.1:0"
	}
	l := must(net.Listen("tcp", s.addr))
	server := grpc.NewServer(grpc.UnknownServiceHandler(s.anyMethod))
	pb.RegisterTestServiceServer(server, s)
	s.addr, s.stop = l.Addr().String(), func() { server.Stop(); _ = l.Close() }
	go func() { _ = server.Serve(listener{l, s}) }()
}

// drop closes the service's connections, with no goodbye.
func (s *service) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		_ = conn.Close()
	}
}

// A listener tells its service of each connection.
type listener struct {
	net.Listener
	s *service
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.s.conns = append(l.s.conns, conn)
	return impatient{conn}, nil
}

// An impatient connection gives each read a deadline, so that no test waits for ever.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(30 * time.Second))
	return c.Conn.Read(p)
}

func dialImpatiently(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return impatient{conn}, nil
}

// dialWhile makes a channel's dials fail, except while up is true.
func dialWhile(up func() bool) grpc.DialOption {
	return grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
		if !up() {
			return nil, syscall.ECONNREFUSED
		}
		return dialImpatiently(ctx, addr)
	})
}

var serverIsDown = dialWhile(func() bool { return false })

// serveInMemory serves s without a socket, so that it works on virtual time.
func (s *service) serveInMemory(t *testing.T) *bufconn.Listener {
	l, server := bufconn.Listen(1<<16), grpc.NewServer(grpc.UnknownServiceHandler(s.anyMethod))
	pb.RegisterTestServiceServer(server, s)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return l
}

func (s *service) inMemory(t *testing.T, opts ...grpc.DialOption) *grpc.ClientConn {
	l := s.serveInMemory(t)
	return channel(t, "passthrough:///memory", append(opts,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.DialContext(ctx) }))...)
}

func serve(t *testing.T, steps ...step) *service {
	s := &service{steps: steps}
	s.start()
	t.Cleanup(func() { s.stop() })
	return s
}

// channel returns a plain channel to target, which redials every 5 ms unless opts say otherwise.
func channel(t *testing.T, target string, opts ...grpc.DialOption) *grpc.ClientConn {
	conn := must(grpc.NewClient(target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(dialImpatiently),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 5 * time.Millisecond, Multiplier: 1, MaxDelay: 5 * time.Millisecond},
			MinConnectTimeout: time.Minute,
		}),
	}, opts...)...))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func intercepted(p retry.Policy, opts ...retrygrpc.Option) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(p, opts...)),
		grpc.WithStreamInterceptor(retrygrpc.StreamClientInterceptor(p, opts...)),
	}
}

func (s *service) dial(t *testing.T, opts ...grpc.DialOption) pb.TestServiceClient {
	return pb.NewTestServiceClient(channel(t, s.addr, opts...))
}

func (s *service) client(t *testing.T, p retry.Policy, opts ...retrygrpc.Option) pb.TestServiceClient {
	return s.dial(t, intercepted(p, opts...)...)
}

var everyMethod = retrygrpc.Methods(func(string) bool { return true })
