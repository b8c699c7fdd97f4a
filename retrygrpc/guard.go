package retrygrpc

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"time"

	"google.golang.org/grpc"

	"github.com/robustretry/retry"
)

// The reasons in the log for not retrying.
const (
	mayBeApplied  = "the call may have been applied; if its method is safe to repeat, accept it in retrygrpc.Methods"
	spoiledReply  = "the reply may hold part of this attempt's answer, and cannot be emptied because it is not a protocol buffer"
	sharedRequest = "the stream's request may have changed since it was sent, and cannot be copied because it is not a proto.Message"
)

// A guard stops the retries of one call that are not safe.
type guard struct {
	policy   *retry.Policy
	method   string
	safe     bool // Methods accepts it or, without Methods, its name says that it only reads
	excluded bool // Methods rejects it
}

func (c *config) guardFor(method string) guard {
	g := guard{policy: &c.policy, method: method}
	if c.retryable == nil {
		g.safe = onlyReads(method)
	} else {
		g.safe = c.retryable(method)
		g.excluded = !g.safe
	}
	return g
}

// repeatable reports whether the call does no harm if it is applied twice.
func (g guard) repeatable(req any) bool {
	return g.safe || !g.excluded && (declaredIdempotent(g.method) || hasRequestID(req))
}

// checkApplied returns an attempt's error, made permanent if a repeat could apply the
// call twice. It does so even where this policy would not retry, since an outer one may.
func (g guard) checkApplied(ctx context.Context, req any, seen evidence, err error) error {
	if !seen.mayBeApplied(err) || g.repeatable(req) || isMarkedApplied(err) {
		return err
	}
	// The deadline may be the AttemptTimeout of an outer policy.
	if ctx.Err() != context.Canceled && (pastDeadline(ctx) || IsRetryable(err) || g.policy.RetryIf(err)) {
		g.warn(ctx, mayBeApplied, err)
	}
	return markApplied(err)
}

// pastDeadline asks the clock, because the server's reply may beat the context's timer.
func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

// refuse returns an attempt's error, made permanent if it would have been retried.
func (g guard) refuse(ctx context.Context, reason string, seen evidence, err error) error {
	if g.policy.MaxAttempts == 1 || retry.IsPermanent(withHints(err, seen.trailer)) || !g.policy.RetryIf(err) {
		return err
	}
	g.warn(ctx, reason, err)
	return withStatus(retry.Permanent(err))
}

func (g guard) warn(ctx context.Context, reason string, err error) {
	cmp.Or(g.policy.Logger, slog.Default()).LogAttrs(ctx, slog.LevelWarn, "not retrying",
		slog.String("name", cmp.Or(g.policy.Name, g.method)), slog.String("reason", reason),
		slog.Any("error", err), slog.String("error_type", retry.Event{Err: err}.ErrorType()))
}

// once makes the only attempt of a unary call that Methods rejects.
func (u *unary) once(ctx context.Context) error {
	r := new(recorder)
	err := u.invoke(ctx, u.method, u.req, u.reply, u.cc, r.options(u.opts, true)...)
	if err != nil {
		return u.checkApplied(ctx, u.req, r.evidence(), err)
	}
	return nil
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
		s.end = s.guard.checkApplied(s.ctx, nil, evidenceOf(s.ClientStream, s.end), s.end)
	}
	return s.end
}
