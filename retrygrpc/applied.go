package retrygrpc

import (
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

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

// A recorder collects the evidence of a unary attempt, in one allocation.
type recorder struct {
	header, trailer metadata.MD
	peer            peer.Peer
	opts            [4]grpc.CallOption // generated clients pass one
}

// options returns opts and the options that fill r. Unless thorough is set they
// record only the trailer, which spares grpc-go a copy of the headers.
func (r *recorder) options(opts []grpc.CallOption, thorough bool) []grpc.CallOption {
	opts = append(append(r.opts[:0], opts...), grpc.Trailer(&r.trailer))
	if thorough {
		opts = append(opts, grpc.Header(&r.header), grpc.Peer(&r.peer))
	}
	return opts
}

func (r *recorder) evidence() evidence {
	return evidence{left: r.peer.Addr != nil, header: r.header, trailer: r.trailer}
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
	"unexpected EOF",
	// The reply is too large or unreadable, or the channel was closed.
	"grpc: ",
}

func startsWithAny(s string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// An appliedError is the failure of a call that may have been applied, and is not safe to repeat.
type appliedError struct{ error }

func (e appliedError) Unwrap() error { return e.error }

// markApplied makes err permanent, and keeps its status.
func markApplied(err error) error { return withStatus(appliedError{retry.Permanent(err)}) }

var isMarkedApplied = retry.As[appliedError]()
