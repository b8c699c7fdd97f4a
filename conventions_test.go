package retry_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/textproto"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

// The real clients are in the module integration. The errors here are a user's own,
// which come near to a convention or meet it.

type ownError struct{}

func (ownError) Error() string { return "a user's own" }

type (
	codeAlone[T any] struct {
		ownError
		Code    T
		Message string
	}
	typeAlone[T any] struct {
		ownError
		Type T
	}
	statusAlone[T any] struct {
		ownError
		Status T
	}
	codeAndStatus[C, S any] struct {
		ownError
		Code   C
		Status S
	}
	codeAndBody[B any] struct {
		ownError
		Code int
		Body B
	}
	namedStatus struct {
		ownError
		StatusCode int
		Code       string
	}
	codeAndReason struct { // as AMQP's, and not a CloseError
		ownError
		Code   int
		Reason string
	}
	reasonItem  struct{ Reason string }
	withReasons struct {
		ownError
		Errors []*reasonItem
	}
	withDetails struct {
		ownError
		Details []any
	}
	waitAlone struct {
		ownError
		RetryAfter int
	}
	codeMethod[T any] struct {
		ownError
		code T
	}
	panickingCode struct{ ownError }
	saysTemporary struct {
		error
		yes bool
	}
	failureList []error
)

func (e codeMethod[T]) Code() T         { return e.code }
func (panickingCode) Code() string      { panic("no code") }
func (e saysTemporary) Temporary() bool { return e.yes }
func (e saysTemporary) Unwrap() error   { return e.error }
func (failureList) Error() string       { return "a list" }

func TestAnErrorThatOnlyResemblesAConventionStaysUnknown(t *testing.T) {
	for name, err := range map[string]error{
		"an integer Code":                  codeAlone[int]{Code: 503},
		"gRPC's number in a Code":          codeAlone[uint32]{Code: 14},
		"WebSocket's number in a Code":     codeAndReason{Code: 1013},
		"AMQP's 504":                       codeAndReason{Code: 504},
		"a status as text":                 codeAlone[string]{Code: "503"},
		"an everyday word in Code":         codeAlone[string]{Code: "unavailable"},
		"RequestTimeout with no status":    codeAlone[string]{Code: "RequestTimeout"},
		"a known word in Message":          codeAlone[string]{Message: "SlowDown"},
		"a known word inside a longer one": codeAlone[string]{Code: "not_rate_limit_exceeded"},
		"a nil Code":                       codeAlone[*string]{},
		"an everyday word in Type":         typeAlone[string]{Type: "server_error"},
		"an integer Type":                  typeAlone[int]{Type: 503},
		"an integer Status":                statusAlone[int]{Status: 503},
		"a word in Status":                 statusAlone[string]{Status: "UNAVAILABLE"},
		"a Code that is no status":         codeAndStatus[int, string]{Code: 14, Status: "failed"},
		"a Status that is an enumeration":  codeAndStatus[int, int]{Code: 503, Status: 2},
		"a Status that is a flag":          codeAndStatus[int, bool]{Code: 503},
		"a Code that is text":              codeAndStatus[string, int]{Code: "E1", Status: 503},
		"a Body that is no text":           codeAndBody[struct{}]{Code: 503},
		"other reasons":                    withReasons{Errors: []*reasonItem{nil, {"timeout"}}},
		"other details":                    withDetails{Details: []any{nil, 7, map[string]any{"retryDelay": "7s"}}},
		"a RetryAfter with no unit":        waitAlone{RetryAfter: 7},
		"a method Code with gRPC's number": codeMethod[uint32]{code: 14},
		"a method Code with Twirp's name":  codeMethod[string]{code: "unavailable"},
		"a method Code that panics":        panickingCode{},
		"Temporary is false":               saysTemporary{ownError{}, false},
		"Temporary, but cancelled":         saysTemporary{context.Canceled, true},
		"the standard library's Temporary": os.NewSyscallError("open", syscall.EMFILE),
		"an empty list":                    failureList{},
		"a list with no failure":           failureList{nil},
		"a list with an unknown failure":   failureList{syscall.ECONNRESET, ownError{}},
	} {
		if got := retry.Diagnose(err); got != (retry.Diagnosis{}) || retry.IsTransient(err) {
			t.Errorf("%s: got %+v, and IsTransient is %v", name, got, retry.IsTransient(err))
		}
	}
}

