package retryhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
)

const maxErrorBody = 4 << 10

// Check turns a response into an error, for use in a decorated method. Below
// status 400 it returns nil and leaves the response alone. Otherwise it reads the
// start of the body, for as long as the request's context allows, closes it, and
// returns an error that holds a [*StatusError].
//
// If a [Transport] has already given up on the response, the error is exhausted
// (see [retry.IsExhausted]), so that retries do not multiply. If the status was
// one to retry but the request is not safe to send afresh, it is [retry.Permanent].
func Check(resp *http.Response) error {
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	status := &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	if resp.Body != nil {
		status.Body, _ = io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status matters more than a failed read
		discard(resp.Body)
	}
	err := applyVerdict(resp, status)
	if _, named := errtree.As[*retry.Error](err); named {
		return err
	}
	return fmt.Errorf("%s: %w", describe(resp.Request), err)
}

// A verdict is what a Transport made of a response that it returned with a nil
// error. It travels in the context of the response's Request, because
// http.Client may wrap the Body and a header would reach a proxy's clients.
type verdict struct {
	gaveUp    *retry.Error // or nil
	permanent bool
}

// The key is the response itself, so that a later request that reuses the
// context does not inherit the verdict.
type verdictKey struct{ resp *http.Response }

func noteVerdict(resp *http.Response, req *http.Request, stop error, permanent bool) *http.Response {
	v := verdict{permanent: permanent || verdictOn(resp).permanent}
	v.gaveUp, _ = errtree.As[*retry.Error](stop)
	if resp.Request != nil {
		req = resp.Request
	}
	resp.Request = req.WithContext(context.WithValue(req.Context(), verdictKey{resp}, v))
	return resp
}

func verdictOn(resp *http.Response) (v verdict) {
	if resp.Request != nil {
		v, _ = resp.Request.Context().Value(verdictKey{resp}).(verdict)
	}
	return v
}

func applyVerdict(resp *http.Response, status *StatusError) (err error) {
	v := verdictOn(resp)
	if err = status; v.gaveUp != nil {
		gaveUp := *v.gaveUp
		gaveUp.Err = status
		err = &gaveUp
	}
	if v.permanent {
		return retry.Permanent(err)
	}
	return err
}
