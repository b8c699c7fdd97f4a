package compose_test

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrygrpc"
	"github.com/robustretry/retry/retryhttp"
)

type work = func(context.Context) error

// A link is how one hop of a chain is set up.
type link struct {
	policy    retry.Policy
	decorated bool                         // its client is a plain function under Wrap
	strip     bool                         // responses lose the signal
	proxy     func(upstream string) string // starts a proxy in front of an HTTP server
}

// A hop starts a server that does next, and returns a client's call of it.
type hop func(t *testing.T, l link, next work) work

func overHTTP(t *testing.T, l link, next work) work {
	server := httptest.NewServer(retryhttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if next(r.Context()) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})))
	t.Cleanup(server.Close)
	target := server.URL
	if l.strip {
		target = reverseProxy(t, target, func(resp *http.Response) error { resp.Header.Del("X-Should-Retry"); return nil })
	}
	if l.proxy != nil {
		target = l.proxy(target)
	}

	client := &http.Client{Transport: &retryhttp.Transport{Base: server.Client().Transport, Policy: l.policy}}
	call := func(ctx context.Context) error {
		resp, err := client.Do(kit.Must(http.NewRequestWithContext(ctx, http.MethodGet, target, nil)))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.Check(resp)
	}
	if l.decorated {
		client = server.Client()
		return retry.WrapVoid(call, l.policy)
	}
	return call
}

func reverseProxy(t *testing.T, upstream string, change func(*http.Response) error) string {
	proxy := httputil.NewSingleHostReverseProxy(kit.Must(url.Parse(upstream)))
	proxy.ModifyResponse = change
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

type chainService struct {
	pb.UnimplementedTestServiceServer
	next work
}

func (s chainService) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	if s.next(ctx) != nil {
		return nil, status.Error(codes.Unavailable, "the next service failed")
	}
	return new(pb.Empty), nil
}

func (s chainService) StreamingOutputCall(_ *pb.StreamingOutputCallRequest, out pb.TestService_StreamingOutputCallServer) error {
	if _, err := s.EmptyCall(out.Context(), nil); err != nil {
		return err
	}
	return out.Send(new(pb.StreamingOutputCallResponse))
}

type withoutTrailer struct{ grpc.ClientStream }

func (withoutTrailer) Trailer() metadata.MD { return nil }

func grpcClient(t *testing.T, l link, next work) pb.TestServiceClient {
	listener := kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer(grpc.UnaryInterceptor(retrygrpc.UnaryServerInterceptor()), grpc.StreamInterceptor(retrygrpc.StreamServerInterceptor()), grpc.WaitForHandlers(true))
	pb.RegisterTestServiceServer(server, chainService{next: next})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	safe := retrygrpc.Methods(func(string) bool { return true }) // as the GETs of the HTTP hops are
	opts := []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(retrygrpc.UnaryClientInterceptor(l.policy, safe)),
		grpc.WithChainStreamInterceptor(retrygrpc.StreamClientInterceptor(l.policy, safe)),
	}
	if l.strip {
		opts = append(opts,
			grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
				return invoke(ctx, method, req, reply, cc)
			}),
			grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, _ ...grpc.CallOption) (grpc.ClientStream, error) {
				stream, err := open(ctx, desc, cc, method)
				return withoutTrailer{stream}, err
			}))
	}
	conn := kit.Must(grpc.NewClient(listener.Addr().String(), opts...))
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewTestServiceClient(conn)
}

func overUnary(t *testing.T, l link, next work) work {
	client := grpcClient(t, l, next)
	return func(ctx context.Context) error { _, err := client.EmptyCall(ctx, new(pb.Empty)); return err }
}

func overStream(t *testing.T, l link, next work) work {
	client := grpcClient(t, l, next)
	return func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := client.StreamingOutputCall(ctx, new(pb.StreamingOutputCallRequest))
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	}
}

var chains = map[string][5]hop{
	"HTTP":   {overHTTP, overHTTP, overHTTP, overHTTP, overHTTP},
	"unary":  {overUnary, overUnary, overUnary, overUnary, overUnary},
	"stream": {overStream, overStream, overStream, overStream, overStream},
	"mix":    {overStream, overUnary, overHTTP, overStream, overHTTP},
}

// build joins five hops above bottom. arrange may change each, numbered from 0 at the top.
func build(t *testing.T, hops [5]hop, arrange func(i int, l *link), bottom work) work {
	for i := len(hops) - 1; i >= 0; i-- {
		l := link{policy: retry.Policy{RetryIf: retry.IsRetryable, BaseDelay: 100 * time.Microsecond, Logger: kit.Silent}}
		arrange(i, &l)
		bottom = hops[i](t, l, bottom)
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute) // whose end reaches every hop
		defer cancel()
		return bottom(ctx)
	}
}

// atTheBottom returns the requests that one call sends to a dead service.
func atTheBottom(t *testing.T, hops [5]hop, arrange func(i int, l *link)) int64 {
	var requests atomic.Int64
	err := build(t, hops, arrange, func(context.Context) error { requests.Add(1); return errDead })(t.Context())
	kit.Want(t, "the call failed", err != nil, true)
	return requests.Load()
}

var errDead = status.Error(codes.Internal, "dead")

func TestRetriesDoNotMultiplyOverFiveHops(t *testing.T) {
	at := func(hop int, change func(*link)) func(int, *link) {
		return func(i int, l *link) {
			if i == hop || hop < 0 {
				change(l)
			}
		}
	}
	for name, hops := range chains {
		t.Run(name, func(t *testing.T) {
			kit.Want(t, "a dead bottom", atTheBottom(t, hops, func(int, *link) {}), 4)
			kit.Want(t, "the signal is stripped", atTheBottom(t, hops, at(-1, func(l *link) { l.strip = true })), 16)
			for i := range hops {
				kit.Want(t, "retries off", atTheBottom(t, hops, at(i, func(l *link) { l.policy.MaxAttempts = 1 })), 4)
				kit.Want(t, "a plain decorated function", atTheBottom(t, hops, at(i, func(l *link) { l.decorated = true })), 4)
			}
			proxy := func(upstream string) string { return reverseProxy(t, upstream, nil) }
			kit.Want(t, "a reverse proxy", atTheBottom(t, hops, at(2, func(l *link) { l.proxy = proxy })), 4)

			// Each hop waits long enough for the next to spend all its attempts, but no response comes.
			var requests atomic.Int64
			_ = build(t, hops, func(i int, l *link) { l.policy.AttemptTimeout = time.Duration(5-i) * 60 * time.Millisecond }, func(ctx context.Context) error {
				requests.Add(1)
				<-ctx.Done()
				return errDead
			})(t.Context())
			t.Logf("%d requests when every response is too late", requests.Load())
			kit.Want(t, "at most 16", requests.Load() <= 16, true)
		})
	}
}

func TestTheSignalsKeepTheRetriesThatHelp(t *testing.T) {
	for name, hops := range chains {
		var mu sync.Mutex
		r := rand.New(rand.NewPCG(1, 1))
		call := build(t, hops, func(int, *link) {}, func(context.Context) error {
			mu.Lock()
			defer mu.Unlock()
			return []error{nil, errDead}[r.IntN(2)]
		})
		succeeded := 0
		for range 400 {
			if call(t.Context()) == nil {
				succeeded++
			}
		}
		t.Logf("%s: %d of 400 calls succeeded", name, succeeded)
		kit.Want(t, "at least 90%", succeeded >= 360, true)
	}
}
