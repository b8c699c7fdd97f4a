package clienterr

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/robustretry/retry/internal/errtree"
)

// A Code is a gRPC status code.
type Code uint32

// The codes that have a meaning here.
const (
	Canceled          Code = 1
	DeadlineExceeded  Code = 4
	ResourceExhausted Code = 8
	Internal          Code = 13
	Unavailable       Code = 14
)

var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED",
	"RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE",
	"DATA_LOSS", "UNAUTHENTICATED",
}

// String returns the name that gRPC's specification and OpenTelemetry use.
func (c Code) String() string {
	if int64(c) < int64(len(codeNames)) {
		return codeNames[c]
	}
	return strconv.FormatUint(uint64(c), 10)
}

// A GRPCStatus is the result of an error's method GRPCStatus.
type GRPCStatus struct {
	Code   Code
	status reflect.Value
}

// FindGRPC returns the first gRPC status in err's tree.
func FindGRPC(err error) (s GRPCStatus, ok bool) {
	errtree.Any(err, func(err error) bool {
		s, ok = grpcStatus(err)
		return ok
	})
	return s, ok
}

func grpcStatus(err error) (s GRPCStatus, ok bool) {
	shape := shapeOf(err)
	if !shape.grpcStatus.IsValid() {
		return s, false
	}
	defer ignorePanic()
	status := call(shape.grpcStatus, reflect.ValueOf(err))
	code := Code(call(shape.grpcCode, status).Uint())
	return GRPCStatus{code, status}, code != 0
}

// grpcMethods returns t's method GRPCStatus, and the method Code of its result.
//
// The names must be constants. MethodByName with any other argument, and Method,
// make the linker keep every exported method in the program.
func grpcMethods(t reflect.Type) (status, code reflect.Value) {
	s, ok := t.MethodByName("GRPCStatus")
	if !ok || !isGetter(s) {
		return status, code
	}
	c, ok := s.Type.Out(0).MethodByName("Code")
	if !ok || !isGetter(c) || c.Type.Out(0).Kind() != reflect.Uint32 {
		return status, code
	}
	return s.Func, c.Func
}

// cutStreams are grpc-go's messages for a stream that something on the way ended
// before its status came (internal/transport/http2_client.go). retrygrpc has the
// same list, because it may be built with another version of this module.
var cutStreams = []string{
	"stream terminated by RST_STREAM with error code: NO_ERROR",
	"stream terminated by RST_STREAM with error code: INTERNAL_ERROR",
	"stream terminated by RST_STREAM with error code: CANCEL",
	"server closed the stream without sending trailers",
}

// Retryable reports whether s is Unavailable, or a stream that was cut.
func (s GRPCStatus) Retryable() (yes bool) {
	defer ignorePanic()
	if s.Code != Internal && s.Code != Canceled {
		return s.Code == Unavailable
	}
	status, ok := reflect.TypeAssert[interface{ Message() string }](s.status)
	return ok && slices.Contains(cutStreams, status.Message())
}
