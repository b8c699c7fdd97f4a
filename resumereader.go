package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
)

// A resumingReader is one call of a function from WrapReader.
type resumingReader struct {
	retrier *retrier
	timeout time.Duration
	open    func(context.Context, int64) (io.ReadCloser, error)
	ctx     context.Context // ends on Close
	cancel  context.CancelCauseFunc
	source  atomic.Pointer[source] // the latest

	mu     sync.Mutex // held during a Read; guards the rest
	call   call
	offset int64
	moved  bool  // the source has given a byte
	failed error // the source's error, if it came with bytes that were handed over first
	end    error // what every further Read returns
}

// A source is one result of open.
type source struct {
	io.Reader
	*watch

	body     io.Closer
	closed   sync.Once
	closeErr error
}

func (s *source) close() error {
	s.closed.Do(func() { s.closeErr = s.body.Close() })
	return s.closeErr
}

var errClosedReader = fmt.Errorf("retry: the reader is closed: %w", fs.ErrClosed)

// connect is one attempt at opening.
func (s *resumingReader) connect(ctx context.Context) (_ struct{}, err error) {
	w := newWatch(ctx, s.timeout)
	w.start()
	body, err := s.open(w.ctx, s.offset)
	switch {
	case err == io.EOF: // bare, it would read as a clean end
		err = fmt.Errorf("opening at byte %d: %w", s.offset, io.ErrUnexpectedEOF)
	case err == nil && body == nil:
		err = Permanent(errors.New("retry: open returned no reader and no error"))
	case err == nil:
		src := &source{Reader: body, watch: w, body: body}
		context.AfterFunc(w.ctx, func() { _ = src.close() })
		s.source.Store(src)
		s.moved = false
	}
	err = w.stop(err)
	if err != nil {
		w.release()
		_ = s.closeSource()
	}
	return struct{}{}, err
}

func (s *resumingReader) closeSource() error {
	src := s.source.Load()
	if src == nil {
		return nil
	}
	defer src.cancel()
	return src.close()
}

// retry opens the source again after err, or else ends the stream.
func (s *resumingReader) retry(err error) {
	_, err = loop(s.ctx, s.retrier, &s.call, s.connect, struct{}{}, err)
	if err != nil {
		s.finish(errtree.NotEOF(err))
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
				_ = s.closeSource()
				s.retry(failure)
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
		src.start()
		n, err = src.Read(p)
		err = src.stop(err)
	}
	s.offset += int64(n)
	s.moved = s.moved || n > 0
	if err == io.EOF {
		s.succeed(io.EOF)
	} else {
		s.failed = err
	}
	return n
}

// succeed ends a stream that gave the caller all that it asked for.
func (s *resumingReader) succeed(end error) {
	if s.ctx.Value(response.Earned{}) == nil {
		s.call.earn(s.retrier)
	}
	s.call.report(s.ctx, s.retrier, EventSuccess, nil)
	s.finish(end)
}

func (s *resumingReader) finish(end error) {
	if context.Cause(s.ctx) == errClosedReader {
		end = errClosedReader
	}
	s.end = end
	_ = s.closeSource()
	s.cancel(nil)
}

// Close returns the error of the last source's Close. It does not wait for a Read in progress, which ends the call by itself.
func (s *resumingReader) Close() error {
	if !s.mu.TryLock() {
		s.cancel(errClosedReader)
		return s.closeSource()
	}
	defer s.mu.Unlock()
	switch ended := s.ctx.Err(); {
	case s.end != nil:
	case ended != nil:
		s.call.report(s.ctx, s.retrier, EventFailure, ended)
		s.finish(errClosedReader)
	default:
		s.succeed(errClosedReader)
	}
	return s.closeSource() // closed by now; this is for its error
}
