package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/logtext"
	"github.com/robustretry/retry/internal/response"
)

// An exchange is the state of one request's attempts.
type exchange struct {
	t      *Transport
	policy retry.Policy   // the user's
	req    *http.Request  // the caller's, or a copy with our key
	upload *upload        // nil if the body needs no care
	flight *flight        // the latest attempt, unless it needed none
	resp   *http.Response // the latest attempt's, until it is discarded

	failure error // the latest
	started bool  // Base has been given the caller's body
	stuck   bool  // the body could not be had again
	retire  bool  // the next attempt is to retire its connection; see suspects
	safety

	unjudged bool // the first attempt was made before the policy's loop began
}

// A begun is the context of a loop whose first attempt has been made already. It
// hides its end until the loop has that attempt's outcome, which would be lost otherwise.
type begun struct {
	context.Context
	x *exchange
}

func (c begun) Err() error {
	if c.x.unjudged {
		return nil
	}
	return c.Context.Err()
}

func (x *exchange) name() string {
	if x.policy.Name != "" {
		return x.policy.Name
	}
	return describe(x.req)
}

// attempt sends the request once, and leaves any response in x.resp.
func (x *exchange) attempt(ctx context.Context) error {
	if x.unjudged {
		x.unjudged = false
		return x.failure
	}
	resp, proof, err := x.sendWatched(ctx)
	if isUnprocessed(err) && x.req.GetBody != nil {
		// This stands in for net/http's first resend, which is no retry and does not wait.
		resp, proof, err = x.sendWatched(ctx)
	}
	if x.stuck {
		return err
	}
	if err != nil {
		x.noteError(err, proof)
		x.failure = x.explain(ctx, err)
		return x.failure
	}
	x.resp = resp
	noteProtocol(x.t.base(), x.req, resp)
	if !x.judge(resp, proof) {
		if x.failure != nil && resp.StatusCode >= http.StatusBadRequest {
			return response.ErrAnswer
		}
		return nil
	}
	x.failure = verdictOn(resp).err(&StatusError{StatusCode: resp.StatusCode, Header: resp.Header})
	return x.failure
}

// sendWatched sends the request, and watches whether it leaves if that matters.
func (x *exchange) sendWatched(ctx context.Context) (resp *http.Response, proof *delivery, err error) {
	if x.needsProof() {
		ctx, proof = watchDelivery(ctx)
	}
	resp, err = x.send(ctx, proof != nil)
	return resp, proof, err
}

func (x *exchange) send(ctx context.Context, traced bool) (*http.Response, error) {
	base, timeout := x.t.base(), x.policy.AttemptTimeout
	retire := x.t.claimSuspect(x.req) || x.retire

	// Most first attempts need nothing of a flight. net/http's own transport lets
	// Close end a read that stalls, where any other needs a context to cancel.
	_, standard := base.(*http.Transport)
	count := retry.RemoteRetries(ctx)
	changesRequest := x.started || traced || retire || count > 0 || x.upload != nil
	watchesBody := timeout > 0 || x.t.Resume || x.t.StallTimeout > 0 || x.redirected || x.afterWrite
	if standard && !changesRequest && !watchesBody {
		x.started = true
		return roundTrip(base, x.req)
	}

	f := newFlight(ctx, x.req)
	f.req.Close = f.req.Close || retire && f.req.Header.Get("Upgrade") == ""
	if count > largest(f.req.Header[countHeader]) {
		f.req.Header = cloneWith(f.req.Header, countHeader, strconv.Itoa(count))
	}
	if err := x.supplyBody(ctx, &f.req); err != nil {
		x.stuck = true
		if err == ctx.Err() {
			return nil, err // bare, so that the policy keeps the failure before it
		}
		return nil, fmt.Errorf("retryhttp: getting the request's body again: %w (after %w)", err, cmp.Or(x.failure, errNoResponse))
	}
	x.flight, x.started = f, true
	var guard *resendGuard
	if _, nested := base.(*Transport); !x.idempotent && !nested { // a nested one guards its own Base
		guard = guardResends(f, base)
	}
	resp, err := f.send(base, timeout)
	if err != nil && guard != nil {
		err = guard.explain(err)
	}
	if err != nil && x.upload != nil {
		x.upload.loan.revoke()
	}
	if err == nil {
		f.body.install(resp, x.t, &f.req)
	}
	return resp, err
}

