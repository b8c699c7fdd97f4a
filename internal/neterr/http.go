package neterr

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/robustretry/retry/internal/errtree"
)

// A wording is a failed connection that Go reports only in words. For each, a test in
// retryhttp or in integration has the real library produce it.
type wording struct {
	words string
	rest  func(rest string) bool // if not nil, judges the text after the words
}

var wordings = []wording{
	{"http: server closed idle connection", nil},
	{"net/http: cannot rewind body after connection loss", nil},

	// net/http pools a connection just before it hands over a response that has no body, and
	// the pool may close it in between.
	{"http: CloseIdleConnections called", nil},
	{"http: putIdleConn: too many idle connections", nil},
	{"http: idle connection timeout", nil},

	// An HTTP/1 response that is cut inside a line reads as a malformed one.
	{"malformed HTTP response", quoted(startsVersion)},
	{"malformed HTTP status code", quoted(startsStatus)},
	{"malformed MIME header: missing colon:", quoted(startsHeaderName)},
	{"malformed MIME header line:", quoted(lacksLineFeed)},
	{"http: unexpected EOF reading trailer", nil},
	{"http: suspiciously long trailer after chunked body", nil},

	// golang.org/x/net/http2 has the same words as net/http.
	{"http2: server sent GOAWAY", mayComeBack},
	{"http2: Transport received GOAWAY", mayComeBack},
	{"http2: Transport received Server's graceful shutdown GOAWAY", nil},
	{"http2: Transport: cannot retry err", nil},
	{"http2: client connection lost", nil},
	{"http2: client connection force closed", nil},
	{"http2: client conn not usable", nil},
	{"http2: client conn could not be established", nil},
	{"http2: no cached connection was available", nil},
	{"http2: client conn is closed", nil}, // it takes a race inside net/http, so a test reads the source

	// A record was damaged on its way, or a callback of the peer's failed, such as one that
	// fetches its certificate. Every other alert would come again.
	{"tls: bad record MAC", nil},
	{"tls: internal error", func(rest string) bool { return rest == "" }}, // with more words it is Go's own

	// minio-go puts these words in the place of io.EOF, in its api.go.
	{"Connection closed by foreign host", nil},

	// A SOCKS proxy could not reach the server.
	{"unknown error ", func(reply string) bool {
		return slices.Contains([]string{"connection refused", "host unreachable", "network unreachable", "TTL expired"}, reply)
	}},
}

// LostInWords reports whether text is one of the wordings, and if so whether the server
// refused a stream, with which it sheds load. The words must stand at the start: further
// on they may be part of a response's body that some client quotes.
func LostInWords(text string) (lost, refused bool) {
	for i := range wordings {
		w := &wordings[i]
		if len(text) < len(w.words) || text[0] != w.words[0] {
			continue
		}
		if rest, found := strings.CutPrefix(text, w.words); found && (w.rest == nil || w.rest(rest)) {
			return true, strings.Contains(rest, "REFUSED_STREAM")
		}
	}
	return false, false
}

// Words returns the text of an error that has nothing else to be known by: one
// that wraps nothing, and whose type is from Go's own packages. It returns "" for
// any other, whose text may be what some server said.
func Words(err error) string {
	if isWordsPackage(packageOf(reflect.TypeOf(err))) && errtree.IsLeaf(err) {
		return err.Error()
	}
	return ""
}

func isWordsPackage(path string) bool {
	switch path {
	case "errors", "fmt", "net/http", "net/http/internal/http2", "net/textproto", "crypto/tls", "golang.org/x/net/http2":
		return true
	}
	return false
}

// quoted applies match to a text that is one quoted line.
func quoted(match func(line string) bool) func(string) bool {
	return func(rest string) bool {
		line, err := strconv.Unquote(strings.TrimSpace(rest))
		return err == nil && match(line)
	}
}

func startsVersion(line string) bool {
	const version = "HTTP/1.1"
	return line != "" && line == version[:min(len(line), len(version))] || line == "HTTP/1.0"
}

func startsStatus(code string) bool {
	digits := strings.TrimSuffix(code, "\r")
	return len(digits) <= 3 && strings.Trim(digits, "0123456789") == ""
}

func startsHeaderName(line string) bool { return !strings.ContainsAny(line, " \t") }

func lacksLineFeed(line string) bool { return strings.HasSuffix(line, "\r") }

// mayComeBack is false for a GOAWAY that refuses HTTP/2 or the TLS in use.
func mayComeBack(rest string) bool {
	return !strings.Contains(rest, "HTTP_1_1_REQUIRED") && !strings.Contains(rest, "INADEQUATE_SECURITY")
}

// The HTTP/2 error codes of RFC 9113, section 7, that a new stream may not meet.
const (
	resetNoError  = 0 // a proxy ended the stream before its response was whole
	resetInternal = 2
	resetRefused  = 7
	resetCancel   = 8
)

var transientResets = []uint32{resetNoError, resetInternal, resetRefused, resetCancel}

// resetCode returns the code of an HTTP/2 stream error.
func resetCode(err error) (code uint32, ok bool) {
	v := reflect.ValueOf(err)
	if v.Kind() == reflect.Struct && v.Type().Name() == "StreamError" { // x/net's, which has no As method
		field := v.FieldByName("Code")
		if field.Kind() == reflect.Uint32 && strings.HasSuffix(v.Type().PkgPath(), "http2") {
			return uint32(field.Uint()), true
		}
	}
	if e, ok := err.(interface{ As(any) bool }); ok {
		var reset streamError
		ok = e.As(&reset)
		return reset.Code, ok
	}
	return 0, false
}

// streamError has the fields of net/http's unexported HTTP/2 stream error,
// whose As method fills any struct of that shape.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (streamError) Error() string { return "HTTP/2 stream error" }

// These words are in our errors so that they outlast an http.Client's Timeout.
const (
	MayBeApplied = "not safe to repeat, because it may have been applied"
	GaveUpAfter  = ": gave up after "
)

// Flattened reads the error that an http.Client returns when its Timeout passes. The
// client keeps only the text of the transport's error, so any mark has to be read from that.
func Flattened(err error) (mayBeApplied, exhausted bool) {
	if reflect.TypeOf(err).String() != "*http.timeoutError" {
		return false, false
	}
	_, count, _ := strings.Cut(err.Error(), GaveUpAfter)
	return SaysApplied(err.Error()), count != "" && !strings.HasPrefix(count, "1 ")
}

// SaysApplied reports whether text is that of a failure that retryhttp found unsafe to repeat.
func SaysApplied(text string) bool { return strings.Contains(text, MayBeApplied) }