func TestConventionsAndWhichOneWins(t *testing.T) {
	notFound := namedStatus{StatusCode: 404}
	for name, c := range map[string]struct {
		err  error
		want retry.Kind
	}{
		"Code beside Status":           {codeAndStatus[int, string]{Code: 503}, retry.KindOverloaded},
		"Code beside Body":             {&codeAndBody[[]byte]{Code: 429}, retry.KindThrottled},
		"an integer Status wins":       {codeAndStatus[int, int]{Code: 503, Status: 404}, retry.KindAnswer},
		"a word alone":                 {typeAlone[string]{Type: "overloaded_error"}, retry.KindOverloaded},
		"a word among reasons":         {withReasons{Errors: []*reasonItem{nil, {"rateLimitExceeded"}}}, retry.KindThrottled},
		"a word under 400":             {namedStatus{StatusCode: 400, Code: "Throttling"}, retry.KindThrottled},
		"a word under 404":             {namedStatus{StatusCode: 404, Code: "Throttling"}, retry.KindAnswer},
		"a word under 401":             {namedStatus{StatusCode: 401, Code: "overloaded_error"}, retry.KindAnswer},
		"RequestTimeout under 404":     {namedStatus{StatusCode: 404, Code: "RequestTimeout"}, retry.KindAnswer},
		"Temporary":                    {saysTemporary{ownError{}, true}, retry.KindTransient},
		"Temporary around an answer":   {saysTemporary{notFound, true}, retry.KindAnswer},
		"Temporary around SMTP's 550":  {saysTemporary{&textproto.Error{Code: 550}, true}, retry.KindAnswer},
		"Temporary, a bad certificate": {saysTemporary{x509.UnknownAuthorityError{}, true}, retry.KindUnknown},
		"not Temporary, but a reset":   {saysTemporary{syscall.ECONNRESET, false}, retry.KindTransient},
		"a list of passing failures":   {fmt.Errorf("write: %w", failureList{syscall.ECONNRESET, io.ErrUnexpectedEOF}), retry.KindTransient},
		"and one with a success":       {fmt.Errorf("write: %w", failureList{nil, io.ErrUnexpectedEOF}), retry.KindTransient},
		"a list with an answer":        {failureList{io.ErrUnexpectedEOF, notFound}, retry.KindAnswer},
	} {
		if got := retry.Diagnose(c.err).Kind; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAListKeepsWhatItsItemsSay(t *testing.T) {
	unsent := x509.UnknownAuthorityError{}
	if !retry.Diagnose(failureList{unsent}).NotApplied || retry.Diagnose(failureList{unsent, nil}).NotApplied {
		t.Error("NotApplied must hold only if no item succeeded")
	}
	marked := failureList{retry.Permanent(errors.New("no")), &codeAndBody[string]{Code: 503}}
	if got := retry.Diagnose(marked).Veto; got != "permanent" {
		t.Errorf("a permanent item: the veto is %q", got)
	}
	cycle := failureList{io.ErrUnexpectedEOF, nil}
	cycle[1] = cycle
	if got := retry.Diagnose(cycle).Veto; got != "too_large" {
		t.Errorf("a list that holds itself: the veto is %q", got)
	}
}

func TestAListWithASuccessIsNotRetried(t *testing.T) {
	p := instant()
	p.RetryIf = retry.IsRetryable
	for _, partly := range []error{
		failureList{nil, errReset}, failureList{statusError{503}, nil}, fmt.Errorf("write: %w", failureList{nil, errReset}),
		retry.Retryable(failureList{nil, errFlaky}), failureList{errReset, failureList{nil, errReset}}, errors.Join(errReset, failureList{nil, errReset}),
	} {
		equal(t, "the veto", retry.Diagnose(partly).Veto, "may_be_applied")
		equal(t, "transient", retry.IsTransient(partly), false)
		first, standby := play(partly), play(nil)
		_, _ = retry.Do(t.Context(), p, retry.Failover(p, first.call, standby.call))
		equal(t, "calls, and those of the standby", []int{first.calls, standby.calls}, []int{1, 0})
	}
}

func TestOnlyTheFirstDetailsAreRead(t *testing.T) {
	hint := func(delay string) any { return map[string]any{"@type": "x/google.rpc.RetryInfo", "retryDelay": delay} }
	details := make([]any, 1000)
	details[0], details[1], details[2], details[999] = hint("NaNs"), hint("2s"), hint("3"), hint("9s")
	if got := retry.Diagnose(withDetails{Details: details}).RetryAfter; got != 2*time.Second {
		t.Errorf("got %v, want 2s", got)
	}
}
