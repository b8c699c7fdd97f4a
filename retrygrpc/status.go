package retrygrpc

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

// Codes matches the errors that hold a status with one of the codes, unless their
// [retry.Diagnosis] has a veto. To name a code overrules the veto will_not_pass, which a
// bare DeadlineExceeded or ResourceExhausted has.
func Codes(cs ...codes.Code) retry.Classifier {
	cs = slices.Clone(cs)
	return func(err error) bool {
		if s := statusIn(err); s == nil || !slices.Contains(cs, s.Code()) {
			return false
		}
		veto := retry.Diagnose(err).Veto
		return veto == "" || veto == "will_not_pass" || veto == "not_retryable" && isHandlersEOF(err)
	}
}

// IsRetryable is [retry.IsRetryable] for the errors that hold a status, and false for any
// other. It accepts Unavailable, a stream that a proxy cut, a ResourceExhausted that says how
// long to wait, and the DeadlineExceeded that a policy's AttemptTimeout caused. It refuses any
// other DeadlineExceeded, a handler's own Internal, a bad certificate, and every error that has a veto.
func IsRetryable(err error) bool { return statusIn(err) != nil && retry.IsRetryable(err) }

// RetryAfter returns the delay in the RetryInfo detail of err's status, or zero.
// The interceptors read it anyway; set it as [retry.Policy.RetryAfter] to decorate
// a generated method instead.
func RetryAfter(err error) (hint time.Duration) {
	for _, detail := range statusIn(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			hint = max(hint, info.GetRetryDelay().AsDuration())
		}
	}
	return hint
}

const pushbackTrailer = "grpc-retry-pushback-ms"

// withHints marks err with what the server said about retrying. Pushback that is
// negative, unreadable or repeated means stop, as it does to grpc-go.
func withHints(err error, trailer metadata.MD) error {
	hint := RetryAfter(err)
	if values := trailer.Get(pushbackTrailer); len(values) > 0 {
		if slices.ContainsFunc(values, isNegative) && IsRetryable(err) {
			return serverStop{retry.Permanent(err)}
		}
		ms, parseErr := strconv.ParseInt(strings.TrimSpace(values[0]), 10, 32)
		if parseErr != nil || ms < 0 || len(values) > 1 {
			return retry.Permanent(err)
		}
		hint = max(hint, time.Duration(ms)*time.Millisecond)
		if statusIn(err).Code() == codes.ResourceExhausted {
			hint = max(hint, 1) // even a pushback of 0 shows that the limit is one on the rate
		}
	}
	if hint > 0 {
		return retry.After(err, hint)
	}
	return err
}

func isNegative(pushback string) bool {
	ms, err := strconv.Atoi(strings.TrimSpace(pushback))
	return err == nil && ms < 0
}

// A serverStop makes the policy give up with ErrServerStop.
type serverStop struct{ error }

func (e serverStop) Unwrap() error      { return e.error }
func (serverStop) Is(target error) bool { return target == retry.ErrServerStop }

type hasStatus interface {
	error
	GRPCStatus() *status.Status
}

// statusIn returns the status in err's tree as it is, or nil. status.FromError
// would replace its message with the text of the whole tree.
func statusIn(err error) (s *status.Status) {
	retry.AsFunc(func(e hasStatus) bool { s = e.GRPCStatus(); return true })(err) // errors.As may panic on a nil pointer
	return s
}

// withStatus brings the status in err's tree to the top, where package status
// takes it as it is.
func withStatus(err error) error {
	if _, onTop := err.(hasStatus); !onTop {
		if s := statusIn(err); s != nil {
			return &statusError{err, s}
		}
	}
	return err
}

type statusError struct {
	error
	status *status.Status
}

func (e *statusError) Unwrap() error              { return e.error }
func (e *statusError) GRPCStatus() *status.Status { return e.status }

// A timeoutError is the DeadlineExceeded that AttemptTimeout caused. A Call would see that by
// itself, but does not mark a status that it returns unretried, and an outer policy may retry it.
type timeoutError struct{ status *status.Status }

func (e *timeoutError) Error() string              { return e.status.String() }
func (e *timeoutError) Unwrap() error              { return context.DeadlineExceeded }
func (e *timeoutError) GRPCStatus() *status.Status { return e.status }
