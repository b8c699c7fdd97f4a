package retryhttp

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
)

// A download is a response's body across the requests that fetch it.
type download struct {
	req    *http.Request
	policy retry.Policy              // the user's, with a Name
	wants  func(*http.Response) bool // the statuses to retry
	once   Transport                 // makes one attempt, so that reopening has one count of attempts

	// What every later response must agree with:
	etag, encoding string
	span           response.Span

	first   io.ReadCloser // the first response's body, until it has been opened
	cut     error         // the latest failure of a body
	retired bool          // a request since then has retired its connection
	retried bool
}

// makeResumable gives resp a body that resumes, if that is safe.
func (x *exchange) makeResumable(resp *http.Response) {
	span, ok := spanOf(resp)
	etag := strings.TrimSpace(resp.Header.Get("ETag"))
	isGet := cmp.Or(x.req.Method, http.MethodGet) == http.MethodGet && !hasBody(x.req) && x.idempotent
	if !ok || !isGet || span.Start == span.End || x.policy.MaxAttempts == 1 {
		return
	}
	if !strings.HasPrefix(etag, `"`) || resp.Uncompressed {
		cmp.Or(x.policy.Logger, slog.Default()).DebugContext(x.req.Context(), "not resumable", "name", x.name(),
			"reason", "the response has no strong ETag, or net/http decompressed it")
		return
	}
	d := &download{req: x.req, policy: x.policy, etag: etag, encoding: encodingOf(resp), span: span, first: resp.Body}
	d.policy.Name, d.wants = x.name(), x.t.wantsStatus
	d.once = Transport{Base: x.t.Base, StallTimeout: x.t.StallTimeout}
	d.once.Policy = retry.Policy{Name: d.policy.Name, MaxAttempts: 1, Logger: x.policy.Logger, AttemptTimeout: cmp.Or(x.policy.AttemptTimeout, x.t.StallTimeout)}

	p := d.policy
	p.RetryIf, p.Observer, p.AttemptTimeout = d.retryIf, d.observe, 0
	ctx := context.WithValue(x.req.Context(), response.Earned{}, true)
	if body, err := retry.WrapReader(d.open, p)(ctx, span.Start); err == nil { // or else the context has ended, and the body will say so
		resp.Body = resumedBody{body}
	}
}

// spanOf returns the bytes that resp holds, if it is a 200, a 416, or a 206 of one range.
func spanOf(resp *http.Response) (response.Span, bool) {
	switch resp.StatusCode {
	case http.StatusOK:
		return response.Span{End: resp.ContentLength, Total: resp.ContentLength}, true
	case http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		span, ok := response.ParseContentRange(resp.Header.Get("Content-Range"))
		return span, ok && (span.Start == span.End) == (resp.StatusCode != http.StatusPartialContent)
	}
	return response.Span{}, false
}

func encodingOf(resp *http.Response) string {
	return cmp.Or(strings.ToLower(strings.TrimSpace(resp.Header.Get("Content-Encoding"))), "identity")
}

func (d *download) open(ctx context.Context, offset int64) (io.ReadCloser, error) {
	p := &part{download: d, ctx: ctx, offset: offset}
	if d.first != nil {
		p.body, p.at, p.end, p.isFirst = d.first, offset, -1, true
		d.first = nil
		return p, nil
	}
	if err := p.fetch(); err != nil {
		return nil, err
	}
	return p, nil
}

func (d *download) retryIf(err error) bool {
	if _, stopped := err.(*cannotResume); stopped {
		return false
	}
	if _, ok := errtree.As[*StatusError](err); ok { // fetch lets through only those to retry
		return !retry.IsExhausted(err)
	}
	if d.policy.RetryIf != nil {
		return d.policy.RetryIf(err)
	}
	return IsRetryable(err)
}

// observe keeps quiet about a body that was never cut, whose request has been
// reported already.
func (d *download) observe(ctx context.Context, e retry.Event) {
	d.retried = d.retried || e.Kind == retry.EventRetry
	if d.policy.Observer != nil && (d.retried || e.Kind == retry.EventGiveUp) {
		d.policy.Observer(ctx, e)
	}
}

// cannotResume ends a download with the error that cut it.
type cannotResume struct{ error }

func (e *cannotResume) Unwrap() error { return e.error }

func (d *download) refuse(reason string) error {
	cut := cmp.Or(d.cut, io.ErrUnexpectedEOF)
	logRefusal(d.req.Context(), d.policy.Logger, slog.LevelWarn, d.policy.Name, "the download cannot be resumed: "+reason, cut)
	return &cannotResume{cut}
}

type resumedBody struct{ io.ReadCloser }

func (b resumedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if stopped, ok := err.(*cannotResume); ok {
		err = stopped.error
	}
	return n, err
}
