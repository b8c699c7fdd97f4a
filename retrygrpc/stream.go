package retrygrpc

import (
	"context"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/robustretry/retry"
)

// StreamClientInterceptor retries server streams under p, as
// [UnaryClientInterceptor] does unary calls. Client and bidirectional streams
// pass through untouched.
//
// A stream is retried only until the caller has its first message, or has had
// its headers from Header. The first attempt starts at once, and the retries run
// inside the first call of Recv or Header, so Recv is also where a failure to
// connect shows, and a concurrent Header waits for it. AttemptTimeout bounds an attempt's
// wait for a connection and then its wait for the first message, and ends with the retries.
//
// A stream whose request is not a [proto.Message] gets one attempt, because the
// request cannot be copied and the caller is free to change it.
//
// MaxElapsed counts from the opening, but the timeout for the first message does not run until the
// caller asks for it. Until the retries are over, the stream's Context is only the current
// attempt's. To abandon a stream, cancel its context.
func StreamClientInterceptor(p retry.Policy, opts ...Option) grpc.StreamClientInterceptor {
	c := newConfig(p, opts)
	return func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		if desc.ClientStreams || !desc.ServerStreams {
			return streamer(ctx, desc, cc, method, opts...)
		}
		g := c.guardFor(method)
		if g.excluded {
			only, err := streamer(ctx, desc, cc, method, opts...)
			if err != nil {
				return nil, err
			}
			return &excludedStream{ClientStream: only, guard: g, ctx: ctx}, nil
		}
		s := &stream{ctx: ctx, guard: g, opts: opts, dial: func(ctx context.Context) (grpc.ClientStream, error) {
			return streamer(prepare(ctx), desc, cc, method, opts...)
		}}
		if err := s.begin(); err != nil {
			return nil, err
		}
		return s, nil
	}
}

// A stream is a server stream across its attempts.
type stream struct {
	ctx   context.Context
	guard guard
	opts  []grpc.CallOption
	dial  func(context.Context) (grpc.ClientStream, error)

	settled sync.Once // the retries
	call    retry.Call
	end     error // once the stream has ended: io.EOF or the failure

	mu      sync.Mutex // gRPC lets one goroutine send while another receives
	current *attempt
	sent    []func(grpc.ClientStream) error // to replay
	request any                             // a copy, if it is a proto.Message
}

// begin starts the call and its first attempt.
func (s *stream) begin() (err error) {
	s.call, err = retry.Begin(s.ctx, &s.guard.policy)
	if err != nil {
		return neverBegun(err)
	}
	s.call.Name, s.call.Streams = s.guard.name(), true
	timed, err := s.call.Attempt()
	if err != nil {
		return neverBegun(err)
	}
	if a := s.open(timed); a.err != nil && s.ctx.Err() != nil {
		_, err = s.guard.fail(s.ctx, &s.call, failure{err: a.err})
	}
	return err
}

func (s *stream) record(op func(grpc.ClientStream) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent = append(s.sent, op)
	return s.current.send(op)
}

// latest returns the latest attempt, and its error so far.
func (s *stream) latest() (*attempt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current, s.current.err
}

func (s *stream) sentRequest() any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.request
}

// settle retries until receive succeeds, the first time that it is called. It
// reports whether this was that time. reply is what receive decodes into, or nil.
func (s *stream) settle(reply any, receive func(grpc.ClientStream) error) (first bool) {
	s.settled.Do(func() {
		first = true
		s.end = s.retry(reply, receive)
	})
	return first
}

// retry sees the call to its end. Its first attempt is under way already.
func (s *stream) retry(reply any, receive func(grpc.ClientStream) error) error {
	defer s.call.Release()
	for retried := false; ; retried = true {
		if again, err := s.conclude(reply, receive, retried); !again {
			return err
		}
		timed, err := s.call.Attempt()
		if err != nil {
			return forCaller(s.ctx, err)
		}
		s.reopen(timed, reply)
	}
}

// conclude waits for the outcome of the latest attempt, and gives it to the call.
func (s *stream) conclude(reply any, receive func(grpc.ClientStream) error, retried bool) (again bool, _ error) {
	a, err := s.latest()
	var seen evidence
	if ended := s.ctx.Err(); ended != nil { // a caller who has given up gets no message, even one that has arrived
		a.close()
		seen.left, err = err == nil, ended
	} else if err == nil {
		s.call.Rearm()
		_, err = s.endWait(a, receive(a.ClientStream))
		if err == nil || err == io.EOF {
			return s.succeed(a, err)
		}
		a.close()
		seen = evidenceOf(a.ClientStream, err)
	}

	f := failure{err: err, seen: seen, req: s.sentRequest(), retried: retried}
	switch _, copied := f.req.(proto.Message); {
	case f.req != nil && !copied:
		f.usedUp = sharedRequest
	case seen.spoils(reply):
		f.usedUp = spoiledReply
	}
	return s.guard.fail(s.ctx, &s.call, f)
}

// succeed is conclude for an attempt that has its first message. end is io.EOF if the stream was empty.
func (s *stream) succeed(a *attempt, end error) (again bool, err error) {
	again, err = s.call.Done(nil)
	if again || err != nil || end != nil {
		a.close()
	}
	if err != nil {
		return again, forCaller(s.ctx, err)
	}
	return again, end
}

func (s *stream) SendMsg(m any) error {
	if message, ok := m.(proto.Message); ok {
		m = proto.Clone(message) // the caller may reuse it before a replay
	}
	s.mu.Lock()
	s.request = m
	s.mu.Unlock()
	return s.record(func(cs grpc.ClientStream) error { return cs.SendMsg(m) })
}

func (s *stream) CloseSend() error { return s.record(grpc.ClientStream.CloseSend) }

func (s *stream) RecvMsg(m any) error {
	if s.settle(m, func(cs grpc.ClientStream) error { return cs.RecvMsg(m) }) || s.end != nil {
		return s.end
	}
	a, _ := s.latest()
	s.end = a.RecvMsg(m)
	if s.end != nil {
		a.close()
	}
	if s.end != nil && s.end != io.EOF {
		s.end = s.guard.failOutside(s.ctx, failure{err: s.end, seen: evidenceOf(a.ClientStream, s.end), req: s.sentRequest()})
	}
	return s.end
}

// Header follows gRPC: if the stream ended without headers it returns nil and no
// error, and RecvMsg gives the status.
func (s *stream) Header() (metadata.MD, error) {
	s.settle(nil, func(cs grpc.ClientStream) error {
		if header, err := cs.Header(); header != nil || err != nil {
			return err
		}
		return cs.RecvMsg(new(emptypb.Empty))
	})
	if a, err := s.latest(); err == nil {
		return a.Header()
	}
	return nil, nil
}

func (s *stream) Trailer() metadata.MD {
	if a, err := s.latest(); err == nil {
		return a.Trailer()
	}
	return nil
}

func (s *stream) Context() context.Context {
	if a, err := s.latest(); err == nil {
		return a.Context()
	}
	return s.ctx
}

// An excludedStream is the only attempt of a server stream that Methods rejects.
type excludedStream struct {
	grpc.ClientStream
	guard guard
	ctx   context.Context
	end   error
}

func (s *excludedStream) RecvMsg(m any) error {
	if s.end != nil {
		return s.end
	}
	s.end = s.ClientStream.RecvMsg(m)
	if s.end != nil && s.end != io.EOF {
		s.end = s.guard.failOutside(s.ctx, failure{err: s.end, seen: evidenceOf(s.ClientStream, s.end)})
	}
	return s.end
}
