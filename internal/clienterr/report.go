package clienterr

import (
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/response"
)

// A Report is what the errors in one tree say about themselves.
type Report struct {
	Status int             // the first HTTP status of 400 or more, or 0
	Header response.Header // of that response, if the error has it
	GRPC   GRPCStatus      // the first; its Code is 0 if there is none

	Again     bool // one says "try again" in some other way
	Throttled bool // one says that the client is sending too much
	Veto      bool // one says "do not"
	Retried   bool // one says that its client has retried already

	wait time.Duration // the longest hint that is in a field
}

// Read returns the report on err's tree.
func Read(err error) (r Report) {
	if errtree.Plain(err) != nil {
		return r
	}
	errtree.Any(err, func(err error) bool {
		if s := shapeOf(err); s.speaks {
			r.readFields(s, err)
			r.readMethods(err)
		}
		return false
	})
	return r
}

func (r *Report) readFields(s *shape, err error) {
	if r.GRPC.Code == 0 {
		r.GRPC = s.grpc(err)
	}
	for _, p := range s.status {
		r.setStatus(int(p.integer(err)))
	}
	for _, p := range s.header {
		if r.Header == nil {
			r.Header = p.header(err)
		}
	}
	// The SDKs that Stainless generates, OpenAI's among them, count in the request.
	count := s.sentHeader.header(err)["X-Stainless-Retry-Count"]
	r.Retried = r.Retried || s.attempts.integer(err) > 1 || len(count) > 0 && count[0] != "0"

	seconds := min(s.waitSeconds.integer(err), math.MaxInt32)
	r.wait = max(r.wait, time.Duration(s.wait.integer(err)), time.Duration(seconds)*time.Second)
	if v := s.reset.in(err); v.IsValid() && s.remaining.integer(err) == 0 {
		reset, _ := reflect.TypeAssert[time.Time](v)
		r.wait = max(r.wait, time.Until(reset))
	}
}

// The methods that a Report reads.
type (
	awsVerdict   interface{ RetryableError() bool }
	verdict      interface{ Retryable() bool }
	isVerdict    interface{ IsRetryable() bool }
	azureVeto    interface{ NonRetriable() }
	counter      interface{ Attempts() int }
	awsStatus    interface{ HTTPStatusCode() int }
	statusCode   interface{ StatusCode() int }
	googleStatus interface{ HTTPCode() int }
	httpStatus   interface{ HTTPStatus() int }
	awsCode      interface{ ErrorCode() string }
)

var methods = []reflect.Type{
	reflect.TypeFor[awsVerdict](), reflect.TypeFor[verdict](), reflect.TypeFor[isVerdict](), reflect.TypeFor[azureVeto](),
	reflect.TypeFor[counter](), reflect.TypeFor[awsStatus](), reflect.TypeFor[statusCode](), reflect.TypeFor[googleStatus](),
	reflect.TypeFor[httpStatus](), reflect.TypeFor[awsCode](),
}

// readMethods runs under the walk's guard against panics.
func (r *Report) readMethods(err error) {
	switch e := err.(type) {
	case awsVerdict:
		r.setVerdict(e.RetryableError())
	case verdict:
		r.setVerdict(e.Retryable())
	case isVerdict:
		r.setVerdict(e.IsRetryable())
	case azureVeto:
		r.Veto = true
	}
	if e, ok := err.(counter); ok && e.Attempts() > 1 {
		r.Retried = true
	}
	switch e := err.(type) {
	case awsStatus:
		r.setStatus(e.HTTPStatusCode())
	case statusCode:
		r.setStatus(e.StatusCode())
	case googleStatus:
		r.setStatus(e.HTTPCode())
	case httpStatus:
		r.setStatus(e.HTTPStatus())
	}
	if e, ok := err.(awsCode); ok {
		code := e.ErrorCode()
		r.Throttled = r.Throttled || slices.Contains(throttleCodes, code)
		r.Again = r.Again || code == "RequestTimeout" || code == "RequestTimeoutException"
	}
}

// throttleCodes are how AWS's services say 429, mostly with status 400
// (aws-sdk-go-v2, aws/retry).
var throttleCodes = []string{
	"Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestThrottledException",
	"EC2ThrottledException", "TooManyRequestsException", "ProvisionedThroughputExceededException", "SlowDown",
	"RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceededException",
	"TransactionInProgressException", "PriorRequestNotComplete",
}

func (r *Report) setVerdict(retryable bool) {
	r.Again, r.Veto = r.Again || retryable, r.Veto || !retryable
}

// setStatus passes over a status below 400. An error that has one failed for
// another reason, such as a body that was cut.
func (r *Report) setStatus(code int) {
	if r.Status == 0 && 400 <= code && code <= 599 {
		r.Status = code
	}
}

// SaysStop reports whether the server has asked for no retry.
func (r *Report) SaysStop() bool { return response.SaysStop(r.Header) }

// SaysAgain reports whether the server's answer is of a kind to retry. It leaves
// Veto, Retried and SaysStop to the caller.
func (r *Report) SaysAgain() bool {
	return r.Again || r.Throttled || r.GRPC.Retryable() || r.Status == 403 && r.wait > 0 ||
		response.RetryableStatus(r.Status) || response.Retryable(r.Status, r.Header)
}

// Hint returns the wait that the server asked for, or zero.
func (r *Report) Hint() time.Duration {
	return max(response.Hint(r.Header), r.wait, r.GRPC.retryInfo())
}

// Overloaded reports whether the status is one with which a server sheds load.
func (r *Report) Overloaded() bool {
	return r.Throttled || slices.Contains([]int{429, 503, 504, 529}, r.Status) ||
		slices.Contains([]Code{Unavailable, ResourceExhausted, DeadlineExceeded}, r.GRPC.Code)
}
