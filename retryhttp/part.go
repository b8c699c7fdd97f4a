package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
)

// A part reads a download from some offset, until it ends or fails.
type part struct {
	*download
	ctx     context.Context
	offset  int64 // of the next byte that the caller is to get
	at, end int64 // of the next byte in body, and after its last, or -1 if that is not known
	isFirst bool  // body is the first response's, which is read to its own end, trailers and all
	moved   bool  // body has given a new byte

	mu              sync.Mutex // Close may come from another goroutine
	body            io.ReadCloser
	closed, reading bool
}

// fetch asks for the rest of the download, and checks that the answer belongs to it.
func (p *part) fetch() error {
	last := ""
	if p.span.End != p.span.Total {
		last = fmt.Sprint(p.span.End - 1) // the caller asked for a range of its own
	}
	req := withHeader(p.req.WithContext(p.ctx), "Range", fmt.Sprintf("bytes=%d-%s", p.offset, last))
	req.Header.Set("If-Range", p.etag)
	if errtree.Any(p.cut, errtree.TimedOut) && !p.retired {
		req.Close, p.retired = true, true // the connection may have gone silent; see suspects
	}
	resp, err := p.once.RoundTrip(req)
	if err != nil {
		return err
	}
	span, fault := p.check(resp)
	if _, ranged := spanOf(resp); !ranged && (p.wants(resp) || stoppedByServer(resp)) {
		discard(resp.Body)
		return &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	}
	if fault != "" {
		_ = resp.Body.Close()
		return p.refuse(fault)
	}
	if p.span.End < 0 && span.Total >= 0 {
		p.span.End, p.span.Total = span.Total, span.Total
	}
	p.at, p.end = span.Start, span.End
	return p.setBody(resp.Body)
}

// check returns the bytes that resp holds, or the reason why they must not be used.
func (p *part) check(resp *http.Response) (_ response.Span, fault string) {
	span, ok := spanOf(resp)
	etag := strings.TrimSpace(resp.Header.Get("ETag"))
	atTheEnd := resp.StatusCode == http.StatusRequestedRangeNotSatisfiable
	switch {
	case !ok:
		return span, fmt.Sprintf("the server answered with status %d and no range that we can use", resp.StatusCode)
	case etag != p.etag && (etag != "" || !atTheEnd):
		return span, "the file has changed"
	case span.Total >= 0 && (p.span.Total >= 0 && span.Total != p.span.Total || span.Total < max(p.offset, p.span.End)):
		return span, "the file's length has changed"
	case !atTheEnd && (encodingOf(resp) != p.encoding || resp.Uncompressed):
		return span, "the file's encoding has changed"
	case span.Start > p.offset:
		return span, "the server skipped some bytes"
	}
	return span, ""
}

func (p *part) Read(buf []byte) (int, error) {
	for {
		n, err := p.read(buf)
		if err != io.EOF || p.complete() {
			if err != nil && err != io.EOF {
				p.cut, p.retired = err, false
			}
			return n, err
		}
		if n > 0 {
			return n, nil
		}
		if p.at != p.end || !p.moved {
			p.cut = io.ErrUnexpectedEOF
			return 0, p.cut
		}
		// A server may send less than was asked for. That is no failure, so ask again at once.
		p.moved = false
		if err := p.fetch(); err != nil {
			return 0, err
		}
	}
}

// complete reports whether an EOF from the body is the end of the download.
func (p *part) complete() bool {
	if p.span.End >= 0 {
		return p.offset >= p.span.End
	}
	return p.end < 0 && p.at == p.offset // no response has given a length
}

// read returns new bytes from the body. It skips those that the caller has had.
func (p *part) read(buf []byte) (n int, err error) {
	for p.at < p.offset && err == nil {
		n, err = p.readBody(buf[:min(int64(len(buf)), p.offset-p.at)])
		p.at += int64(n)
	}
	if err != nil {
		return 0, err
	}
	for _, end := range [...]int64{p.end, p.span.End} {
		if end >= 0 && !p.isFirst {
			buf = buf[:min(int64(len(buf)), max(end-p.at, 0))]
		}
	}
	if len(buf) == 0 {
		return 0, io.EOF
	}
	n, err = p.readBody(buf)
	p.at += int64(n)
	p.offset += int64(n)
	p.moved = p.moved || n > 0
	if err != nil && p.offset == p.span.End {
		err = io.EOF // the cut came after the last byte
	}
	return n, err
}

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

func (p *part) setBody(body io.ReadCloser) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return cmp.Or(body.Close(), context.Canceled)
	}
	if p.body != nil {
		_ = p.body.Close()
	}
	p.body, p.isFirst = body, false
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
