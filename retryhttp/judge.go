package retryhttp

import (
	"net/http"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/response"
)

// A judgement is what a Transport and its policy make of a response, whatever the request.
type judgement struct {
	wanted     bool // it is one to retry, if a retry is safe
	failed     bool // the policy is to see it as a failure
	notApplied bool // by the user's word, it proves that nothing was applied
}

// judge asks RetryStatus, or else the policy's Diagnose, or else the status and the headers.
// inProgress says that resp is a 409 about an earlier attempt.
func (t *Transport) judge(p *retry.Policy, resp *http.Response, inProgress bool) (j judgement) {
	j.wanted = t.RetryStatus != nil && t.RetryStatus(resp)
	if !j.wanted && resp.StatusCode < http.StatusBadRequest {
		return j
	}
	var d retry.Diagnosis
	if p.Diagnose != nil {
		d = p.Diagnose(errorOf(resp))
	}
	switch {
	case t.RetryStatus != nil:
	case d.Kind == retry.KindAnswer:
	case d.Kind == retry.KindTransient, d.Kind == retry.KindOverloaded, d.Kind == retry.KindThrottled:
		j.wanted = true
	default:
		j.wanted = inProgress || response.Retryable(resp.StatusCode, resp.Header)
	}
	// The policy has to see a server's "stop", to pass it on, whatever RetryStatus says.
	j.failed = j.wanted || stoppedByServer(resp)
	j.notApplied = d.NotApplied || t.NotApplied != nil && t.NotApplied(resp)
	return j
}

// stoppedByServer reports whether resp has a status to retry, but asks for no retry.
func stoppedByServer(resp *http.Response) bool {
	return RetryableStatus(resp.StatusCode) && response.SaysStop(resp.Header)
}

// errorOf returns resp as a policy sees it. Base may be a Transport too, and have given up on it.
func errorOf(resp *http.Response) error { return verdictOn(resp).err(statusOf(resp)) }

// taught returns what the user's own function says of err, without our reading.
func taught(p *retry.Policy, err error) (d retry.Diagnosis) {
	if p.Diagnose == nil {
		return d
	}
	return p.Diagnose(err)
}

// errorClassifier returns the RetryIf for an attempt that got no response, or whose body failed.
func errorClassifier(p *retry.Policy) retry.Classifier {
	if p.RetryIf == nil {
		return retry.IsRetryable
	}
	return p.RetryIf
}

// responseClassifier returns the RetryIf for a response that judge found to be a failure.
// Its status has been picked already, so only a veto can stop the retry.
func responseClassifier(resp *http.Response) retry.Classifier {
	if response.SaysStop(resp.Header) { // which is no veto beside a status such as 409
		return func(error) bool { return false }
	}
	return func(err error) bool { return retry.Diagnose(err).Veto == "" }
}
