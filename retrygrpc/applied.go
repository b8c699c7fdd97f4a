package retrygrpc

import (
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

// This file tells whether a failed attempt may have been applied. What it assumes of
// grpc-go is in that module's stream.go and internal/transport/http2_client.go.

// An evidence is what grpc-go shows of an attempt, besides its error.
type evidence struct {
	left    bool        // it got a stream on a connection
	header  metadata.MD // nil unless the server's headers came, apart from its status
	trailer metadata.MD
}

// A recorder says where grpc-go puts the evidence of a unary attempt. That memory is never
// used again, because an interceptor further down may keep the call options after it returns.
type recorder struct {
	trailer *metadata.MD
	rest    *restOfEvidence // nil if only the trailer is recorded
}

type restOfEvidence struct {
	header metadata.MD
	peer   peer.Peer
}

// recordTrailer returns opts with an option that records the trailer, in one allocation. That is all
// that a call needs if it is safe to repeat, and it spares grpc-go a copy of the headers.
func recordTrailer(opts []grpc.CallOption) (recorder, []grpc.CallOption) {
	room := new(struct {
		trailer metadata.MD
		opts    [2]grpc.CallOption // generated clients pass one
	})
	return recorder{trailer: &room.trailer}, append(append(room.opts[:0], opts...), grpc.Trailer(&room.trailer))
}

// recordAll is recordTrailer for all the evidence.
func recordAll(opts []grpc.CallOption) (recorder, []grpc.CallOption) {
	room := new(struct {
		trailer metadata.MD
		restOfEvidence
		opts [4]grpc.CallOption
	})
	opts = append(append(room.opts[:0], opts...), grpc.Trailer(&room.trailer), grpc.Header(&room.header), grpc.Peer(&room.peer))
	return recorder{&room.trailer, &room.restOfEvidence}, opts
}

func (r recorder) evidence() evidence {
	if r.rest == nil {
		return evidence{trailer: *r.trailer}
	}
	return evidence{left: r.rest.peer.Addr != nil, header: r.rest.header, trailer: *r.trailer}
}

// evidenceOf returns the evidence of a stream that has failed with err.
func evidenceOf(stream grpc.ClientStream, err error) evidence {
	seen := evidence{left: true}
	seen.header, _ = stream.Header()
	if _, timedOut := err.(*timeoutError); !timedOut { // or the stream may not have ended yet
		seen.trailer = stream.Trailer()
	}
	return seen
}

// mayBeApplied reports whether the request left, and err is not the server's answer to it.
func (e evidence) mayBeApplied(err error) bool {
	s := statusIn(err)
	switch {
	case !e.left:
		return false
	case s.Code() == codes.DeadlineExceeded:
		return true // the server has our deadline too, and may be the first to report it
	case e.header != nil && endsInsideMessage(s):
		return true // grpc-go says this in place of any status that followed
	case len(e.trailer) > 0:
		return false // trailers come only with the server's status
	case e.header == nil:
		// A status that comes without headers brings its content-type as a trailer. So
		// this one is grpc-go's own, as is the one that it makes of a proxy's HTTP error.
		return !startsWithAny(s.Message(), unprocessed)
	default:
		// After headers the server's trailers may be empty, so only the words are left.
		return s.Code() == codes.Canceled || startsWithAny(s.Message(), interrupted)
	}
}

func endsInsideMessage(s *status.Status) bool {
	return s.Code() == codes.Internal && s.Message() == io.ErrUnexpectedEOF.Error()
}

// A handlersEOF is a handler's own Internal that has grpc-go's words for a stream that ends inside
// a message, as when the handler has read truncated JSON. The diagnosis would take it for a cut.
type handlersEOF struct{ error }

func (e handlersEOF) Unwrap() error { return e.error }
func (handlersEOF) Retryable() bool { return false }

var isHandlersEOF = retry.As[handlersEOF]()

// clarify marks err if it is a handlersEOF. A status that comes without headers, and so before any
// message, brings its content-type as a trailer.
func (e evidence) clarify(err error) error {
	if len(e.trailer["content-type"]) > 0 && endsInsideMessage(statusIn(err)) {
		return withStatus(handlersEOF{err})
	}
	return err
}

// unprocessed are grpc-go's words for a stream that the server has said it did not
// process. Any words that are missing here only cost a retry.
var unprocessed = []string{
	"stream terminated by RST_STREAM with error code: REFUSED_STREAM",
	"the connection is draining",
	"the stream is rejected because server is draining the connection",
	// grpc-go has repeated such a stream by itself, and found no connection for it.
	`connection error: desc = "transport: Error while dialing`,
}

// interrupted are grpc-go's words for a stream that ends between its headers and its status.
var interrupted = []string{
	// The connection is lost.
	"error reading from server",
	"closing transport due to",
	"closing connection since",
	"connection error",
	"keepalive ping failed",
	"received goaway",
	"transport is closing",
	// The stream is cut.
	"stream terminated by RST_STREAM",
	"server closed the stream without sending trailers",
	// The reply is too large or unreadable, or the channel was closed.
	"grpc: ",
}

func startsWithAny(s string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
