package retrygrpc_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/robustretry/retry"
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
	conns    []net.Conn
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

// anyMethod serves the methods that TestService lacks. It echoes the request.
func (s *service) anyMethod(_ any, stream grpc.ServerStream) error {
	req := new(emptypb.Empty) // which keeps the fields that it does not know
	if err := stream.RecvMsg(req); err != nil {
		return err
	}
	return s.play(stream.Context(), func() { _ = stream.SendMsg(req) })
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

// An invoker calls a method by its name, and receives the first reply.
type invoker func(conn *grpc.ClientConn, ctx context.Context, method string, req, reply any, opts ...grpc.CallOption) error

func invokeStream(conn *grpc.ClientConn, ctx context.Context, method string, req, reply any, opts ...grpc.CallOption) error { //nolint:revive // as (*grpc.ClientConn).Invoke
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method, opts...)
	if err != nil {
		return err
	}
	if err := stream.SendMsg(req); err != nil {
		return err
	}
	return stream.RecvMsg(reply)
}

// bothInvokers is bothKinds for tests that choose the method or the messages.
func bothInvokers(t *testing.T, test func(*testing.T, invoker)) {
	t.Run("unary", func(t *testing.T) { test(t, (*grpc.ClientConn).Invoke) })
	t.Run("stream", func(t *testing.T) { test(t, invokeStream) })
}

// logged returns the quick policy, and the lines that it has logged about refusals.
func logged() (retry.Policy, func() []string) {
	p, logs := quick(), new(strings.Builder)
	p.Logger = slog.New(slog.NewTextHandler(logs, nil))
	return p, func() []string {
		return slices.DeleteFunc(strings.Split(logs.String(), "\n"), func(line string) bool { return !strings.Contains(line, "not retrying") })
	}
}

// onFirst runs f when the client first sees an event of type E.
func onFirst[E stats.RPCStats](f func()) grpc.DialOption {
	return grpc.WithStatsHandler(watcher[E](sync.OnceFunc(f)))
}

type watcher[E stats.RPCStats] func()

func (w watcher[E]) HandleRPC(_ context.Context, event stats.RPCStats) {
	if _, ok := event.(E); ok {
		w()
	}
}
func (watcher[E]) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (watcher[E]) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (watcher[E]) HandleConn(context.Context, stats.ConnStats)                       {}
