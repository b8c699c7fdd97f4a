package retrygrpc

import (
	"context"
	"reflect"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// An injector is what retry.Call.Fault returns.
type injector = func(context.Context, func(context.Context)) (left bool, err error)

// unaryFault makes an attempt with a fault of package retrytest. The request may be sent after
// the call has ended, so it shares none of the values that the caller reads or may change.
func unaryFault(ctx context.Context, inject injector, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts []grpc.CallOption) failure {
	sent, lost := req, reply
	if m, ok := req.(proto.Message); ok {
		sent = proto.Clone(m)
	}
	if m, ok := reply.(proto.Message); ok { // a dynamic message needs its descriptor
		lost = m.ProtoReflect().New().Interface()
	} else if t := reflect.TypeOf(reply); t != nil && t.Kind() == reflect.Pointer {
		lost = reflect.New(t.Elem()).Interface()
	}
	quiet := slices.DeleteFunc(slices.Clone(opts), tellsCaller)
	left, err := inject(ctx, func(ctx context.Context) { _ = invoke(ctx, method, sent, lost, cc, quiet...) })
	if statusIn(err) == nil {
		err = withCode(err, codes.Unavailable)
	}
	return failure{err: err, seen: evidence{left: left}, req: req}
}

// tellsCaller reports whether opt would let the caller see something of a reply.
func tellsCaller(opt grpc.CallOption) bool {
	switch opt.(type) {
	case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption, grpc.OnFinishCallOption:
		return true
	}
	return false
}
