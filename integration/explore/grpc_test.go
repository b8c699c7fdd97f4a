package explore_test

import (
	"context"
	"net"
	"path"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrygrpc"
	"github.com/robustretry/retry/retrytest"
)

// users creates the user that the payload of a UnaryCall names.
type users struct {
	pb.UnimplementedTestServiceServer
	mu    sync.Mutex
	names []string
}

func (u *users) UnaryCall(_ context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	name := string(req.GetPayload().GetBody())
	if slices.Contains(u.names, name) {
		return nil, status.Error(codes.AlreadyExists, name)
	}
	u.names = append(u.names, name)
	return &pb.SimpleResponse{Username: name}, nil
}

func (u *users) list() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.names)
}

func dialUsers(t *testing.T, opts ...retrygrpc.Option) (*users, pb.TestServiceClient) {
	listener, server, service := kit.Must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer(), new(users)
	pb.RegisterTestServiceServer(server, service)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn := kit.Must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "timeout": "60s"}]}`),
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(retry.Recommended(), opts...))))
	t.Cleanup(func() { _ = conn.Close() })
	return service, pb.NewTestServiceClient(conn)
}

func create(name string) *pb.SimpleRequest {
	return &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte(name)}}
}

const unaryCall = "grpc.testing.TestService_UnaryCall"

func TestARetriedCreateThatAlreadyExists(t *testing.T) {
	twins(t, func(t *testing.T, ctx context.Context, mended bool) ([]string, error) {
		service, client := dialUsers(t, retrygrpc.Methods(func(string) bool { return true }))
		_, err := client.UnaryCall(ctx, create("ada"))
		if mended && status.Code(err) == codes.AlreadyExists {
			err = nil
		}
		return service.list(), err
	}, []string{unaryCall + "@1=lost-reply"})
}

func TestTheInterceptorTreatsFaultsAsRealOnes(t *testing.T) {
	ends := map[string]string{}
	retrytest.Explore(t, func(t *testing.T, ctx context.Context) (bool, error) {
		service, client := dialUsers(t)
		var header metadata.MD
		req := create("ada")
		_, err := client.UnaryCall(ctx, req, grpc.Header(&header))
		kit.Want(t, "the caller has headers", header != nil, err == nil)
		end := status.Code(err).String() + " " + retry.Diagnose(err).Veto

		req.Payload.Body = []byte("bob") // a late request must not see this
		_, _ = client.UnaryCall(ctx, req)
		for _, name := range service.list() {
			end += " " + name
		}
		ends[path.Base(t.Name())] = end
		return true, err
	}, retrytest.Reorder(), retrytest.Skip("@2|@all"))
	for fault, want := range map[string]string{
		"refused":    "OK  ada bob",
		"lost-reply": "Unavailable may_be_applied ada bob",
		"down":       "Unavailable exhausted",
		"late1":      "Unavailable may_be_applied bob ada",
	} {
		kit.Want(t, fault, ends[unaryCall+"@1="+fault], want)
	}
}
