package peers_test

import (
	"context"
	"net"
	"testing"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrygrpc"
)

var interceptors = []struct {
	name      string
	intercept grpc.UnaryClientInterceptor
}{
	{"retrygrpc", retrygrpc.UnaryClientInterceptor(retry.Recommended())},
	{"go-grpc-middleware", middleware.UnaryClientInterceptor(middleware.WithMax(4))},
}

// A call that is safe to repeat, and succeeds at once with no network.
func BenchmarkPeersGRPCRead(b *testing.B) { raceInterceptors(b, "/shop.Shop/GetOrder") }

// The same for a call that is not, where retrygrpc must also record whether the request left.
func BenchmarkPeersGRPCWrite(b *testing.B) { raceInterceptors(b, "/shop.Shop/CreateOrder") }

func raceInterceptors(b *testing.B, method string) {
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	opts := []grpc.CallOption{grpc.StaticMethod()} // as a generated client passes
	empty := new(pb.Empty)
	for _, i := range interceptors {
		b.Run("impl="+i.name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				_ = i.intercept(ctx, method, empty, empty, nil, invoke, opts...)
			}
		})
	}
}

// A call that is not safe to repeat, to a server on loopback.
func BenchmarkPeersGRPCCall(b *testing.B) {
	l, server := kit.Must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	pb.RegisterTestServiceServer(server, emptyService{})
	go func() { _ = server.Serve(l) }()
	defer server.Stop()
	for _, i := range interceptors {
		conn := kit.Must(grpc.NewClient(l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(i.intercept)))
		defer conn.Close()
		client, empty := pb.NewTestServiceClient(conn), new(pb.Empty)
		kit.Must(client.EmptyCall(b.Context(), empty))
		b.Run("impl="+i.name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				kit.Must(client.EmptyCall(ctx, empty))
			}
		})
	}
}

type emptyService struct {
	pb.UnimplementedTestServiceServer
}

func (emptyService) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), nil
}
