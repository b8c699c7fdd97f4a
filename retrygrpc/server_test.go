package retrygrpc_test

import (
	"context"
	"net"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
)

func serveWithSignals(t *testing.T, steps ...step) *service {
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(retrygrpc.UnaryServerInterceptor()),
		grpc.ChainStreamInterceptor(retrygrpc.StreamServerInterceptor()))
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &service{steps: steps, addr: l.Addr().String()}
	pb.RegisterTestServiceServer(server, s)
	go func() { _ = server.Serve(listener{l, s}) }()
	t.Cleanup(server.Stop)
	return s
}

// giveUp spends retries on a dead dependency, and returns the attempts that it made.
func giveUp(ctx context.Context) (attempts int) {
	_ = retry.DoVoid(ctx, quick(), func(context.Context) error { attempts++; return syscall.ECONNREFUSED })
	return attempts
}

func afterGivingUp(err error) step {
	return func(ctx context.Context, _ func()) error { giveUp(ctx); return err }
}

func TestAServerThatHasSpentRetriesStopsItsCaller(t *testing.T) {
	builtIn := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3,
		"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)
	bothKinds(t, func(t *testing.T, call echo) {
		for _, attempts := range []int{4, 1} {
			s, p := serveWithSignals(t, afterGivingUp(errUnavailable)), quick()
			p.MaxAttempts = attempts
			ctx, respond := retry.Serving(t.Context(), 0)
			_, err := call(ctx, s.client(t, p))
			matches(t, err, retry.ErrServerStop)
			equal(t, "status", status.Convert(err).Proto(), status.Convert(errUnavailable).Proto())
			equal(t, "permanent, exhausted and passed on", retry.IsPermanent(err) && retry.IsExhausted(err) && respond(), true)
			equal(t, "attempts", len(s.attempts()), 1)
		}

		for step, want := range map[*step]int{new(afterGivingUp(errUnavailable)): 1, new(failWith(errUnavailable)): 3} {
			s := serveWithSignals(t, *step)
			_, _ = call(t.Context(), s.dial(t, builtIn))
			equal(t, "attempts by grpc-go's own retries", len(s.attempts()), want)
		}

		_, err := call(t.Context(), serveWithSignals(t, afterGivingUp(status.Error(codes.NotFound, ""))).client(t, quick()))
		equal(t, "a final failure is marked", retry.IsPermanent(err), false)
	})
}

func TestAServerLeavesTheRetryingToACallerThatRetries(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		attempts := make(chan int, 4)
		s := serveWithSignals(t, failWith(errUnavailable), func(ctx context.Context, _ func()) error {
			attempts <- giveUp(ctx)
			return errUnavailable
		})
		_, err := call(t.Context(), s.client(t, quick()))
		matches(t, err, retry.ErrAttempts)
		equal(t, "the handler's attempts", []int{<-attempts, <-attempts, <-attempts}, []int{1, 1, 1})
	})
}

func TestAStreamRetriesAsUsualAfterItsFirstMessage(t *testing.T) {
	attempts := make(chan int, 2)
	s := serveWithSignals(t, func(ctx context.Context, send func()) error {
		attempts <- giveUp(ctx)
		send()
		attempts <- giveUp(ctx)
		return nil
	})
	ctx := metadata.AppendToOutgoingContext(t.Context(), "retry-count", "nonsense", "retry-count", " 2")
	must(must(s.dial(t).StreamingOutputCall(ctx, new(pb.StreamingOutputCallRequest))).Recv())
	equal(t, "attempts before and after", []int{<-attempts, <-attempts}, []int{1, 4})
}

func TestAHandlersOwnPushbackIsLeftAlone(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		s := serveWithSignals(t, func(ctx context.Context, _ func()) error {
			giveUp(ctx)
			return failWith(errUnavailable, pushback, "7")(ctx, nil)
		})
		var trailer metadata.MD
		_, _ = call(t.Context(), s.dial(t, grpc.WithDefaultCallOptions(grpc.Trailer(&trailer))))
		equal(t, "pushback", trailer.Get(pushback), []string{"7"})
	})
}

func TestAHandlersOwnPushbackCannotRepeatWhatMayHaveBeenApplied(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		bottom := losing(t)
		next := bottom.client(t, quick())
		middle := serveWithSignals(t, func(ctx context.Context, _ func()) error {
			_, err := call(ctx, next)
			return failWith(err, pushback, "1")(ctx, nil)
		})
		_, err := call(t.Context(), middle.client(t, quick()))
		matches(t, err, retry.ErrServerStop)
		equal(t, "charges", len(bottom.attempts()), 1)
	})
}

// This fails under an interceptor that wraps the transport's stream to see grpc.SendHeader.
func TestAHandlerCanStillChooseItsCompressor(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		s := serveWithSignals(t, func(ctx context.Context, send func()) error {
			matches(t, grpc.SetSendCompressor(ctx, "identity"), nil)
			return answer(ctx, send)
		})
		must(call(t.Context(), s.dial(t)))
	})
}
