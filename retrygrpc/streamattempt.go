package retrygrpc

import (
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// This file opens and closes the attempts of a server stream.

// An attempt is one try at a stream.
type attempt struct {
	grpc.ClientStream                 // nil if it failed to open
	err               error           // from opening it and replaying to it
	timed             context.Context // from Call.Attempt
	close             func()          // ends its context
}

// open starts an attempt and replays to it what the caller has sent.
func (s *stream) open(timed context.Context) *attempt {
	a := &attempt{timed: timed}
	var cancel func()
	if s.guard.policy.AttemptTimeout == 0 { // so the context is the caller's, which Keep cannot end
		timed, cancel = context.WithCancel(timed)
	}
	a.ClientStream, a.err = s.dial(timed)
	a.close, a.err = s.endWait(a, a.err)
	if cancel != nil {
		a.close = cancel
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = a
	for _, op := range s.sent {
		_ = a.send(op) // kept in a.err
	}
	if a.err != nil {
		a.close()
	}
	return a
}

// reopen starts a retry, once the last attempt can no longer write to the caller's values.
func (s *stream) reopen(timed context.Context, reply any) {
	if a, _ := s.latest(); a.timed.Err() == context.DeadlineExceeded && a.ClientStream != nil {
		// grpc-go fills the call options of a cancelled stream on another goroutine,
		// and has done so by the time that RecvMsg fails.
		for err := error(nil); err == nil; {
			err = a.RecvMsg(new(emptypb.Empty))
		}
	}
	emptyReply(reply)
	emptyOptions(s.opts)
	s.open(timed)
}

// endWait stops the attempt's timer after a wait that gave err, because a caller who is slow
// to call Recv has not been kept waiting. If the timer has fired it returns a timeout instead.
func (s *stream) endWait(a *attempt, err error) (release func(), _ error) {
	release = s.call.Keep()
	if timedOut(s.ctx, a.timed) {
		err = &timeoutError{status.Newf(codes.DeadlineExceeded, "no message within the AttemptTimeout of %v", s.guard.policy.AttemptTimeout)}
	}
	return release, err
}

// send applies op, unless the attempt has failed, and returns op's error. io.EOF
// only says that the stream has ended; RecvMsg will say why.
func (a *attempt) send(op func(grpc.ClientStream) error) error {
	if a.err != nil {
		return nil
	}
	if err := op(a.ClientStream); err != nil && err != io.EOF {
		a.err = err
		a.close()
	}
	return a.err
}
