package generated

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/robustretry/retry/integration/internal/kit"
)

type text = wrapperspb.StringValue

const procedure = "/test.Service/Method"

func newConnect(t *testing.T, handler http.Handler) *RetryingConnect[text, text] {
	s := httptest.NewUnstartedServer(handler)
	s.EnableHTTP2 = true // which a stream in both directions needs
	s.StartTLS()
	t.Cleanup(s.Close)
	p := timed()
	p.RetryIf = func(err error) bool { return connect.CodeOf(err) == connect.CodeUnavailable }
	s.Client().Timeout = p.AttemptTimeout
	return NewRetryingConnect(connect.NewClient[text, text](s.Client(), s.URL+procedure), p)
}

func TestAConnectRequestIsSentAgainWhole(t *testing.T) {
	var requests atomic.Int64
	client := newConnect(t, connect.NewUnaryHandler(procedure, func(_ context.Context, r *connect.Request[text]) (*connect.Response[text], error) {
		if requests.Add(1) == 1 {
			return nil, connect.NewError(connect.CodeUnavailable, nil)
		}
		return connect.NewResponse(wrapperspb.String(r.Header().Get("User") + ": " + r.Msg.GetValue())), nil
	}))
	request := connect.NewRequest(wrapperspb.String("hello"))
	request.Header().Set("User", "ann")
	kit.Want(t, "the echo", kit.Must(client.CallUnary(kit.Context(t), request)).Msg.GetValue(), "ann: hello")
	kit.Want(t, "requests", requests.Load(), 2)
}

func TestAConnectServerStreamOutlivesTheCall(t *testing.T) {
	const messages = 100
	returned := make(chan struct{})
	client := newConnect(t, connect.NewServerStreamHandler(procedure, func(ctx context.Context, r *connect.Request[text], out *connect.ServerStream[text]) error {
		err := out.Send(r.Msg)
		select {
		case <-returned:
		case <-ctx.Done():
		}
		for i := 1; i < messages && err == nil; i++ {
			err = out.Send(r.Msg)
		}
		return err
	}))
	stream := kit.Must(client.CallServerStream(kit.Context(t), connect.NewRequest(wrapperspb.String("item"))))
	defer stream.Close()
	close(returned)
	received := 0
	for stream.Receive() {
		received++
	}
	kit.Want(t, "the error", stream.Err(), nil)
	kit.Want(t, "messages", received, messages)
}

func TestAConnectClientStreamOutlivesTheCall(t *testing.T) {
	client := newConnect(t, connect.NewClientStreamHandler(procedure, func(_ context.Context, in *connect.ClientStream[text]) (*connect.Response[text], error) {
		var all string
		for in.Receive() {
			all += in.Msg().GetValue()
		}
		return connect.NewResponse(wrapperspb.String(all)), in.Err()
	}))
	stream := kit.Must(client.CallClientStreamSimple(kit.Context(t)))
	kit.Want(t, "sending", stream.Send(wrapperspb.String("item")), nil)
	reply, err := stream.CloseAndReceive()
	kit.Want(t, "the error", err, nil)
	kit.Want(t, "the reply", reply.GetValue(), "item")
}

func TestAConnectBidiStreamOutlivesTheCall(t *testing.T) {
	client := newConnect(t, connect.NewBidiStreamHandler(procedure, func(_ context.Context, stream *connect.BidiStream[text, text]) error {
		message, err := stream.Receive()
		if err != nil {
			return err
		}
		return stream.Send(message)
	}))
	stream := kit.Must(client.CallBidiStreamSimple(kit.Context(t)))
	kit.Want(t, "sending", stream.Send(wrapperspb.String("item")), nil)
	echo, err := stream.Receive()
	kit.Want(t, "the error", err, nil)
	kit.Want(t, "the echo", echo.GetValue(), "item")
	_, _ = stream.CloseRequest(), stream.CloseResponse()
}
