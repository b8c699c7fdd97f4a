package clients

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrygrpc"
)

// A grpcService plays its steps in turn for unary calls, and then the last for ever.
type grpcService struct {
	pb.UnimplementedTestServiceServer
	steps    []call
	stream   func(*pb.StreamingOutputCallRequest, pb.TestService_StreamingOutputCallServer) error
	requests atomic.Int64
}

func (s *grpcService) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return new(pb.SimpleResponse), s.steps[min(int(s.requests.Add(1)), len(s.steps))-1](ctx)
}

func (s *grpcService) StreamingOutputCall(req *pb.StreamingOutputCallRequest, out pb.TestService_StreamingOutputCallServer) error {
	s.requests.Add(1)
	return s.stream(req, out)
}

// listen serves s on addr, and returns the address that it got.
func (s *grpcService) listen(t *testing.T, addr string, opts ...grpc.ServerOption) (string, *grpc.Server) {
	l, server := kit.Must(net.Listen("tcp", addr)), grpc.NewServer(opts...)
	pb.RegisterTestServiceServer(server, s)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return l.Addr().String(), server
}

func (s *grpcService) client(t *testing.T, opts ...grpc.DialOption) pb.TestServiceClient {
	addr, _ := s.listen(t, "127.0.0.1:0")
	return dial(t, addr, opts...)
}

func dial(t *testing.T, addr string, opts ...grpc.DialOption) pb.TestServiceClient {
	conn := kit.Must(grpc.NewClient(addr, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dialForAMinute))...))
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewTestServiceClient(conn)
}

// dialForAMinute dials a connection whose reads and writes fail after a minute.
func dialForAMinute(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(time.Minute))
}

func failWith(code codes.Code) call {
	return func(context.Context) error { return status.Error(code, "http2: server sent GOAWAY") }
}

func stallRPC(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }

var builtInRetries = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3,
	"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)

func TestRecommendedAroundAGeneratedGRPCClient(t *testing.T) {
	p := recommended()
	p.AttemptTimeout = 500 * time.Millisecond
	for name, c := range map[string]struct {
		steps    []call
		opts     []grpc.DialOption
		requests int64
	}{
		"Unavailable":            {[]call{failWith(codes.Unavailable), failWith(codes.OK)}, nil, 2},
		"an attempt's timeout":   {[]call{stallRPC, failWith(codes.OK)}, nil, 2},
		"NotFound":               {[]call{failWith(codes.NotFound)}, nil, 1},
		"Unauthenticated":        {[]call{failWith(codes.Unauthenticated)}, nil, 1},
		"Internal":               {[]call{failWith(codes.Internal)}, nil, 1},
		"the server's deadline":  {[]call{failWith(codes.DeadlineExceeded)}, nil, 1},
		"with built-in retries":  {[]call{failWith(codes.Unavailable)}, []grpc.DialOption{builtInRetries}, 12},
		"around the interceptor": {[]call{failWith(codes.Unavailable)}, []grpc.DialOption{grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(p))}, 4},
	} {
		s := &grpcService{steps: c.steps}
		_, _ = retry.WrapFunc(s.client(t, c.opts...).UnaryCall, p)(kit.Context(t), new(pb.SimpleRequest))
		kit.Want(t, name, s.requests.Load(), c.requests)
	}

	const delay = 7*time.Second + time.Millisecond
	hinted := kit.Must(status.New(codes.Unavailable, "").WithDetails(&errdetails.ErrorInfo{}, &errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})).Err()
	client := (&grpcService{steps: []call{func(context.Context) error { return hinted }}}).client(t)
	kit.Want(t, "hint", p.RetryAfter(errOf(client.UnaryCall(kit.Context(t), new(pb.SimpleRequest)))), delay)
}

// resetting resets every HTTP/2 stream, with INTERNAL_ERROR.
func resetting(t *testing.T) *httptest.Server {
	s := httptest.NewUnstartedServer(http.HandlerFunc(hangUp))
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func TestAResetStreamIsRetryableThroughOtherHTTP2Clients(t *testing.T) {
	s := resetting(t)
	err := errOf(dial(t, s.Listener.Addr().String()).UnaryCall(kit.Context(t), new(pb.SimpleRequest)))
	kit.Want(t, err.Error(), retry.IsRetryable(err) && retrygrpc.IsRetryable(err), true)

	transport := &http2.Transport{AllowHTTP: true, DialTLSContext: func(ctx context.Context, _, addr string, _ *tls.Config) (net.Conn, error) { //nolint:staticcheck // programs still use it
		return dialForAMinute(ctx, addr)
	}}

	err = errOf((&http.Client{Transport: transport}).Get(s.URL))
	kit.Want(t, err.Error(), retry.IsTransient(err), true)
	for code, transient := range map[http2.ErrCode]bool{http2.ErrCodeCancel: true, http2.ErrCodeRefusedStream: true, http2.ErrCodeHTTP11Required: false} {
		kit.Want(t, code.String(), retry.IsTransient(http2.StreamError{Code: code}), transient)
	}
}
