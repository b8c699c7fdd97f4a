package retrygrpc

import (
	"reflect"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
)

// This file keeps what one attempt wrote to the caller's values from the next.

// canEmpty reports whether reply is a protocol buffer, of either generation.
func canEmpty(reply any) bool {
	switch reply.(type) {
	case protoadapt.MessageV1, proto.Message:
		return true
	}
	return false
}

// spoils reports whether the attempt may have left something in reply that cannot be
// taken out. A message comes only after headers.
func (e evidence) spoils(reply any) bool {
	return e.header != nil && !canEmpty(reply) && !isBlank(reply)
}

// isBlank reports whether v is nil, a zero value or a pointer to one.
func isBlank(v any) bool {
	value := reflect.Indirect(reflect.ValueOf(v))
	return !value.IsValid() || value.IsZero()
}

// emptyReply readies reply for a retry. Some codecs, such as vtprotobuf's, add to
// what a message holds already.
func emptyReply(reply any) {
	if isBlank(reply) {
		return
	}
	switch m := reply.(type) {
	case proto.Message:
		proto.Reset(m)
	case protoadapt.MessageV1:
		m.Reset()
	}
}

// emptyOptions readies the values that call options fill for a retry. grpc-go leaves
// them alone if an attempt finds no connection, so they would tell of an earlier one.
func emptyOptions(opts []grpc.CallOption) {
	for _, opt := range opts {
		switch o := opt.(type) {
		case grpc.HeaderCallOption:
			*o.HeaderAddr = nil
		case grpc.TrailerCallOption:
			*o.TrailerAddr = nil
		case grpc.PeerCallOption:
			*o.PeerAddr = peer.Peer{}
		}
	}
}
