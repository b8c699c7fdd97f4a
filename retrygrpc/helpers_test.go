package retrygrpc_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
)

var errUnavailable = status.Error(codes.Unavailable, "try later")

func quick() retry.Policy {
	return retry.Policy{BaseDelay: time.Millisecond, Jitter: retry.NoJitter, Logger: slog.New(slog.DiscardHandler)}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func matches(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %v does not match %v", err, target)
		}
	}
}

// A step serves one attempt of any method. send sends a message on a stream.
type step func(ctx context.Context, send func()) error

func answer(_ context.Context, send func()) error { send(); return nil }

func stall(ctx context.Context, _ func()) error { <-ctx.Done(); return ctx.Err() }

func failWith(err error, trailer ...string) step {
	return func(ctx context.Context, _ func()) error {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(trailer...))
		return err
	}
}

// A service plays its steps in turn, and then the last for ever. It echoes the
// request's payload.
type service struct {
	pb.UnimplementedTestServiceServer
	steps []step
	addr  string
	stop  func()

	mu       sync.Mutex
	previous []string // each attempt's grpc-previous-rpc-attempts
}

func (s *service) play(ctx context.Context, send func()) error {
	s.mu.Lock()
	s.previous = append(s.previous, strings.Join(metadata.ValueFromIncomingContext(ctx, "grpc-previous-rpc-attempts"), ","))
	next := s.steps[min(len(s.previous), len(s.steps))-1]
	s.mu.Unlock()
	return next(ctx, send)
}

func (s *service) attempts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.previous
}

func (s *service) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: req.Payload}, s.play(ctx, func() {})
}

func (s *service) StreamingOutputCall(req *pb.StreamingOutputCallRequest, out pb.TestService_StreamingOutputCallServer) error {
	return s.play(out.Context(), func() { _ = out.Send(&pb.StreamingOutputCallResponse{Payload: req.Payload}) })
}

func (s *service) StreamingInputCall(in pb.TestService_StreamingInputCallServer) error {
	return s.play(in.Context(), nil)
}

func (s *service) FullDuplexCall(both pb.TestService_FullDuplexCallServer) error {
	return s.play(both.Context(), nil)
}

// start listens on the service's address, or on a free one the first time.
func (s *service) start() {
	if s.addr == "" {
		s.addr = "127.0.0.1:0"
	}
	l, server := must(net.Listen("tcp", s.addr)), grpc.NewServer()
	pb.RegisterTestServiceServer(server, s)
	s.addr, s.stop = l.Addr().String(), func() { server.Stop(); _ = l.Close() }
	go func() { _ = server.Serve(l) }()
}

func serve(t *testing.T, steps ...step) *service {
	s := &service{steps: steps}
	s.start()
	t.Cleanup(func() { s.stop() })
	return s
}

func (s *service) client(t *testing.T, p retry.Policy, opts ...retrygrpc.Option) pb.TestServiceClient {
	conn := must(grpc.NewClient(s.addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 5 * time.Millisecond, Multiplier: 1, MaxDelay: 5 * time.Millisecond},
			MinConnectTimeout: time.Minute,
		}),
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(p, opts...)),
		grpc.WithStreamInterceptor(retrygrpc.StreamClientInterceptor(p, opts...))))
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewTestServiceClient(conn)
}

// An echo makes a call and returns the payload of its first reply.
type echo func(context.Context, pb.TestServiceClient) (string, error)

// bothKinds runs a test with a unary call and with a server stream.
func bothKinds(t *testing.T, test func(*testing.T, echo)) {
	t.Run("unary", func(t *testing.T) {
		test(t, func(ctx context.Context, c pb.TestServiceClient) (string, error) {
			resp, err := c.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte("hello")}})
			return string(resp.GetPayload().GetBody()), err
		})
	})
	t.Run("stream", func(t *testing.T) {
		test(t, func(ctx context.Context, c pb.TestServiceClient) (string, error) {
			req := &pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte("hello")}}
			stream, err := c.StreamingOutputCall(ctx, req)
			if err != nil {
				return "", err
			}
			req.Reset() // as a caller may, once the call has returned
			resp, err := stream.Recv()
			return string(resp.GetPayload().GetBody()), err
		})
	})
}
