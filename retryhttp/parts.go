package retryhttp

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/response"
)

// parts reads one version of a file from the responses that hold its parts.
type parts struct {
	req       *http.Request
	transport *Transport      // the user's
	rules     *retry.Policy   // the user's, to judge a response by
	once      Transport       // makes each later request, in one attempt
	ctx       context.Context // of the next request
	plainCtx  context.Context // of a request that follows no failure

	// What every later response must agree with:
	version  validator
	encoding string
	span     response.Span
	tail     []byte // the last bytes that the caller has had

	// overlaps is set once any response lacks the lengths that confirm its range. A
	// server that compresses each response by itself is like that: its ranges count
	// other bytes than it sends. Every later response must then repeat the tail.
	overlaps bool

	first    *http.Response // the caller's
	offset   int64          // of the next byte that the caller is to get
	cut      error          // the latest failure of a body
	doubt    error          // a failure that was no lost connection; it stands until a new byte comes
	retiring bool           // the latest request retires its connection

	resp    *http.Response // the one that is being read
	at, end int64          // of the next byte in body, and after its last, or -1 if that is not known
	surplus bool           // body may go on past the caller's range
	moved   bool           // body has given a new byte

	mu              sync.Mutex // closeBody may be called from another goroutine
	body            io.ReadCloser
	closed, reading bool
}

// start makes first, which holds span, the first part.
func (p *parts) start(ctx context.Context, first *http.Response, span response.Span) {
	p.plainCtx, p.first, p.span, p.encoding = ctx, first, span, encodingOf(first)
	p.version, _ = strongValidator(first.Header)
	p.tail, p.overlaps = make([]byte, 0, tailSize), span.Total < 0 || !lengthConfirms(first, span)
	p.resp, p.body, p.offset, p.at, p.end = first, first.Body, span.Start, span.Start, span.End
	if !hasRange(first) {
		p.end = -1 // Base knows best where a plain 200 ends
	}
}

// cannotResume ends a download with the error that cut it.
type cannotResume struct {
	error
	reason string
}

func (p *parts) refuse(reason string) error {
	return &cannotResume{cmp.Or(p.cut, io.ErrUnexpectedEOF), reason}
}

const bytesInDoubt = "the error may be about the bytes that came"

// readPart is an io.Reader's Read. After a failure, fetch gives it the next part.
func (p *parts) readPart(buf []byte) (int, error) {
	for {
		n, err := p.readNew(buf)
		switch {
		case err == nil:
			return n, nil
		case err != io.EOF:
			return n, p.fail(err)
		case p.complete():
			return n, p.finish()
		case n > 0:
			return n, nil // the next Read finds the EOF again
		case p.at < p.end && p.resp.ContentLength < 0 && !endsOnClose(p.resp):
			return 0, p.refuse(wrongLength) // it was not cut: the server ended it there
		case p.at != p.end || !p.moved:
			return 0, p.fail(io.ErrUnexpectedEOF)
		}
		// A server may send less than was asked for. That is no failure, so ask again at once.
		p.ctx = p.plainCtx
		if err := p.fetch(); err != nil {
			return 0, err
		}
	}
}

// complete reports whether an EOF from the body is the end of the download.
func (p *parts) complete() bool {
	if p.span.End >= 0 {
		return p.at >= p.span.End
	}
	return p.end < 0 && p.at == p.offset // no response has given a length
}

// fail returns what readPart does when the body has failed with err.
func (p *parts) fail(err error) error {
	if _, refused := err.(*cannotResume); refused {
		return err
	}
	p.cut = err
	p.noteTimeout(err)
	// A lost connection says nothing about the bytes. Any other error may, as a bad
	// checksum does, and so may the trailers that did not come.
	onlyCut := retry.IsTransient(err) && len(p.resp.Trailer) == 0
	done := p.span.End >= 0 && p.complete()
	switch {
	case onlyCut && done && p.resp.ContentLength >= 0:
		return p.finish()
	case onlyCut:
	case done || p.at == p.end:
		return &cannotResume{err, bytesInDoubt}
	case !retry.IsTransient(err):
		p.doubt = err
	}
	return err
}

// finish returns what readPart does at the end of the download.
func (p *parts) finish() error {
	if p.doubt != nil {
		return &cannotResume{p.doubt, bytesInDoubt}
	}
	if p.resp != p.first && len(p.resp.Trailer) > 0 {
		if p.first.Trailer == nil {
			p.first.Trailer = http.Header{}
		}
		maps.Copy(p.first.Trailer, p.resp.Trailer)
	}
	return io.EOF
}

// readNew returns new bytes from the body. It reads to the body's own end where it
// can, because an error or trailers may come after the last byte.
func (p *parts) readNew(buf []byte) (int, error) {
	if err := p.skip(buf); err != nil {
		return 0, err
	}
	if p.surplus {
		buf = buf[:min(int64(len(buf)), p.span.End-p.at)]
	}
	if len(buf) == 0 {
		return 0, io.EOF
	}
	n, err := p.advance(buf)
	if n > 0 {
		p.offset += int64(n)
		p.moved, p.doubt = true, nil
		p.remember(buf[:n])
	}
	return n, err
}

// skip reads the bytes that the caller has had, and compares the last of them with
// the tail.
func (p *parts) skip(buf []byte) (err error) {
	for p.at < p.offset && err == nil {
		want, size := []byte(nil), p.tailStart()-p.at
		if size <= 0 {
			want, size = p.tail[-size:], p.offset-p.at
		}
		var n int
		n, err = p.advance(buf[:min(int64(len(buf)), size)])
		if want != nil && !bytes.HasPrefix(want, buf[:n]) {
			return p.refuse("the bytes before the cut are not those that came the first time")
		}
	}
	return err
}

// advance makes one Read of the body, and withholds its bytes if they pass its range.
func (p *parts) advance(buf []byte) (int, error) {
	n, err := p.readBody(buf)
	p.at += int64(n)
	if p.end >= 0 && p.at > p.end {
		return 0, p.refuse(wrongLength)
	}
	return n, err
}

// tailSize is how many bytes an overlap has.
const tailSize = 512

// remember adds bytes that the caller is getting to the tail.
func (p *parts) remember(b []byte) {
	b = b[max(len(b)-tailSize, 0):]
	old := p.tail[max(len(p.tail)+len(b)-tailSize, 0):]
	p.tail = append(append(p.tail[:0], old...), b...)
}

func (p *parts) tailStart() int64 { return p.offset - int64(len(p.tail)) }

// readBody closes the body if a Close came during the Read.
func (p *parts) readBody(buf []byte) (int, error) {
	p.mu.Lock()
	closed := p.closed
	p.reading = !closed
	p.mu.Unlock()
	if closed {
		return 0, context.Canceled
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.reading = false
		if p.closed {
			_ = p.body.Close()
		}
	}()
	return p.body.Read(buf)
}

func (p *parts) setResponse(resp *http.Response) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return cmp.Or(resp.Body.Close(), context.Canceled)
	}
	_ = p.body.Close()
	p.resp, p.body = resp, resp.Body
	return nil
}

// dropBody lets go of a body that has failed.
func (p *parts) dropBody() {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.body.Close()
	p.body = http.NoBody
}

func (p *parts) closeBody() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	p.closed = true
	if body, ok := p.body.(*responseBody); ok && p.reading {
		body.interrupt() // a Base's body may not allow Close during a Read
		return nil
	}
	return p.body.Close()
}
