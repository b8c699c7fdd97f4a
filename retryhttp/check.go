package retryhttp

import (
	"fmt"
	"io"
	"net/http"

	"github.com/robustretry/retry"
)

const maxErrorBody = 4 << 10

// Check turns a response into an error, for use in a decorated method. Below
// status 400 it returns nil and leaves the response alone. Otherwise it reads the
// start of the body, for as long as the request's context allows, closes it, and
// returns an error that holds a [*StatusError].
//
// If a [Transport] has already given up on the response, the error says so (see
// [retry.IsExhausted]), so that retries do not multiply. So it does, with
// [retry.ErrServerStop], if the server has asked for no retry. If the request may have
// been applied and is not safe to send afresh, the error is [retry.Permanent], and
// [retry.Diagnose] gives it the veto may_be_applied. That includes a 412 to a write whose earlier
// attempt may have been applied, since a repeated write fails its own If-Match.
func Check(resp *http.Response) error {
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	v := verdictOn(resp) // first, because a wrapper may let go of the body that it has read
	status := statusOf(resp)
	if resp.Body != nil {
		status.Body, _ = io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status matters more than a failed read
		if len(status.Body) == maxErrorBody {
			discard(withoutVerdict(resp.Body))
		} else {
			_ = resp.Body.Close()
		}
	}
	if v.gaveUp == nil && stoppedByServer(resp) {
		v.gaveUp = &retry.Error{Name: describe(resp.Request), Attempts: 1, Reason: retry.ErrServerStop}
	}
	if v.gaveUp != nil {
		return v.err(status) // which has the Transport's name for the request
	}
	return fmt.Errorf("%s: %w", describe(resp.Request), v.err(status))
}
