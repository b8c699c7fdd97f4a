package retrygrpc_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

type replies = pb.TestService_StreamingOutputCallClient

func watch(ctx context.Context, c pb.TestServiceClient) replies {
	return must(c.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{}))
}

func drain(stream replies) (messages int, err error) {
	for ; ; messages++ {
		if _, err := stream.Recv(); err != nil {
			return messages, err
		}
	}
}

func TestAStreamIsNotRetriedAfterItsFirstMessage(t *testing.T) {
	s := serve(t, failWith(errUnavailable), func(ctx context.Context, send func()) error {
		send()
		send()
		return failWith(errUnavailable, "from", "second")(ctx, nil)
	})
	stream := watch(t.Context(), s.client(t, quick()))
	messages, err := drain(stream)
	matches(t, err, errUnavailable)
	equal(t, "messages", messages, 2)
	equal(t, "attempts", len(s.attempts()), 2)
	equal(t, "trailer", stream.Trailer().Get("from"), []string{"second"})
	matches(t, stream.Context().Err(), context.Canceled)
}

func TestAnEmptyStreamIsASuccess(t *testing.T) {
	s, p := serve(t, failWith(errUnavailable), failWith(nil)), quick()
	p.RetryIf = func(error) bool { return true }
	stream := watch(t.Context(), s.client(t, p))
	for range 2 {
		_, err := stream.Recv()
		equal(t, "ends with io.EOF", err == io.EOF, true)
	}
	equal(t, "attempts", len(s.attempts()), 2)
}

func TestHeaders(t *testing.T) {
	headed := func(value string, then step) step {
		return func(ctx context.Context, send func()) error {
			_ = grpc.SendHeader(ctx, metadata.Pairs("from", value))
			return then(ctx, send)
		}
	}
	steps := []step{failWith(errUnavailable), headed("second", failWith(errUnavailable)), headed("third", answer)}

	t.Run("that the caller has not seen prevent no retry", func(t *testing.T) {
		stream := watch(t.Context(), serve(t, steps...).client(t, quick()))
		must(stream.Recv())
		equal(t, "header", must(stream.Header()).Get("from"), []string{"third"})
	})
	t.Run("that the caller has seen do", func(t *testing.T) {
		stream := watch(t.Context(), serve(t, steps...).client(t, quick()))
		equal(t, "header", must(stream.Header()).Get("from"), []string{"second"})
		_, err := stream.Recv()
		matches(t, err, errUnavailable)
	})
	t.Run("are nil if no attempt opens", func(t *testing.T) {
		stream := watch(t.Context(), serve(t, answer).dial(t, append(intercepted(quick()), serverIsDown)...))
		equal(t, "header and trailer", len(must(stream.Header()))+len(stream.Trailer()), 0)
		_, err := stream.Recv()
		equal(t, "code", status.Code(err), codes.Unavailable)
	})
}

func TestARequestThatCannotBeSentFailsAtOnce(t *testing.T) {
	_, err := serve(t, answer).client(t, quick()).StreamingOutputCall(t.Context(),
		&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: make([]byte, 100)}}, grpc.MaxCallSendMsgSize(1))
	equal(t, "code", status.Code(err), codes.ResourceExhausted)
}

func TestOtherStreamsPassThrough(t *testing.T) {
	s := serve(t, failWith(errUnavailable))
	client := s.client(t, quick())
	_, err := must(client.StreamingInputCall(t.Context())).CloseAndRecv()
	matches(t, err, errUnavailable)
	_, err = must(client.FullDuplexCall(t.Context())).Recv()
	matches(t, err, errUnavailable)
	equal(t, "attempts", len(s.attempts()), 2)
}

// inMemory connects to s without a socket, so that it works on virtual time.
func inMemory(t *testing.T, s *service, timeout time.Duration) pb.TestServiceClient {
	p := quick()
	p.AttemptTimeout = timeout
	return pb.NewTestServiceClient(s.inMemory(t, intercepted(p)...))
}

func TestAttemptTimeoutSparesASlowCallerAndASlowStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{steps: []step{func(_ context.Context, send func()) error {
			send()
			time.Sleep(10 * time.Minute)
			send()
			return nil
		}}}
		stream := watch(t.Context(), inMemory(t, s, time.Second))
		time.Sleep(time.Minute)
		equal(t, "attempts before the first Recv", len(s.attempts()), 1)
		messages, err := drain(stream)
		matches(t, err, io.EOF)
		equal(t, "messages", messages, 2)
		equal(t, "attempts", len(s.attempts()), 1)
	})
}

// The bubble also fails if any goroutine is left.
func TestAnAbandonedStreamLeaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, receive := range []bool{false, true} {
			ended := make(chan struct{})
			s := &service{steps: []step{func(ctx context.Context, send func()) error {
				defer close(ended)
				send()
				return stall(ctx, nil)
			}}}
			ctx, cancel := context.WithCancel(t.Context())
			stream := watch(ctx, inMemory(t, s, time.Second))
			if synctest.Wait(); receive {
				must(stream.Recv())
			}
			cancel()
			<-ended
			_, err := stream.Recv()
			equal(t, "code", status.Code(err), codes.Canceled)
		}
	})
}
