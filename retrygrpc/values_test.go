package retrygrpc_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/robustretry/retry"
)

const list = "/a.B/List"

// merging is a codec that adds to what a message holds, as vtprotobuf's does. It
// takes a *[]byte too, as the codec of a proxy might.
type merging struct{}

func (merging) Name() string { return "proto" }

func (merging) Marshal(v any) ([]byte, error) {
	if raw, ok := v.(*[]byte); ok {
		return append([]byte(nil), *raw...), nil
	}
	return proto.Marshal(v.(proto.Message))
}

func (merging) Unmarshal(data []byte, v any) error {
	if raw, ok := v.(*[]byte); ok {
		*raw = append(*raw, data...)
		return nil
	}
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(data, v.(proto.Message))
}

var (
	merge = grpc.ForceCodec(merging{})
	ab    = &fieldmaskpb.FieldMask{Paths: []string{"a", "b"}}
)

func answerAndStall(ctx context.Context, send func()) error { send(); return stall(ctx, nil) }

func TestARetryGetsACleanReplyOrThereIsNone(t *testing.T) {
	p, refusals := logged()
	call := func(reply any) error {
		s := serve(t, answerAndStall, answer)
		return channel(t, s.addr, append(intercepted(p), onFirst[*stats.InPayload](s.drop))...).Invoke(t.Context(), list, ab, reply, merge)
	}
	reply := new(fieldmaskpb.FieldMask)
	matches(t, call(reply), nil)
	equal(t, "reply", reply, ab)

	err := call(new([]byte))
	equal(t, "a reply that cannot be emptied", retry.IsPermanent(err) && status.Code(err) == codes.Unavailable, true)
	equal(t, "warnings", len(refusals()), 1)
}

func TestAReplyThatNothingWasDecodedIntoIsUsedAgain(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		for before, first := range map[string]step{"": sendHeaders(failWith(errUnavailable)), "mine": failWith(errUnavailable)} {
			reply := append([]byte(nil), before...)
			matches(t, invoke(channel(t, serve(t, first, answer).addr, intercepted(quick())...), t.Context(), list, ab, &reply, merge), nil)
			equal(t, "reply", string(reply), before+string(must(proto.Marshal(ab))))
		}
	})
}

// A lateStream hands over its first message only as its context ends.
type lateStream struct {
	grpc.ClientStream
	once *sync.Once
	ctx  context.Context
}

func (s lateStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	s.once.Do(func() { <-s.ctx.Done() })
	return err
}

func TestAMessageThatArrivesAsTheAttemptTimesOutIsNotKept(t *testing.T) {
	call := func(reply any) (err error) {
		synctest.Test(t, func(t *testing.T) {
			s := &service{steps: []step{answerAndStall, answer}}
			p, once := quick(), new(sync.Once)
			p.AttemptTimeout, p.Backoff = time.Second, func(int) time.Duration { return 0 }
			conn := s.inMemory(t, append(intercepted(p), grpc.WithChainStreamInterceptor(
				func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
					stream, err := open(ctx, desc, cc, method, opts...)
					return lateStream{stream, once, ctx}, err
				}))...)
			// The race detector sees it if the first attempt writes its trailer late.
			err = invokeStream(conn, t.Context(), list, ab, reply, merge, grpc.Trailer(new(metadata.MD)))
		})
		return err
	}
	reply := new(fieldmaskpb.FieldMask)
	matches(t, call(reply), nil)
	equal(t, "reply", reply, ab)
	equal(t, "a reply that cannot be emptied", retry.IsPermanent(call(new([]byte))), true)
}

func TestAStreamWhoseRequestCannotBeCopiedIsNotRetried(t *testing.T) {
	p, refusals := logged()
	s := serve(t, failWith(errUnavailable), answer)
	stream := must(channel(t, s.addr, intercepted(p)...).NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, list, merge))
	req := must(proto.Marshal(ab))
	matches(t, stream.SendMsg(&req), nil)
	req = nil // as a caller may, once SendMsg has returned
	err := stream.RecvMsg(new(fieldmaskpb.FieldMask))
	matches(t, err, errUnavailable)
	equal(t, "permanent", retry.IsPermanent(err), true)
	equal(t, "attempts and warnings", []int{len(s.attempts()), len(refusals())}, []int{1, 1})
}

func TestCallOptionsTellOfTheLastAttemptOnly(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		s, p := serve(t, sendHeaders(failWith(errUnavailable, "from", "first"))), quick()
		var down atomic.Bool
		var conn *grpc.ClientConn
		p.Observer = func(ctx context.Context, _ retry.Event) {
			if !down.Swap(true) {
				s.drop()
				conn.WaitForStateChange(ctx, connectivity.Ready)
			}
		}
		conn = channel(t, s.addr, append(intercepted(p), dialWhile(func() bool { return !down.Load() }))...)
		var header, trailer metadata.MD
		var from peer.Peer
		err := invoke(conn, t.Context(), list, &pb.Empty{}, &pb.Empty{}, grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from))
		matches(t, err, retry.ErrAttempts)
		equal(t, "what an attempt with no connection leaves", header == nil && trailer == nil && from.Addr == nil, true)
	})
}
