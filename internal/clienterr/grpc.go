package clienterr

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Code is a gRPC status code.
type Code uint32

// The codes that have a meaning here.
const (
	Canceled          Code = 1
	Unknown           Code = 2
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
	Code         Code
	HasRetryInfo bool // whatever its delay
	status       reflect.Value
}

func (shape *Shape) grpc(err error) (s GRPCStatus) {
	if !shape.grpcStatus.IsValid() {
		return s
	}
	defer ignorePanic()
	status := call(shape.grpcStatus, reflect.ValueOf(err))
	return GRPCStatus{Code: Code(call(shape.grpcCode, status).Uint()), status: status}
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
// before its status came (internal/transport/http2_client.go).
var cutStreams = []string{
	"stream terminated by RST_STREAM with error code: NO_ERROR",
	"stream terminated by RST_STREAM with error code: INTERNAL_ERROR",
	"stream terminated by RST_STREAM with error code: CANCEL",
	"server closed the stream without sending trailers",
	"unexpected EOF", // inside a message (rpc_util.go)
}

// Cut reports whether s is that of a stream that something on the way has ended.
func (s GRPCStatus) Cut() bool {
	return (s.Code == Internal || s.Code == Canceled) && slices.Contains(cutStreams, s.message())
}

// Misconfigured reports whether s says that a channel has no connection because the two ends
// disagree on TLS, as over a certificate. grpc-go reports that as Unavailable, and leaves only
// the text of the handshake's error. A handshake that was cut or timed out has other words.
func (s GRPCStatus) Misconfigured() bool {
	if s.Code != Unavailable {
		return false
	}
	// Some balancers say whose error it is.
	cause, ok := strings.CutPrefix(strings.TrimPrefix(s.message(), "last connection error: "), `connection error: desc = "`)
	if !ok {
		return false
	}
	cause, ok = strings.CutPrefix(cause, "transport: authentication handshake failed: ")
	if !ok { // under TLS 1.3 a server judges the client's certificate after the client's handshake
		cause, ok = strings.CutPrefix(cause, "error reading server preface: ")
	}
	says := func(words string) bool { return strings.HasPrefix(cause, words) }
	return ok && slices.ContainsFunc(tlsRefusals, says) && !slices.ContainsFunc(passingAlerts, says)
}

var (
	tlsRefusals = []string{
		"tls: failed to verify certificate",
		"x509: ", // from a verifier of the user's own
		"remote error: tls: ",
		"tls: first record does not look like a TLS handshake",
		"credentials: cannot check peer", // it does not offer HTTP/2
	}
	// A server sends the first when one of its callbacks fails, and the second for a damaged record.
	passingAlerts = []string{"remote error: tls: internal error", "remote error: tls: bad record MAC"}
)

func (s GRPCStatus) message() string {
	defer ignorePanic()
	if status, ok := reflect.TypeAssert[interface{ Message() string }](s.status); ok {
		return status.Message()
	}
	return ""
}

// retryInfo returns the delay in the status's RetryInfo detail, and sets HasRetryInfo. It reads
// the detail's bytes, because grpc-go can decode it only if the program imports its type.
func (s *GRPCStatus) retryInfo() (delay time.Duration) {
	if !s.status.IsValid() {
		return 0
	}
	defer ignorePanic()
	details := s.status.MethodByName("Proto").Call(nil)[0].Elem().FieldByName("Details")
	for i := range details.Len() {
		detail := details.Index(i)
		if strings.HasSuffix(detail.Elem().FieldByName("TypeUrl").String(), "/google.rpc.RetryInfo") {
			s.HasRetryInfo = true
			delay = max(delay, decodeRetryInfo(detail.Elem().FieldByName("Value").Bytes()))
		}
	}
	return delay
}

// decodeRetryInfo reads a protocol buffer whose field 1 is a message with the
// integers seconds (1) and nanos (2). Anything else gives zero.
func decodeRetryInfo(b []byte) time.Duration {
	const message1, integer1, integer2 = 1<<3 | 2, 1 << 3, 2 << 3 // tags: a field's number and wire type
	if len(b) < 2 || b[0] != message1 || int(b[1]) > len(b)-2 {
		return 0
	}
	var seconds, nanos int64
	for b = b[2:][:b[1]]; len(b) > 0; {
		value, size := binary.Uvarint(b[1:])
		switch {
		case size > 0 && b[0] == integer1:
			seconds = int64(value)
		case size > 0 && b[0] == integer2:
			nanos = int64(int32(value))
		default:
			return 0
		}
		b = b[1+size:]
	}
	if seconds < 0 {
		return 0
	}
	return time.Duration(min(seconds, math.MaxInt32))*time.Second + time.Duration(nanos)
}
