package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
)

// A download is a response's body that carries on after a cut. It drives a retry.Call of
// its own, which begins at the first cut.
type download struct {
	parts
	policy retry.Policy    // the user's, with a Name and no AttemptTimeout, which is for each request
	life   context.Context // ends on Close
	cancel context.CancelCauseFunc
	wasCut atomic.Bool // call has begun

	readMu  sync.Mutex // held during a Read; guards the rest
	call    retry.Call
	reached int64 // the offset when the attempt under way began
	failed  error // what ended that attempt, until the call has had it
	final   error // what every further Read returns
}

// makeResumable gives resp a body that resumes, if that is safe.
func (x *exchange) makeResumable(resp *http.Response) {
	span, ok := spanOf(resp)
	isGet := cmp.Or(x.req.Method, http.MethodGet) == http.MethodGet && !hasBody(x.req) && x.idempotent
	if !ok || !isGet || span.Start == span.End || x.policy.MaxAttempts == 1 {
		return
	}
	if reason := whyNotResumable(resp, span); reason != "" {
		x.logger().DebugContext(x.req.Context(), "not resumable", "name", x.name(), "reason", reason)
		return
	}
	d := &download{policy: *x.policy, reached: span.Start}
	d.policy.Name = x.name()
	d.life, d.cancel = context.WithCancelCause(x.req.Context())
	d.start(d.life, resp, span)
	d.req, d.transport, d.rules, d.retiring = x.req, x.t, &d.policy, x.flight.req.Close
	d.once = Transport{Base: x.t.Base, StallTimeout: x.t.StallTimeout, Policy: oneAttempt(d.policy, x.t)}
	d.policy.AttemptTimeout = 0
	context.AfterFunc(d.life, func() { _ = d.closeBody() })

	settle := x.settle
	resp.Body, x.settle = d, func(err error) error {
		if err == nil && d.wasCut.Load() {
			return nil // the download's own call earns in the request's place
		}
		return settle(err)
	}
}

// oneAttempt returns the policy of one later request. It only times that request: the
// download's call retries, pays and tells.
func oneAttempt(p retry.Policy, t *Transport) retry.Policy {
	p.MaxAttempts, p.AttemptTimeout = 1, cmp.Or(p.AttemptTimeout, t.StallTimeout)
	p.Budget, p.Observer, p.Diagnose, p.Logger = nil, nil, nil, silent
	return p
}

var silent = slog.New(slog.DiscardHandler)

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

func (d *download) Read(p []byte) (n int, _ error) {
	d.readMu.Lock()
	defer d.readMu.Unlock()
	for d.final == nil && len(p) > 0 {
		if d.failed != nil {
			d.reopen()
			continue
		}
		n, d.failed = d.readPart(p)
		if d.failed == io.EOF {
			d.succeed(io.EOF)
		}
		if n > 0 || d.failed == nil { // the bytes go first, and any failure waits for the next Read
			break
		}
	}
	return n, d.final
}

// reopen gives the call the latest failure, and then makes the next attempt or ends the download.
func (d *download) reopen() {
	d.dropBody()
	again, err := d.report(cmp.Or(d.life.Err(), d.failed))
	if again {
		d.ctx, err = d.call.Attempt()
	}
	if err != nil {
		d.end(errtree.NotEOF(err))
		return
	}
	d.reached = d.offset
	d.failed = d.fetch()
}

// report ends the attempt under way. The first attempt is the reading of the first response.
func (d *download) report(failure error) (again bool, err error) {
	if !d.wasCut.Swap(true) {
		if err := d.begin(); err != nil {
			return false, err
		}
	}
	d.call.RetryIf = errorClassifier(&d.policy)
	switch f := failure.(type) {
	case *cannotResume:
		return false, refuseHere(&d.call, f.error, "the download cannot be resumed: "+f.reason)
	case *failedResponse:
		failure, d.call.RetryIf = f.error, f.retryIf
	}
	if d.offset > d.reached {
		failure = retry.Progress(failure)
	}
	return d.call.Done(failure)
}

// begin starts the call. Its first attempt has been made already, and had its turn then.
func (d *download) begin() (err error) {
	pacer := d.policy.Pacer
	d.policy.Pacer = nil
	d.call, err = retry.Begin(d.life, &d.policy)
	if err == nil {
		_, err = d.call.Attempt()
	}
	d.policy.Pacer = pacer
	return err
}

// succeed ends a download that gave the caller all that they asked for.
func (d *download) succeed(final error) {
	d.end(final)
	if d.wasCut.Load() {
		_, _ = d.call.Done(nil)
	}
}

var errClosedBody = fmt.Errorf("retryhttp: the response's body is closed: %w", fs.ErrClosed)

func (d *download) end(final error) {
	d.final = final
	if context.Cause(d.life) == errClosedBody {
		d.final = errClosedBody
	}
	_ = d.closeBody()
	d.cancel(nil)
}

// Close does not wait for a Read in progress, which ends the call by itself.
func (d *download) Close() error {
	if !d.readMu.TryLock() {
		d.cancel(errClosedBody)
		return d.closeBody()
	}
	defer d.readMu.Unlock()
	err := d.closeBody()
	switch ended := d.life.Err(); {
	case d.final != nil:
	case ended != nil && d.wasCut.Load():
		d.end(errClosedBody)
		_, _ = d.call.Done(ended)
	default:
		d.succeed(errClosedBody)
	}
	return err
}
