package retrygrpc

import (
	"context"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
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
// connect shows, and a concurrent Header waits for it. AttemptTimeout counts the
// time that an attempt keeps the caller waiting, and ends with the retries.
//
// A stream whose request is not a [proto.Message] gets one attempt, because the
// request cannot be copied and the caller is free to change it.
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
		p := c.policyFor(method)
		s := &stream{ctx: ctx, guard: g, opts: opts, policy: p, timeout: p.AttemptTimeout, dial: func(ctx context.Context) (grpc.ClientStream, error) {
			return streamer(prepare(ctx), desc, cc, method, opts...)
		}}
		s.policy.AttemptTimeout = 0 // the policy's would end the stream as the attempt returns
		if a := s.open(ctx); a.err != nil && ctx.Err() != nil {
			return nil, a.err
		}
		return s, nil
	}
}

// A stream is a server stream across its attempts.
type stream struct {
	ctx     context.Context
	guard   guard
	opts    []grpc.CallOption
	policy  retry.Policy
	timeout time.Duration
	dial    func(context.Context) (grpc.ClientStream, error)

	settled sync.Once // the retries
	end     error     // once the stream has ended: io.EOF or the failure

	mu      sync.Mutex // gRPC lets one goroutine send while another receives
	current *attempt
	sent    []func(grpc.ClientStream) error // to replay
	request any                             // a copy, if it is a proto.Message
}

// An attempt is one try at a stream.
type attempt struct {
	grpc.ClientStream       // nil if it failed to open
	err               error // from opening it and replaying to it
	cancel            context.CancelFunc
	waited            time.Duration
	timedOut          bool
}

// open starts an attempt and replays to it what the caller has sent.
func (s *stream) open(ctx context.Context) *attempt {
	a := new(attempt)
	ctx, a.cancel = context.WithCancel(ctx)
	a.err = s.timed(a, func() (err error) {
		a.ClientStream, err = s.dial(ctx)
		return err
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = a
	for _, op := range s.sent {
		_ = a.send(op) // kept in a.err
	}
	if a.err != nil {
		a.cancel()
	}
	return a
}

// reopen starts a retry, once the last attempt can no longer write to the caller's values.
func (s *stream) reopen(ctx context.Context, reply any) {
	if a, _ := s.latest(); a.timedOut && a.ClientStream != nil {
		// grpc-go fills the call options of a cancelled stream on another goroutine,
		// and has done so by the time that RecvMsg fails.
		for err := error(nil); err == nil; {
			err = a.RecvMsg(new(emptypb.Empty))
		}
	}
	emptyReply(reply)
	emptyOptions(s.opts)
	s.open(ctx)
}

// timed runs a blocking step of an attempt, within what is left of its timeout.
// The clock stops between steps: a caller who is slow to call Recv has not been
// kept waiting.
func (s *stream) timed(a *attempt, step func() error) error {
	if s.timeout == 0 {
		return step()
	}
	start := time.Now()
	timer := time.AfterFunc(s.timeout-a.waited, a.cancel)
	err := step()
	a.waited += time.Since(start)
	if !timer.Stop() && s.ctx.Err() == nil {
		a.timedOut = true
		return &timeoutError{status.Newf(codes.DeadlineExceeded, "no message within the AttemptTimeout of %v", s.timeout)}
	}
	return err
}

// send applies op, unless the attempt has failed, and returns op's error. io.EOF
// only says that the stream has ended; RecvMsg will say why.
func (a *attempt) send(op func(grpc.ClientStream) error) error {
	if a.err != nil {
		return nil
	}
	if err := op(a.ClientStream); err != nil && err != io.EOF {
		a.err = err
		a.cancel()
	}
	return a.err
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

// check returns an attempt's error, made permanent if a retry is not safe.
func (s *stream) check(reply any, seen evidence, err error) error {
	req := s.sentRequest()
	err = s.guard.checkApplied(s.ctx, req, seen, err)
	switch _, copied := req.(proto.Message); {
	case req != nil && !copied:
		return s.guard.refuse(s.ctx, sharedRequest, seen, err)
	case seen.spoils(reply):
		return s.guard.refuse(s.ctx, spoiledReply, seen, err)
	}
	return err
}

// settle retries until receive succeeds, the first time that it is called. It
// reports whether this was that time. reply is what receive decodes into, or nil.
func (s *stream) settle(reply any, receive func(grpc.ClientStream) error) (first bool) {
	s.settled.Do(func() {
		first = true
		opened, empty := true, false // the first attempt is already under way
		s.end = do(s.ctx, s.policy, func(ctx context.Context) (trailer metadata.MD, _ error) {
			if !opened {
				s.reopen(ctx, reply)
			}
			opened = false
			a, err := s.latest()
			if err != nil {
				return nil, s.check(reply, evidence{}, err)
			}
			err = s.timed(a, func() error { return receive(a.ClientStream) })
			if err == nil {
				return nil, nil
			}
			a.cancel()
			if err == io.EOF {
				empty = true
				return nil, nil
			}
			seen := evidenceOf(a.ClientStream, err)
			return seen.trailer, s.check(reply, seen, err)
		})
		switch _, err := s.latest(); {
		case empty:
			s.end = io.EOF
		case opened: // the context had ended, so the policy never looked at the first attempt
			s.end = s.guard.checkApplied(s.ctx, s.sentRequest(), evidence{left: err == nil}, s.end)
		}
	})
	return first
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
		a.cancel()
	}
	if s.end != nil && s.end != io.EOF {
		s.end = s.guard.checkApplied(s.ctx, s.sentRequest(), evidenceOf(a.ClientStream, s.end), s.end)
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
