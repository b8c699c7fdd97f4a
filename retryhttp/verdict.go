package retryhttp

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/robustretry/retry"
)

// A verdict is what a Transport made of a response that it returned with a nil
// error. Check reads it, and so does the request that follows a redirect.
type verdict struct {
	gaveUp    *retry.Error // without its Err; nil if the Transport did not give up
	permanent bool         // sending the caller's request afresh is not safe
	delivered bool         // some attempt may have been applied
	key       string       // the idempotency key, if it was the Transport's own
}

// err returns status with the marks that the verdict calls for.
func (v verdict) err(status *StatusError) error {
	var err error = status
	if v.gaveUp != nil {
		gaveUp := *v.gaveUp
		gaveUp.Err = status
		err = &gaveUp
	}
	if v.permanent {
		return retry.Permanent(err)
	}
	return err
}

// A response has no field for a verdict. RoundTrippers around ours copy the
// response, replace its Request and wrap its Body, and a header would reach the
// clients of a proxy. So the verdict is written into the spare capacity of the
// response's string slices. Copying a slice keeps that part, nothing that ranges
// over the slice sees it, and no server can put anything there.
const verdictMark = "retryhttp\nverdict"

// reasons are those for which a Transport gives up and still returns a response.
var reasons = []error{retry.ErrAttempts, retry.ErrRetryAfter, retry.ErrElapsed, retry.ErrDeadline, retry.ErrBudget, retry.ErrCallerRetrying, retry.ErrServerStop}

// attach writes v into resp three times, so that it outlasts a wrapper that keeps any
// one of the struct, the header map and the Request. req is the request that was sent.
func (v verdict) attach(resp *http.Response, req *http.Request) {
	note := []string{verdictMark, strconv.FormatBool(v.permanent), strconv.FormatBool(v.delivered), v.key, "", "", "-1"}
	if e := v.gaveUp; e != nil {
		note[4], note[5], note[6] = e.Name, strconv.Itoa(e.Attempts), strconv.Itoa(slices.Index(reasons, e.Reason))
	}
	hide := func(values []string) []string { return slices.Concat(values, note)[:len(values)] }
	resp.TransferEncoding = hide(resp.TransferEncoding)
	resp.Header = resp.Header.Clone() // a Base may use one map for many responses
	for name, values := range resp.Header {
		resp.Header[name] = hide(values)
	}
	req = cmp.Or(resp.Request, req)
	n := &requestNote{verdict: v, status: resp.StatusCode}
	n.req = req.WithContext(context.WithValue(req.Context(), requestNoteKey{}, n))
	resp.Request = n.req
}

func verdictOn(resp *http.Response) verdict {
	if v, ok := hiddenIn(resp.TransferEncoding); ok {
		return v
	}
	for _, values := range resp.Header {
		if v, ok := hiddenIn(values); ok {
			return v
		}
	}
	if resp.Request != nil {
		if n, ok := resp.Request.Context().Value(requestNoteKey{}).(*requestNote); ok && n.req == resp.Request && n.status == resp.StatusCode {
			return n.verdict
		}
	}
	return verdict{}
}

// A requestNote is a verdict in a request's context. It names its request and status,
// so that a later request that reuses the context does not inherit it.
type requestNote struct {
	verdict
	req    *http.Request
	status int
}

type requestNoteKey struct{}

func hiddenIn(values []string) (v verdict, ok bool) {
	note := values[len(values):cap(values)]
	if len(note) < 7 || note[0] != verdictMark {
		return v, false
	}
	v = verdict{permanent: note[1] == "true", delivered: note[2] == "true", key: note[3]}
	attempts, _ := strconv.Atoi(note[5])
	if reason, _ := strconv.Atoi(note[6]); reason >= 0 {
		v.gaveUp = &retry.Error{Name: note[4], Attempts: attempts, Reason: reasons[reason]}
	}
	return v, true
}
