package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/hook"
)

// An exchange drives one request's attempts through a retry.Call.
type exchange struct {
	t      *Transport
	policy *retry.Policy
	call   retry.Call
	req    *http.Request  // the caller's, or a copy with our key
	upload *upload        // nil if the body needs no care
	flight *flight        // the latest attempt, unless it needed none
	resp   *http.Response // the latest attempt's, until it is discarded

	failure error             // the latest
	settle  func(error) error // if the call's success waits for resp's body
	started bool              // Base has been given the caller's body
	stuck   bool              // the body could not be had again
	retire  bool              // the next attempt is to retire its connection; see suspects
	tested  bool              // the call runs under package retrytest
	safety
}

// run makes the attempts, and leaves the last one's response, if any, in x.resp. It returns
// nil if that response is a success or an answer.
func (x *exchange) run() (err error) {
	x.call, err = retry.Begin(x.req.Context(), x.policy)
	if err != nil {
		return err
	}
	x.call.Streams = true
	x.tested = hook.In(x.req.Context())
	if x.policy.Observer != nil || x.tested {
		x.name()
	}
	for {
		ctx, err := x.call.Attempt()
		if err != nil {
			return err
		}
		again, err := x.attempt(ctx)
		if !again {
			return err
		}
		x.discardResponse() // any sooner, and it could not be handed over on giving up
	}
}

// name gives the call its name. That costs an allocation, so it waits until someone may read it.
func (x *exchange) name() string {
	if x.call.Name == "" {
		x.call.Name = describe(x.req)
	}
	return x.call.Name
}

// attempt sends the request once, and gives the call the outcome.
func (x *exchange) attempt(ctx context.Context) (again bool, _ error) {
	resp, proof, err := x.send(ctx)
	if isUnprocessed(err) && x.req.GetBody != nil && ctx.Err() == nil {
		// This stands in for net/http's first resend, which is no retry and does not wait.
		resp, proof, err = x.send(ctx)
	}
	if err != nil {
		return x.takeError(ctx, err, proof)
	}
	x.resp, x.retire = resp, false
	x.delivered = x.delivered || proof.replayed()
	return x.takeResponse(resp)
}

// takeError ends an attempt that got no response.
func (x *exchange) takeError(ctx context.Context, err error, proof *delivery) (again bool, _ error) {
	x.call.RetryIf = errorClassifier(x.policy)
	if x.stuck {
		return x.fail(err)
	}
	unsent := proof.neverLeft() || isUnprocessed(err)
	err = x.explain(ctx, err)
	if !unsent && taught(x.policy, err).NotApplied {
		// The user's function may pass on our own guess from a dial error, which the trace disproves.
		unsent = !proof.replayed() && (!proof.connected() || !retry.Diagnose(err).NotApplied)
	}
	x.noteError(unsent)
	return x.fail(err)
}

// takeResponse ends an attempt that got resp.
func (x *exchange) takeResponse(resp *http.Response) (again bool, _ error) {
	var j judgement
	if resp.StatusCode >= http.StatusBadRequest || x.t.RetryStatus != nil {
		j = x.t.judge(x.policy, resp, resp.StatusCode == http.StatusConflict && x.keyInUse())
	}
	x.noteResponse(x.req.Method, resp, j)
	switch {
	case j.failed:
		x.call.RetryIf = responseClassifier(resp)
		return x.fail(errorOf(resp))
	case resp.StatusCode >= http.StatusBadRequest:
		x.call.Answer(x.describeAnswer(resp))
	case (x.failure != nil || x.t.Resume) && bodyMayFail(x.req, resp):
		x.settle = x.call.Provisional()
	default:
		_, _ = x.call.Done(nil) // it fails only after a timeout, which send has ruled out
	}
	return false, nil
}

// describeAnswer returns nil if nobody would read the error, so that a 404 costs no allocation.
func (x *exchange) describeAnswer(resp *http.Response) error {
	if x.policy.Observer == nil && !x.logger().Enabled(x.req.Context(), slog.LevelDebug) {
		return nil
	}
	x.name()
	return statusOf(resp)
}

func (x *exchange) logger() *slog.Logger { return cmp.Or(x.policy.Logger, slog.Default()) }

// fail ends a failed attempt, with no retry unless one is safe.
func (x *exchange) fail(err error) (again bool, _ error) {
	x.name()
	x.failure = err
	switch {
	case x.delivered && !x.idempotent:
		return false, x.call.Refuse(err, retry.Refusal{MayBeApplied: true, Level: slog.LevelInfo,
			Detail: "the request may have been applied, and is not idempotent"})
	case x.stuck:
		return false, refuseHere(&x.call, err, "the request's body could not be had again")
	case x.upload.failure() != nil:
		return false, refuseHere(&x.call, err, "reading the request's own body failed")
	case !x.upload.hold():
		return false, refuseHere(&x.call, err, "the request's body cannot be read again; set GetBody")
	}
	defer func() { x.upload.letGo(again) }()
	return x.call.Done(err)
}

// refuseHere ends a call that has used up what a retry needs. It leaves out the mark of
// Permanent, because a policy further out makes a new request, with a new body.
func refuseHere(call *retry.Call, err error, detail string) error {
	stop := call.Refuse(err, retry.Refusal{Detail: detail})
	if retry.IsPermanent(stop) && !retry.IsPermanent(err) {
		return err
	}
	return stop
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
	if own := x.upload.failure(); errtree.Is(own, io.ErrUnexpectedEOF) || errtree.Is(own, io.EOF) {
		return retry.Permanent(err) // any policy would take a body that ends early for a lost connection
	}
	// When an HTTP/2 connection closes just as it is chosen, net/http closes the body, and
	// then tries to send that closed body on another connection.
	if errtree.Is(err, errRevoked) {
		return fmt.Errorf("connection closed before the body was sent (%w): %w", err, io.ErrUnexpectedEOF)
	}
	if code := refusedConnect(x.req, err); code != 0 {
		return fmt.Errorf("the proxy refused CONNECT: %w", &StatusError{StatusCode: code})
	}
	// http.Client's Timeout has a timer of its own, which may beat the context's
	// and end the attempt with "request canceled".
	if deadline, ok := ctx.Deadline(); ok && x.req.Cancel != nil && !time.Now().Before(deadline) { //nolint:staticcheck // the client sets Cancel
		<-x.req.Context().Done()
		return x.req.Context().Err()
	}
	return err
}

// keyInUse reports whether an earlier attempt may have delivered this request's
// idempotency key. A 409 then means that the server is still working on that one.
func (x *exchange) keyInUse() bool {
	outerRetry := x.ownKey == "" && retry.Retries(x.req.Context()) > 0
	return hasKey(x.req) && (x.delivered || outerRetry)
}

func (x *exchange) discardResponse() {
	switch {
	case x.resp == nil:
	case x.flight == nil && x.resp.Uncompressed:
		_ = x.resp.Body.Close() // Close cannot end a read that waits for gzip's first bytes
	default:
		discard(x.resp.Body)
	}
	x.resp = nil
}
