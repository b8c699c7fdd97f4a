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
)

// A part reads a download from some offset, until it ends or fails.
type part struct {
	*download
	ctx     context.Context
	resp    *http.Response // the one that is being read
	offset  int64          // of the next byte that the caller is to get
	at, end int64          // of the next byte in body, and after its last, or -1 if that is not known
	surplus bool           // body may go on past the caller's range
	moved   bool           // body has given a new byte

	mu              sync.Mutex // Close may come from another goroutine
	body            io.ReadCloser
	closed, reading bool
}

func (p *part) Read(buf []byte) (int, error) {
	for {
		n, err := p.read(buf)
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
		if err := p.fetch(); err != nil {
			return 0, err
		}
	}
}

// complete reports whether an EOF from the body is the end of the download.
func (p *part) complete() bool {
	if p.span.End >= 0 {
		return p.at >= p.span.End
	}
	return p.end < 0 && p.at == p.offset // no response has given a length
}

// fail returns what Read does when the body has failed with err.
func (p *part) fail(err error) error {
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
		return &cannotResume{err}
	case !retry.IsTransient(err):
		p.doubt = err
	}
	return err
}

// finish returns what Read does at the end of the download.
func (p *part) finish() error {
	if p.doubt != nil {
		return &cannotResume{p.doubt}
	}
	if p.resp != p.first && len(p.resp.Trailer) > 0 {
		if p.first.Trailer == nil {
			p.first.Trailer = http.Header{}
		}
		maps.Copy(p.first.Trailer, p.resp.Trailer)
	}
	return io.EOF
}

// read returns new bytes from the body. It reads to the body's own end where it
// can, because an error or trailers may come after the last byte.
func (p *part) read(buf []byte) (int, error) {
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
func (p *part) skip(buf []byte) (err error) {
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
func (p *part) advance(buf []byte) (int, error) {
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
func (d *download) remember(b []byte) {
	b = b[max(len(b)-tailSize, 0):]
	old := d.tail[max(len(d.tail)+len(b)-tailSize, 0):]
	d.tail = append(append(d.tail[:0], old...), b...)
}

func (p *part) tailStart() int64 { return p.offset - int64(len(p.tail)) }

// readBody closes the body if a Close came during the Read.
func (p *part) readBody(buf []byte) (int, error) {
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

func (p *part) setResponse(resp *http.Response) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return cmp.Or(resp.Body.Close(), context.Canceled)
	}
	if p.body != nil {
		_ = p.body.Close()
	}
	p.resp, p.body = resp, resp.Body
	return nil
}

func (p *part) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if body, ok := p.body.(*responseBody); ok && p.reading {
		body.interrupt() // a Base's body may not allow Close during a Read
		return nil
	}
	return p.body.Close()
}
