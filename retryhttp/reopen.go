package retryhttp

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
)

// A validator is the header that names one version of a file.
type validator struct{ header, value string }

// strongValidator returns what RFC 9110 allows in If-Range: a strong ETag, or, if
// there is no ETag at all, a Last-Modified at least a second before Date. A younger
// file could change again and keep its date.
func strongValidator(h http.Header) (_ validator, ok bool) {
	if etag := headerText(h, "ETag"); etag != "" {
		return validator{"ETag", etag}, strings.HasPrefix(etag, `"`)
	}
	v := validator{"Last-Modified", headerText(h, "Last-Modified")}
	modified, err := http.ParseTime(v.value)
	if err != nil {
		return v, false
	}
	sent, err := http.ParseTime(headerText(h, "Date"))
	return v, err == nil && sent.Sub(modified) >= time.Second
}

func headerText(h http.Header, name string) string { return strings.TrimSpace(h.Get(name)) }

// spanOf returns the bytes that resp claims to hold, if it is a 200 or a 206 of one
// range. Some servers answer a range with 200, so Content-Range counts there too.
func spanOf(resp *http.Response) (response.Span, bool) {
	switch {
	case resp.StatusCode == http.StatusOK && !hasRange(resp):
		return response.Span{End: resp.ContentLength, Total: resp.ContentLength}, true
	case resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent:
		return response.ParseContentRange(resp.Header.Get("Content-Range"))
	}
	return response.Span{}, false
}

func hasRange(resp *http.Response) bool { return headerText(resp.Header, "Content-Range") != "" }

// lengthConfirms reports whether resp has a Content-Length, and it is that of span.
func lengthConfirms(resp *http.Response, span response.Span) bool {
	return span.End >= 0 && resp.ContentLength == span.End-span.Start
}

// endsOnClose reports whether resp has neither a length nor chunks, so that a cut
// looks like its end.
func endsOnClose(resp *http.Response) bool {
	return resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
}

const identity = "identity"

func encodingOf(resp *http.Response) string {
	return cmp.Or(strings.ToLower(headerText(resp.Header, "Content-Encoding")), identity)
}

// A failedResponse is an answer to a later request that the policy is to see as a failure.
type failedResponse struct {
	error
	retryIf retry.Classifier
}

// fetch asks for the rest of the download, and checks that the answer belongs to it.
func (p *parts) fetch() error {
	if p.overlaps {
		return p.fetchFrom(p.tailStart())
	}
	return p.fetchFrom(p.offset)
}

func (p *parts) fetchFrom(from int64) error {
	resp, err := p.ask(from)
	if err != nil {
		return err
	}
	span, ok := spanOf(resp)
	if !ok && p.transport.judge(p.rules, resp, false).failed {
		failure := &failedResponse{errorOf(resp), responseClassifier(resp)}
		discard(withoutVerdict(resp.Body))
		return failure
	}
	p.overlaps = p.overlaps || span.Total < 0 || !lengthConfirms(resp, span)
	if fault := p.check(resp, from); fault != "" {
		_ = resp.Body.Close()
		return p.refuse(fault)
	}
	if start := p.safeStart(resp, span, from); start < from {
		_ = resp.Body.Close()
		return p.fetchFrom(start)
	}
	if p.span.End < 0 && span.Total >= 0 {
		p.span.End, p.span.Total = span.Total, span.Total
	}
	if span.End < 0 {
		span.End = p.span.Total // a 200 holds the whole file
	}
	p.at, p.end, p.moved = span.Start, span.End, false
	p.surplus = p.span.End >= 0 && p.end != p.span.End
	return p.setResponse(resp)
}

// safeStart returns from if resp, which answers a request that started there, shows
// where its bytes belong. Otherwise it returns the earlier start to ask for.
func (p *parts) safeStart(resp *http.Response, span response.Span, from int64) int64 {
	switch {
	case !hasRange(resp) && (span.Total < 0 || p.span.Total < 0):
		return 0 // it may hold the file or only the range, which from 0 are the same
	case p.overlaps && span.Start > p.tailStart():
		return p.tailStart()
	}
	return from
}

// ask sends one request for the download's bytes, starting at from.
func (p *parts) ask(from int64) (*http.Response, error) {
	last := ""
	if p.span.End != p.span.Total {
		last = fmt.Sprint(p.span.End - 1) // the caller asked for a range of its own
	}
	req := withHeader(p.req.WithContext(p.ctx), "Range", fmt.Sprintf("bytes=%d-%s", from, last))
	req.Header.Set("If-Range", p.version.value)
	p.retiring = p.transport.claimSuspect(req) || req.Close
	req.Close = p.retiring
	resp, err := p.once.RoundTrip(req)
	p.noteTimeout(err)
	return resp, err
}

// noteTimeout has the user's Transport retire a connection that may have gone
// silent. Its next request does that, whether or not it is ours; see suspects.
func (p *parts) noteTimeout(err error) {
	if !p.retiring && errtree.Any(err, errtree.TimedOut) {
		p.transport.addSuspect(p.req)
	}
}

// check returns the reason why the answer to a request for the bytes that start at
// from must not be used, or "".
func (p *parts) check(resp *http.Response, from int64) (fault string) {
	span, ok := spanOf(resp)
	// A 206 to If-Range need not repeat Content-Encoding (RFC 9110, section 15.3.7).
	// The lengths or the overlap still show that the bytes are the same.
	impliesEncoding := resp.StatusCode == http.StatusPartialContent && headerText(resp.Header, "Content-Encoding") == ""
	switch {
	case !ok:
		return fmt.Sprintf("the server answered with status %d and no range that we can use", resp.StatusCode)
	case headerText(resp.Header, p.version.header) != p.version.value:
		return "the file has changed"
	case span.Total >= 0 && (p.span.Total >= 0 && span.Total != p.span.Total || span.Total < max(p.offset, p.span.End)),
		p.span.Total >= 0 && span.End > p.span.Total:
		return "the file's length has changed"
	case resp.Uncompressed || !impliesEncoding && encodingOf(resp) != p.encoding:
		return "the file's encoding has changed"
	case resp.ContentLength >= 0 && !lengthConfirms(resp, span):
		return wrongLength
	case span.End < 0 && p.span.End < 0 && endsOnClose(resp):
		return "no response gives a length, so another cut would look like the end"
	case span.Start > from:
		return "the server skipped some bytes"
	}
	return ""
}

const wrongLength = "the length of a response contradicts its range"
