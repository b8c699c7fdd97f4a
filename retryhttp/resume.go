package retryhttp

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
)

// A download is a response's body across the requests that fetch it.
type download struct {
	req       *http.Request
	policy    retry.Policy // the user's, with a Name
	transport *Transport   // the user's
	once      Transport    // makes one attempt, so that reopening has one count of attempts

	// What every later response must agree with:
	version  validator
	encoding string
	span     response.Span
	tail     []byte // the last bytes that the caller has had

	// overlaps is set once any response lacks the lengths that confirm its range. A
	// server that compresses each response by itself is like that: its ranges count
	// other bytes than it sends. Every later response must then repeat the tail.
	overlaps bool

	first     *http.Response // the caller's
	firstBody io.ReadCloser  // its own body, until that has been opened
	cut       error          // the latest failure of a body
	doubt     error          // a failure that was no lost connection; it stands until a new byte comes
	retiring  bool           // the latest request retires its connection
	retried   bool
}

// makeResumable gives resp a body that resumes, if that is safe.
func (x *exchange) makeResumable(resp *http.Response) {
	span, ok := spanOf(resp)
	isGet := cmp.Or(x.req.Method, http.MethodGet) == http.MethodGet && !hasBody(x.req) && x.idempotent
	if !ok || !isGet || span.Start == span.End || x.policy.MaxAttempts == 1 {
		return
	}
	if reason := whyNotResumable(resp, span); reason != "" {
		cmp.Or(x.policy.Logger, slog.Default()).DebugContext(x.req.Context(), "not resumable", "name", x.name(), "reason", reason)
		return
	}
	d := &download{req: x.req, policy: x.policy, transport: x.t, encoding: encodingOf(resp), span: span, first: resp, firstBody: resp.Body}
	d.version, _ = strongValidator(resp.Header)
	d.tail, d.overlaps = make([]byte, 0, tailSize), span.Total < 0 || !lengthConfirms(resp, span)
	d.policy.Name, d.retiring = x.name(), x.flight.req.Close
	d.once = Transport{Base: x.t.Base, StallTimeout: x.t.StallTimeout}
	d.once.Policy = retry.Policy{Name: d.policy.Name, MaxAttempts: 1, Logger: x.policy.Logger, AttemptTimeout: cmp.Or(x.policy.AttemptTimeout, x.t.StallTimeout)}

	p := d.policy
	p.RetryIf, p.Observer, p.AttemptTimeout = d.retryIf, d.observe, 0
	ctx := context.WithValue(x.req.Context(), response.Earned{}, true)
	if body, err := retry.WrapReader(d.open, p)(ctx, span.Start); err == nil { // or else the context has ended, and the body will say so
		resp.Body = resumedBody{body}
	}
}

// whyNotResumable returns "" if a later response could carry on from resp.
func whyNotResumable(resp *http.Response, span response.Span) string {
	_, versioned := strongValidator(resp.Header)
	switch {
	case resp.Uncompressed:
		return "net/http decompressed the response"
	case !versioned:
		return "the response has a weak ETag, or neither an ETag nor a Last-Modified that is a second old"
	case len(resp.Trailer) > 0:
		return "the response announces trailers, and a later one's would not be about the whole body"
	case span.End >= 0 && !lengthConfirms(resp, span) && encodingOf(resp) != identity:
		return "the response's range may count its bytes before they were compressed"
	}
	return ""
}

func (d *download) open(ctx context.Context, offset int64) (io.ReadCloser, error) {
	p := &part{download: d, ctx: ctx, offset: offset}
	if d.firstBody != nil {
		p.resp, p.body, p.at, p.end = d.first, d.firstBody, offset, d.span.End
		if !hasRange(d.first) {
			p.end = -1 // Base knows best where a plain 200 ends
		}
		d.firstBody = nil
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