// supplyBody gives an attempt's copy of the request its body.
func (x *exchange) supplyBody(ctx context.Context, req *http.Request) (err error) {
	switch u := x.upload; {
	case u != nil:
		req.Body, err = u.lend(ctx)
		if req.GetBody != nil { // net/http calls it for replays of its own
			req.GetBody = func() (io.ReadCloser, error) { return u.getBody(ctx) }
		}
	case x.started && hasBody(req):
		req.Body, err = req.GetBody()
	}
	return err
}

// explain returns Base's error in a form that a classifier can judge.
func (x *exchange) explain(ctx context.Context, err error) error {
	// An attempt that had Close set has retired its connection already.
	x.retire = errtree.Any(err, errtree.TimedOut) && (x.flight == nil || !x.flight.req.Close)
	if x.retire && x.req.URL != nil {
		x.t.addSuspect(x.req)
	}

	if err == io.EOF { // bare, it would read as a clean end
		return fmt.Errorf("connection closed without a response: %w", err)
	}
	if code := refusedConnect(x.req, err); code != 0 {
		return fmt.Errorf("the proxy refused CONNECT: %w", &StatusError{StatusCode: code})
	}
	// http.Client's Timeout has a timer of its own, which may beat the context's
	// and end the attempt with "request canceled".
	if deadline, ok := ctx.Deadline(); ok && x.req.Cancel != nil && !time.Now().Before(deadline) { //nolint:staticcheck // the client sets Cancel
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

// judge records what resp says about the request, and reports whether it is a
// response to retry.
func (x *exchange) judge(resp *http.Response, proof *delivery) bool {
	x.retire = false
	x.delivered = x.delivered || proof.replayed()
	inProgress := x.t.RetryStatus == nil && resp.StatusCode == http.StatusConflict && x.keyInUse()
	wanted := inProgress || x.t.wantsStatus(resp)
	failed := wanted || resp.StatusCode >= http.StatusBadRequest
	x.noteResponse(resp, wanted, failed && x.t.NotApplied != nil && x.t.NotApplied(resp))
	// The policy has to see a server's "stop", to pass it on, whatever RetryStatus says.
	return wanted || stoppedByServer(resp)
}

// keyInUse reports whether an earlier attempt may have delivered this request's
// idempotency key. A 409 then means that the server is still working on that one.
func (x *exchange) keyInUse() bool {
	outerRetry := x.ownKey == "" && retry.Retries(x.req.Context()) > 0
	return hasKey(x.req) && (x.delivered || outerRetry)
}

func (x *exchange) retryIf(err error) bool {
	switch {
	case x.stuck || err == response.ErrAnswer || !x.wants(err):
		return false
	case x.delivered && !x.idempotent:
		logRefusal(x.req.Context(), x.policy.Logger, slog.LevelInfo, x.name(), "the request may have been applied, and is not idempotent", err)
		return false
	case !x.upload.replayable():
		logRefusal(x.req.Context(), x.policy.Logger, slog.LevelWarn, x.name(), "the request's body cannot be read again; set GetBody", err)
		return false
	}
	return true
}

// wants reports whether err is worth a retry, if a retry is safe.
func (x *exchange) wants(err error) bool {
	switch {
	case x.resp != nil:
		// The status is one to retry, unless Base is a Transport too and has
		// already given up on it.
		return !retry.IsExhausted(err) && !response.SaysStop(x.resp.Header)
	case x.policy.RetryIf != nil:
		return x.policy.RetryIf(err)
	default:
		return IsRetryable(err)
	}
}

func logRefusal(ctx context.Context, logger *slog.Logger, level slog.Level, name, reason string, err error) {
	cmp.Or(logger, slog.Default()).LogAttrs(ctx, level, "not retrying", slog.String("name", name), slog.String("reason", reason),
		logtext.Error(err), slog.String("error_type", retry.Event{Err: err}.ErrorType()))
}

// observe lets go of a response once it is certain that a wait follows. Any
// sooner, and it could not be handed over on giving up.
func (x *exchange) observe(ctx context.Context, e retry.Event) {
	if e.Kind == retry.EventRetry && x.resp != nil {
		if x.flight == nil && x.resp.Uncompressed {
			_ = x.resp.Body.Close() // Close cannot end a read that waits for gzip's first bytes
		} else {
			discard(x.resp.Body)
		}
		x.resp = nil
	}
	if x.policy.Observer != nil {
		x.policy.Observer(ctx, e)
	}
}
