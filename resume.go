package retry

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"time"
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
	r, timeout := bindStream(open, p)
	return func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s := &resumingReader{retrier: r, timeout: timeout, open: open, offset: offset, call: r.newCall()}
		s.ctx, s.cancel = context.WithCancelCause(ctx)
		s.guard(func() {
			_, err := s.connect(s.ctx)
			s.retry(err)
		})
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
	r, timeout := bindStream(open, p)
	if after == nil {
		panic(errNilFunc)
	}
	return func(caller context.Context, start C) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			from := start
			err := runVoid(caller, r, func(ctx context.Context) error {
				w := newWatch(ctx, timeout)
				defer w.release()
				moved := false
				w.start()
				for item, err := range open(w.ctx, from) {
					if err != nil || ctx.Err() != nil {
						return withProgress(moved, w.stop(err))
					}
					timedOut := w.stop(nil)
					from, moved = after(item), true
					if !yield(item, nil) {
						return nil
					}
					if err := cmp.Or(timedOut, ctx.Err()); err != nil {
						return Progress(err)
					}
					w.start()
				}
				return withProgress(moved, w.stop(nil)) // a source may end in silence when it is cancelled
			})
			if err != nil {
				var zero T
				yield(zero, err)
			}
		}
	}
}

// bindStream takes the AttemptTimeout out of p, because a stream times its own waits.
func bindStream[F any](open F, p Policy) (_ *retrier, timeout time.Duration) {
	r := mustBind(open, p)
	r.AttemptTimeout = 0
	return r, p.AttemptTimeout
}

func withProgress(moved bool, err error) error {
	if moved {
		return Progress(err)
	}
	return err
}

// A watch is the context of one source, with a timer that cancels it when a single
// wait takes too long. Its timer is reused, so a wait allocates nothing.
type watch struct {
	parent, ctx context.Context
	cancel      context.CancelFunc
	timeout     time.Duration
	timer       *time.Timer
}

func newWatch(parent context.Context, timeout time.Duration) *watch {
	w := &watch{parent: parent, timeout: timeout}
	w.ctx, w.cancel = context.WithCancel(parent)
	return w
}

// start begins a wait.
func (w *watch) start() {
	switch {
	case w.timer != nil:
		w.timer.Reset(w.timeout)
	case w.timeout > 0:
		w.timer = time.AfterFunc(w.timeout, w.cancel)
	}
}

// stop ends a wait that gave err. If the wait was cut short it returns the cause
// instead, since a source may call that anything, even a clean end.
func (w *watch) stop(err error) error {
	timedOut := w.timer != nil && !w.timer.Stop()
	if ended := w.parent.Err(); ended != nil {
		return ended
	}
	if timedOut {
		return fmt.Errorf("nothing came within the AttemptTimeout of %v: %w", w.timeout, context.DeadlineExceeded)
	}
	return err
}

func (w *watch) release() {
	if w.timer != nil {
		w.timer.Stop()
	}
	w.cancel()
}
