// Package rpc_test tries the clients that carry gRPC's codes without being gRPC.
package rpc_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

func connectCall(options ...connect.ClientOption) func(context.Context, string) error {
	return func(ctx context.Context, url string) error {
		client := connect.NewClient[emptypb.Empty, emptypb.Empty](http.DefaultClient, url+"/shop.Shop/Get", options...)
		return stage.ErrOf(client.CallUnary(ctx, connect.NewRequest(new(emptypb.Empty))))
	}
}

// connectFails is Connect's own handler, which fails with the given code.
func connectFails(code connect.Code, message string, detail proto.Message, meta ...string) http.HandlerFunc {
	return connect.NewUnaryHandlerSimple("/shop.Shop/Get", func(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
		err := connect.NewError(code, errors.New(message))
		if detail != nil {
			err.AddDetail(kit.Must(connect.NewErrorDetail(detail)))
		}
		if meta != nil {
			err.Meta().Set(meta[0], meta[1])
		}
		return nil, err
	}).ServeHTTP
}

func TestConnect(t *testing.T) {
	wait := &errdetails.RetryInfo{RetryDelay: durationpb.New(7 * time.Second)}
	junk := &anypb.Any{TypeUrl: "type.googleapis.com/google.rpc.RetryInfo", Value: []byte("\x0a\x7f" + strings.Repeat("\xff", 1000))}
	stop := retry.Diagnosis{Kind: retry.KindOverloaded, Veto: "server_stop"}
	for name, options := range map[string][]connect.ClientOption{"connect": nil, "grpc-web": {connect.WithGRPCWeb()}} {
		t.Run(name, func(t *testing.T) {
			stage.Try(t, connectCall(options...),
				stage.Is("unavailable", connectFails(connect.CodeUnavailable, "", nil), stage.Overloaded),
				stage.Is("a proxy's 502", stage.Reply(502, "<html>"), stage.Overloaded),
				stage.Is("a dropped connection", stage.HangUp, stage.Overloaded),
				stage.Is("RetryInfo", connectFails(connect.CodeResourceExhausted, "", wait), stage.After(7*time.Second)),
				stage.Is("Retry-After", connectFails(connect.CodeResourceExhausted, "", nil, "Retry-After", "7"), stage.After(7*time.Second)),
				stage.Is("RetryInfo with no delay", connectFails(connect.CodeResourceExhausted, "", new(errdetails.RetryInfo)), stage.Throttled),
				stage.Is("no hint", connectFails(connect.CodeResourceExhausted, "", nil), stage.Spent),
				stage.Is("a malformed hint", connectFails(connect.CodeUnavailable, "", junk), stage.Overloaded),
				stage.Is("the server's stop", connectFails(connect.CodeUnavailable, "", nil, "X-Should-Retry", "false"), stop),
				stage.Is("not found", connectFails(connect.CodeNotFound, "", nil), stage.Answer),
				stage.Is("not found, with a hint", connectFails(connect.CodeNotFound, "", wait), retry.Diagnosis{Kind: retry.KindAnswer, RetryAfter: 7 * time.Second}),
				stage.Is("internal", connectFails(connect.CodeInternal, "", nil), stage.Answer),
				stage.Is("an answer that quotes net/http", connectFails(connect.CodeInvalidArgument, "http2: client connection lost", nil), stage.Answer),
				stage.Is("no code, and a driver's words", connectFails(connect.CodeUnknown, "conn closed", nil), stage.Unknown),
				stage.Is("the server's own deadline", connectFails(connect.CodeDeadlineExceeded, "", nil), retry.Diagnosis{Kind: retry.KindOverloaded, Veto: "will_not_pass"}))
		})
	}
}

func TestAConnectMethodCanBeWrapped(t *testing.T) {
	s := stage.Serve(t, connectFails(connect.CodeUnavailable, "", nil))
	client := connect.NewClient[emptypb.Empty, emptypb.Empty](s.Client(), s.URL+"/shop.Shop/Get")
	err := stage.ErrOf(retry.Wrap1(client.CallUnary, stage.Quick())(kit.Context(t), connect.NewRequest(new(emptypb.Empty))))
	kit.Want(t, "requests, up to "+err.Error(), s.Requests.Load(), 4)
}

func TestPushbackFromAGRPCServerThroughConnect(t *testing.T) {
	status := func(code, pushback string) http.HandlerFunc {
		return stage.Reply(200, "", "Content-Type", "application/grpc-web+proto", "Grpc-Status", code, "Grpc-Retry-Pushback-Ms", pushback)
	}
	stage.Try(t, connectCall(connect.WithGRPCWeb()),
		stage.Is("a wait", status("8", "7000"), stage.After(7*time.Second)),
		stage.Is("a stop", status("14", "-1"), retry.Diagnosis{Kind: retry.KindOverloaded, Veto: "server_stop"}))
}

func TestConnectsServerMayBeFirstToSeeOurDeadline(t *testing.T) {
	s := stage.Serve(t, connect.NewUnaryHandlerSimple("/shop.Shop/Get", func(ctx context.Context, _ *emptypb.Empty) (*emptypb.Empty, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}).ServeHTTP)
	p := stage.Quick()
	p.AttemptTimeout, p.MaxAttempts, p.MaxDelay, p.Budget = 10*time.Millisecond, 40, time.Millisecond, nil
	kit.Want(t, "attempts", stage.Attempts(t, p, func(ctx context.Context) error { return connectCall()(ctx, s.URL) }), 40)
}

// Connect says "unavailable", and Twirp "internal", for whatever net/http returns.
func TestTheCauseDecidesWhenNoServerGaveTheCode(t *testing.T) {
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()
	for name, call := range map[string]func(context.Context, string) error{"Connect": connectCall(), "Twirp": twirpCall} {
		stage.Expect(t, name+", a bad certificate", call(kit.Context(t), s.URL), retry.Diagnosis{NotApplied: true})
	}
	stage.Expect(t, "Twirp, a bad scheme", twirpCall(kit.Context(t), "ftp://"+s.Listener.Addr().String()), stage.Unknown)
}

func TestAnErrorThatEmbedsConnectsKeepsTheServersStop(t *testing.T) {
	type connectError = connect.Error
	type shopError struct{ *connectError }
	err := connect.NewError(connect.CodeUnavailable, nil)
	err.Meta().Set("X-Should-Retry", "false")
	kit.Want(t, "veto", retry.Diagnose(shopError{err}).Veto, "server_stop")
}

// Connect's method Meta writes to an error that has no headers.
func TestGoroutinesMayShareAConnectError(t *testing.T) {
	err := connect.NewError(connect.CodeUnavailable, nil)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { stage.Expect(t, "shared", err, stage.Overloaded) })
	}
	wg.Wait()
}
