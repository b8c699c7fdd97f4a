package retry

import (
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/robustretry/retry/internal/stream"
)

// WrapReader returns open with retries under p, whose reader also carries on after
// a failure: it calls open again, at the first byte that the caller has not had. So
// each byte arrives once and in order, as long as open always reads the same data.
//
// Any new byte is [Progress], so a source that moves forward is never given up on.
// Only [io.EOF] from the source's Read is a clean end, and no other error of the
// result matches io.EOF. If a cut comes after the last byte, so that open fails with
// HTTP's status 416, that is a clean end too. The whole stream is one call to the budget
// and the observer.
//
// AttemptTimeout bounds each single wait, for open, one Read or Close, by cancelling
// open's context and closing the source. It never counts the caller's time. Close,
// from any goroutine, and the end of the context do the same at once. So the source
// must allow Close during a Read.
//
// WrapReader panics if open is nil or p is invalid.
func WrapReader(open func(ctx context.Context, offset int64) (io.ReadCloser, error), p Policy) func(context.Context, int64) (io.ReadCloser, error) {
	r := bindStream(open, p)
	return func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s := &resumingReader{open: open, offset: offset, timeout: p.AttemptTimeout}
		s.ctx, s.cancel = context.WithCancelCause(ctx)
		r.begin(s.ctx, &s.call)
		if s.call.probe != nil {
			s.open = readerPoint(open)
		}
		s.guard(s.connect)
		if s.end != nil {
			return nil, s.end
		}
		return s, nil
	}
}

// WrapSeq is [WrapReader] for a sequence of items. After a failure it calls open
// again from after(last item), and open must start strictly after that item. So
// each item arrives once and in order.
//
// The source fails by yielding an error. The result yields its final error once,
// last. AttemptTimeout bounds the wait for each item by cancelling open's context,
// and never counts the consumer's time. A break releases the source, and a panic in
// the consumer is not retried. Each range over the result starts from the beginning.
//
// WrapSeq panics if open or after is nil, or p is invalid.
func WrapSeq[C, T any](open func(ctx context.Context, from C) iter.Seq2[T, error], after func(T) C, p Policy) func(context.Context, C) iter.Seq2[T, error] {
	r := bindStream(open, p)
	if after == nil {
		panic(errNilFunc)
	}
	return func(ctx context.Context, start C) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			s := resumingSeq[C, T]{open: open, after: after, yield: yield, from: start}
			if err := s.run(ctx, r); err != nil {
				var zero T
				yield(zero, err)
			}
		}
	}
}

func bindStream[F any](open F, p Policy) *retrier {
	r := mustBind(open, p)
	r.results = stream.Live
	return r
}

// A resumingSeq is one range over a sequence from WrapSeq.
type resumingSeq[C, T any] struct {
	open  func(context.Context, C) iter.Seq2[T, error]
	after func(T) C
	yield func(T, error) bool
	from  C
	call  Call
}

func (s *resumingSeq[C, T]) run(ctx context.Context, r *retrier) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.begin(ctx, &s.call)
	defer s.call.Release()
	if s.call.probe != nil {
		s.open = seqPoint(s.open)
	}
	for {
		ctx, err := s.call.source()
		if err != nil {
			return err
		}
		if again, err := s.call.Done(s.pass(ctx)); !again {
			return err
		}
	}
}

// pass is one attempt: it hands over the items of one source.
func (s *resumingSeq[C, T]) pass(ctx context.Context) error {
	c, moved := &s.call, false
	for item, err := range s.open(ctx, s.from) {
		if err != nil || c.ctx.Err() != nil {
			return withProgress(moved, c.endWait(err))
		}
		timedOut := c.endWait(nil)
		s.from, moved = s.after(item), true
		c.gotSomewhere()
		if !s.yield(item, nil) {
			return nil
		}
		if err := cmp.Or(timedOut, c.ctx.Err()); err != nil {
			return Progress(err)
		}
		c.Rearm()
	}
	return withProgress(moved, c.endWait(nil)) // a source may end in silence when it is cancelled
}

func withProgress(moved bool, err error) error {
	if moved {
		return Progress(err)
	}
	return err
}
