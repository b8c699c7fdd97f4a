package clienterr

import (
	"math"
	"reflect"
	"time"

	"github.com/robustretry/retry/internal/response"
)

// A Report is what one error says about itself, without what it wraps.
type Report struct {
	Status        int        // an HTTP status of 400 or more, or 0
	StatusMayPass bool       // with its headers, it says to try again
	GRPC          GRPCStatus // its Code is 0 if there is none
	Carried       bool       // that code is Connect's or Twirp's, which also give one to the failures of net/http
	Word          Word       // the server's name for the error
	Reply         Reply      // in another protocol
	Hint          time.Duration

	Again     bool // it says "try again" in some other way
	Throttled bool // it says that the client is sending too much, whatever its status
	Veto      bool // it says "do not"
	Retried   bool // it says that its client has retried already
	Stop      bool // its server has asked for no retry

	Header response.Header // of the response, if the error has it
}

// Read returns the report on err, whose type has the shape s. It passes on a panic in
// one of err's methods.
func (s *Shape) Read(err error) (r Report) {
	r.readFields(s, err)
	if s.methods {
		r.readMethods(err)
	}
	r.readRPC(&s.rpc, err)
	r.Word = s.words.read(err)
	r.Again = r.Again || r.Word == TooSlow && r.Status == 400
	if s.reply != nil {
		r.Reply = s.reply(s.replyCode.integer(err))
	}
	if s.secondaryLimit {
		r.secondaryLimit()
	}
	limited := r.Status == 403 && r.Hint > 0
	r.StatusMayPass = limited || response.RetryableStatus(r.Status)
	if len(r.Header) > 0 {
		r.StatusMayPass = r.StatusMayPass || response.Retryable(r.Status, r.Header)
		r.Hint, r.Stop = max(r.Hint, response.Hint(r.Header)), r.Stop || response.SaysStop(r.Header)
	}
	r.Hint = max(r.Hint, r.GRPC.retryInfo())
	return r
}

func (r *Report) readFields(s *Shape, err error) {
	r.GRPC = s.grpc(err)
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
	r.Retried = s.retriesSpent || s.attempts.integer(err) > 1 || len(count) > 0 && count[0] != "0"

	seconds := min(s.waitSeconds.integer(err), math.MaxInt32)
	r.Hint = max(r.Hint, time.Duration(s.wait.integer(err)), time.Duration(seconds)*time.Second)
	if v := s.reset.in(err); v.IsValid() && s.remaining.integer(err) == 0 {
		reset, _ := reflect.TypeAssert[time.Time](v)
		r.Hint = max(r.Hint, time.Until(reset))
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
		word := wordFor(e.ErrorCode())
		r.Throttled, r.Again = word == SlowDown, r.Again || word == TooSlow
	}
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
