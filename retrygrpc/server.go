package retrygrpc

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

// UnaryServerInterceptor gives unary handlers the two signals that keep retries from
// multiplying across services (see [retry.Serving]). They apply to every call that a
// handler makes with its context, until it returns.
//
// It reads the metadata key retry-count. If retries were spent while serving the
// call and the handler fails with a status that [IsRetryable] accepts, it adds a
// pushback of -1, which grpc-go's own retries obey too, unless the handler has set a pushback
// itself. It adds one in any case if the handler's error holds the failure of a call that may
// have been applied and is not safe to repeat.
//
// Where it adds its -1 to a handler's own pushback, the two values stop a client as one negative
// value does.
func UnaryServerInterceptor() grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		ctx, respond := retry.Serving(ctx, retriesIn(ctx))
		defer respond() // after a panic
		reply, err := handler(ctx, req)
		if needsStop(ctx, respond(), err) {
			_ = grpc.SetTrailer(ctx, stopTrailer()) // fails only if the caller has gone
		}
		return reply, err
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. The signals end
// when the handler sends its first message, or calls the stream's SendHeader. They go on after
// the function [grpc.SendHeader], which bypasses the stream. To see that call an interceptor would
// have to wrap the transport's stream, and [grpc.SetSendCompressor] would then fail.
func StreamServerInterceptor() grpc.StreamServerInterceptor {
	return func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		s := &serverStream{ServerStream: stream}
		s.ctx, s.respond = retry.Serving(stream.Context(), retriesIn(stream.Context()))
		defer s.respond() // after a panic
		err := handler(service, s)
		if needsStop(s.ctx, s.respond() && !s.sent.Load(), err) {
			stream.SetTrailer(stopTrailer())
		}
		return err
	}
}

type serverStream struct {
	grpc.ServerStream
	ctx     context.Context
	respond func() bool
	sent    atomic.Bool // a message; a later failure has nothing to do with retries before it
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) SendHeader(md metadata.MD) error {
	s.respond()
	return s.ServerStream.SendHeader(md)
}

func (s *serverStream) SendMsg(m any) error {
	if !s.sent.Swap(true) {
		s.respond()
	}
	return s.ServerStream.SendMsg(m)
}

// countKey is a key of our own, because grpc-previous-rpc-attempts counts polls too.
const countKey = "retry-count"

// retriesIn returns the largest count that the caller sent. Anything negative or
// unreadable counts as 0.
func retriesIn(ctx context.Context) (count int) {
	for _, line := range metadata.ValueFromIncomingContext(ctx, countKey) {
		for value := range strings.SplitSeq(line, ",") {
			if n, err := strconv.Atoi(strings.TrimSpace(value)); err == nil {
				count = max(count, n)
			}
		}
	}
	return count
}

// needsStop reports whether to add the pushback that stops the caller, after a handler has returned
// err. gaveUp says that retries were spent while serving the call.
func needsStop(ctx context.Context, gaveUp bool, err error) bool {
	// The caller gets only the status, and none of the marks on err.
	if err == nil || !IsRetryable(status.Convert(err).Err()) {
		return false
	}
	own, veto := ownPushback(ctx), retry.Diagnose(err).Veto
	if veto == "may_be_applied" { // a second value stops the caller, whatever the first says
		return !slices.ContainsFunc(own, isNegative)
	}
	// A diagnosis names only its first veto, so may_be_applied may be behind a server's stop.
	return len(own) == 0 && (gaveUp || veto == "server_stop")
}

// ownPushback returns the pushback that the handler has set, if the transport's stream shows it.
func ownPushback(ctx context.Context) []string {
	if stream, ok := grpc.ServerTransportStreamFromContext(ctx).(interface{ Trailer() metadata.MD }); ok {
		return stream.Trailer().Get(pushbackTrailer)
	}
	return nil
}

func stopTrailer() metadata.MD { return metadata.Pairs(pushbackTrailer, "-1") }
