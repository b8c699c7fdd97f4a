package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry/internal/attempt"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/meaning"
	"github.com/robustretry/retry/internal/response"
)

// A resumingReader is one call of a function from WrapReader.
type resumingReader struct {
	timeout time.Duration
	open    func(context.Context, int64) (io.ReadCloser, error)
	ctx     context.Context // ends on Close
	cancel  context.CancelCauseFunc
	source  atomic.Pointer[source] // the latest

	mu     sync.Mutex // held during a Read; guards the rest
	call   Call
	offset int64
	opened bool  // there has been a source
	moved  bool  // the source has given a byte
	failed error // the source's error, if it came with bytes that were handed over first
	end    error // what every further Read returns
}

// A source is one result of open.
type source struct {
	io.Reader
	ctx *attempt.Context

	body    io.Closer
	closing sync.Once
	closed  chan struct{} // once body's Close has returned
	err     error         // what it returned
}

// close begins to close the body, on a goroutine of its own because Close may wait for a
// peer that has gone silent.
func (s *source) close() {
	s.closing.Do(func() {
		go func() {
			defer close(s.closed)
			defer func() {
				if v := recover(); v != nil { // nobody could catch it here
					s.err = fmt.Errorf("retry: the source's Close panicked: %v", v)
				}
			}()
			s.err = s.body.Close()
		}()
	})
}

var errClosedReader = fmt.Errorf("retry: the reader is closed: %w", fs.ErrClosed)

// connect makes attempts until a source is open, or else ends the stream.
func (s *resumingReader) connect() {
	for {
		ctx, err := s.call.source()
		if err != nil {
			s.finish(errtree.NotEOF(err))
			return
		}
		err = s.openSource(ctx)
		if err == nil || !s.retries(err) {
			return
		}
	}
}

// retries takes in the failure of an attempt, and ends the stream unless a retry is due.
func (s *resumingReader) retries(failure error) bool {
	_ = s.closeSource(s.ctx.Done())
	again, err := s.call.Done(failure)
	if !again {
		s.finish(errtree.NotEOF(err))
	}
	return again
}

func (s *resumingReader) openSource(ctx *attempt.Context) error {
	body, err := s.open(ctx, s.offset)
	if err != nil && s.opened && s.endsHere(ctx, err) {
		body, err = io.NopCloser(strings.NewReader("")), nil
	}
	switch {
	case err == io.EOF: // bare, it would read as a clean end
		err = fmt.Errorf("opening at byte %d: %w", s.offset, io.ErrUnexpectedEOF)
	case err == nil && body == nil:
		err = Permanent(errors.New("retry: open returned no reader and no error"))
	case err == nil:
		src := &source{Reader: body, ctx: ctx, body: body, closed: make(chan struct{})}
		ctx.AfterFunc(src.close)
		s.source.Store(src)
		s.moved, s.opened = false, true
	}
	return s.call.endWait(err)
}

// endsHere reports whether a failure to open again proves that the caller has had every
// byte. A cut may come after the last one, and HTTP then answers 416. So it does if the
// data has shrunk, which is why the length must be known, or the byte before be there.
func (s *resumingReader) endsHere(ctx context.Context, err error) bool {
	const rangeNotSatisfiable = 416
	var f failure
	f.read(err)
	if f.Status != rangeNotSatisfiable || s.offset == 0 {
		return false
	}
	var span response.Span
	tellsLength := errtree.Any(err, func(err error) (ok bool) {
		span, ok = response.ParseContentRange(strings.Join(meaning.HeaderOf(err)["Content-Range"], ""))
		return ok
	})
	if tellsLength {
		return span.Total == s.offset
	}
	last, err := s.open(ctx, s.offset-1)
	if err != nil || last == nil {
		return false
	}
	defer last.Close()
	_, err = io.ReadFull(last, make([]byte, 1))
	return err == nil
}

// closeSource closes the latest source. It waits for that as for any other step: within
// the AttemptTimeout, and until stop is closed.
func (s *resumingReader) closeSource(stop <-chan struct{}) error {
	src := s.source.Load()
	if src == nil {
		return nil
	}
	defer src.ctx.Release()
	src.close()
	var timeout <-chan time.Time
	if s.timeout > 0 {
		timeout = time.After(s.timeout)
	}
	select {
	case <-src.closed:
		return src.err
	case <-timeout:
		s.source.CompareAndSwap(src, nil) // so that nobody waits for it again
		return fmt.Errorf("the source's Close did not return within the AttemptTimeout of %v: %w", s.timeout, context.DeadlineExceeded)
	case <-stop:
		return nil
	}
}

// guard releases everything if f panics.
func (s *resumingReader) guard(f func()) {
	returned := false
	defer func() {
		if !returned {
			s.finish(errClosedReader)
		}
	}()
	f()
	returned = true
}

func (s *resumingReader) Read(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(p) == 0 {
		return 0, s.end
	}
	s.guard(func() {
		for s.end == nil {
			if s.failed != nil {
				failure := withProgress(s.moved, s.failed)
				s.failed = nil
				if s.retries(failure) {
					s.connect()
				}
				continue
			}
			n = s.read(p)
			if n > 0 || s.failed == nil {
				return
			}
		}
	})
	return n, s.end
}

// read makes one Read of the source, and leaves its error in s.failed or s.end.
func (s *resumingReader) read(p []byte) (n int) {
	src := s.source.Load()
	err := s.ctx.Err()
	if err == nil {
		s.call.Rearm()
		n, err = src.Read(p)
		err = s.call.endWait(err)
	}
	s.offset += int64(n)
	if n > 0 && !s.moved {
		s.moved = true
		s.call.gotSomewhere()
	}
	if err == io.EOF {
		s.succeed(io.EOF)
	} else {
		s.failed = err
	}
	return n
}

// succeed ends a stream that gave the caller all that it asked for.
func (s *resumingReader) succeed(end error) {
	_ = s.closeSource(s.ctx.Done()) // first, since the call's end cancels the source's context
	defer s.finish(end)             // even if the observer panics
	_, _ = s.call.Done(nil)
}

// abandon ends a stream that is closed after the caller's context has ended.
func (s *resumingReader) abandon(ended error) {
	defer s.finish(errClosedReader) // even if the observer panics
	var f failure
	f.read(ended)
	s.call.reportFailure(&f, whyGaveUp(ended), slog.LevelDebug, "")
}

func (s *resumingReader) finish(end error) {
	if context.Cause(s.ctx) == errClosedReader {
		end = errClosedReader
	}
	s.end = end
	_ = s.closeSource(s.ctx.Done())
	s.cancel(nil)
}

// Close returns the error of the last source's Close. It does not wait for a Read in
// progress, which ends the call by itself.
func (s *resumingReader) Close() error {
	if !s.mu.TryLock() {
		s.cancel(errClosedReader)
		return s.closeSource(nil)
	}
	defer s.mu.Unlock()
	switch ended := s.ctx.Err(); {
	case s.end != nil:
	case ended != nil:
		s.abandon(ended)
	default:
		s.succeed(errClosedReader)
	}
	return s.closeSource(nil) // closed by now; this is for its error
}
