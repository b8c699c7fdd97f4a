package retrygrpc_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
)

// cutting speaks raw HTTP/2, and ends every stream as a proxy might, once it has the request.
func cutting(t *testing.T, cut func(f *http2.Framer, stream uint32)) (*service, *atomic.Int64) {
	l, streams := must(net.Listen("tcp", "127.0.0.1:0")), new(atomic.Int64)
	t.Cleanup(func() { _ = l.Close() })
	speak := func(conn net.Conn) {
		defer conn.Close()
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		f := http2.NewFramer(conn, conn)
		_ = f.WriteSettings()
		for frame, err := f.ReadFrame(); err == nil; frame, err = f.ReadFrame() {
			if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
				streams.Add(1)
				cut(f, data.StreamID)
			}
		}
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go speak(impatient{conn})
		}
	}()
	return &service{addr: l.Addr().String()}, streams
}

func writeHeaders(f *http2.Framer, stream uint32, code, contentType string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	_ = encoder.WriteField(hpack.HeaderField{Name: ":status", Value: code})
	_ = encoder.WriteField(hpack.HeaderField{Name: "content-type", Value: contentType})
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true})
}

// These are known only by their words, so this fails if grpc-go changes them.
func TestAStreamThatIsCutIsRetried(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		for code, want := range map[http2.ErrCode]int64{
			http2.ErrCodeNo: 4, http2.ErrCodeInternal: 4, http2.ErrCodeCancel: 4,
			http2.ErrCodeProtocol: 1, http2.ErrCodeHTTP11Required: 1,
		} {
			s, streams := cutting(t, func(f *http2.Framer, stream uint32) { _ = f.WriteRSTStream(stream, code) })
			_, _ = call(t.Context(), s.client(t, quick(), everyMethod))
			equal(t, code.String(), streams.Load(), want)
		}

		s, streams := cutting(t, func(f *http2.Framer, stream uint32) {
			writeHeaders(f, stream, "200", "application/grpc")
			_ = f.WriteData(stream, true, nil)
		})
		_, _ = call(t.Context(), s.client(t, quick(), everyMethod))
		equal(t, "without trailers", streams.Load(), 4)

		s = serve(t, failWith(status.Error(codes.Internal, "backend: stream terminated by RST_STREAM with error code: CANCEL")))
		_, _ = call(t.Context(), s.client(t, quick()))
		equal(t, "a handler's own Internal", len(s.attempts()), 1)
	})
}

func TestADecoratedMethodRetriesItsAttemptTimeout(t *testing.T) {
	p := quick()
	p.RetryIf, p.AttemptTimeout, p.MaxAttempts = retrygrpc.IsRetryable, 50*time.Millisecond, 50
	_, err := retry.WrapFunc(serve(t, stall, answer).dial(t).UnaryCall, p)(t.Context(), &pb.SimpleRequest{})
	matches(t, err, nil)

	p.MaxAttempts = 1
	_, err = retry.WrapFunc(serve(t, stall).dial(t).UnaryCall, p)(t.Context(), &pb.SimpleRequest{})
	_, bare := err.(interface{ GRPCStatus() *status.Status })
	equal(t, "with retries off, the very status", bare, true)

	p.AttemptTimeout, p.MaxAttempts = time.Minute, 4
	s := serve(t, failWith(status.Error(codes.DeadlineExceeded, "the server's own")))
	_, _ = retry.WrapFunc(s.dial(t).UnaryCall, p)(t.Context(), &pb.SimpleRequest{})
	equal(t, "attempts at the server's own deadline", len(s.attempts()), 1)
}

func TestAUnaryCallIsRetriedAfterHeaders(t *testing.T) {
	s := serve(t, func(ctx context.Context, _ func()) error {
		_ = grpc.SendHeader(ctx, metadata.Pairs("a", "b"))
		return errUnavailable
	})
	_, _ = s.client(t, quick()).UnaryCall(t.Context(), &pb.SimpleRequest{})
	equal(t, "attempts", len(s.attempts()), 4)
}

func TestTheErrorTypeIsTheCode(t *testing.T) {
	var types []string
	p := quick()
	p.Observer = func(_ context.Context, e retry.Event) { types = append(types, e.ErrorType()) }
	s := serve(t, failWith(errUnavailable, pushback, "1"), failWith(status.Error(codes.NotFound, "no")))
	_, _ = s.client(t, p).UnaryCall(t.Context(), &pb.SimpleRequest{})
	equal(t, "types", types, []string{"UNAVAILABLE", "NOT_FOUND"})
}

func TestAStreamThatEndsInsideAMessageIsCut(t *testing.T) {
	for name, end := range map[string]func(*http2.Framer, uint32){
		"in its header": func(f *http2.Framer, id uint32) { _ = f.WriteData(id, true, []byte{0, 0}) },
		"in its body":   func(f *http2.Framer, id uint32) { _ = f.WriteData(id, true, []byte{0, 0, 0, 0, 9, 1}) },
		"with a proxy's trailers": func(f *http2.Framer, id uint32) {
			_ = f.WriteData(id, false, []byte{0, 0, 0, 0, 9, 1})
			var block bytes.Buffer
			encoder := hpack.NewEncoder(&block)
			_ = encoder.WriteField(hpack.HeaderField{Name: "grpc-status", Value: "14"})
			_ = encoder.WriteField(hpack.HeaderField{Name: "via", Value: "proxy"})
			_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
		},
	} {
		requests := func(call func(addr string) error) int64 {
			s, streams := cutting(t, func(f *http2.Framer, id uint32) { writeHeaders(f, id, "200", "application/grpc"); end(f, id) })
			equal(t, name+": code", status.Code(call(s.addr)), codes.Internal)
			return streams.Load()
		}
		bothInvokers(t, func(t *testing.T, invoke invoker) {
			for method, want := range map[string]int64{list: 4, charge: 1} {
				equal(t, name+method, requests(func(addr string) error {
					return invoke(channel(t, addr, intercepted(quick())...), t.Context(), method, &pb.Empty{}, &pb.Empty{})
				}), want)
			}
		})
		p := quick()
		p.RetryIf = retry.IsRetryable
		equal(t, name+", decorated", requests(func(addr string) error {
			_, err := retry.WrapFunc(pb.NewTestServiceClient(channel(t, addr)).UnaryCall, p)(t.Context(), &pb.SimpleRequest{})
			return err
		}), 4)
	}
}

// A handler that fails to decode some JSON has the same words as grpc-go.
func TestAHandlersOwnUnexpectedEOFIsNoCut(t *testing.T) {
	own := status.Error(codes.Internal, io.ErrUnexpectedEOF.Error())
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		attempts := func(method string, retryIf retry.Classifier, fail step) int {
			s, p := serve(t, fail), quick()
			p.RetryIf = retryIf
			err := invoke(channel(t, s.addr, intercepted(p)...), t.Context(), method, &pb.Empty{}, &pb.Empty{})
			equal(t, "status", status.Convert(err).Proto(), status.Convert(own).Proto())
			return len(s.attempts())
		}
		equal(t, "a read", attempts(list, nil, failWith(own)), 1)
		equal(t, "a write", attempts(charge, nil, failWith(own)), 1)
		equal(t, "a write, after headers", attempts(charge, nil, sendHeaders(failWith(own, "a", "b"))), 1)
		equal(t, "if Codes names it", attempts(charge, retrygrpc.Codes(codes.Internal), failWith(own)), 4)
	})
}
