package retrygrpc_test

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
)

const charge = "/billing.Billing/Charge"

// losing serves a first call by applying it and losing the connection, and answers the rest.
func losing(t *testing.T, before ...step) *service {
	s := serve(t, before...)
	s.steps = append(s.steps, func(ctx context.Context, _ func()) error { s.drop(); return stall(ctx, nil) }, answer)
	return s
}

func sendHeaders(then step) step {
	return func(ctx context.Context, send func()) error {
		_ = grpc.SendHeader(ctx, metadata.MD{})
		return then(ctx, send)
	}
}

func TestACallThatLosesItsConnectionIsAppliedOnce(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		p, refusals := logged()
		s := losing(t)
		var plain error
		err := invoke(channel(t, s.addr, intercepted(p)...), t.Context(), charge, &pb.Empty{}, &pb.Empty{}, grpc.OnFinish(func(err error) { plain = err }))
		equal(t, "charges", len(s.attempts()), 1)
		equal(t, "permanent", retry.IsPermanent(err), true)
		equal(t, "status", status.Convert(err).Proto(), status.Convert(plain).Proto())
		equal(t, "warnings", len(refusals()), 1)
		for _, part := range []string{`level=WARN msg="not retrying" name=` + charge + " reason=", "retrygrpc.Methods", ` error="rpc error`, "error_type=UNAVAILABLE"} {
			equal(t, "the warning has "+part, strings.Contains(strings.Join(refusals(), ""), part), true)
		}

		s = serve(t, sendHeaders(stall), answer)
		err = invoke(channel(t, s.addr, append(intercepted(p), onFirst[*stats.InHeader](s.drop))...), t.Context(), charge, &pb.Empty{}, &pb.Empty{})
		equal(t, "charges, when it is lost after the headers", len(s.attempts()), 1)
		equal(t, "permanent", retry.IsPermanent(err), true)

		s = losing(t)
		matches(t, invoke(channel(t, s.addr, intercepted(p, everyMethod)...), t.Context(), charge, &pb.Empty{}, &pb.Empty{}), nil)
		equal(t, "attempts, when Methods accepts it", len(s.attempts()), 2)
	})
}

// After headers, a lost connection is known only by its words, so this fails if grpc-go changes them.
func TestHowAStreamEndsDecidesWhetherItMayHaveBeenApplied(t *testing.T) {
	type cut = func(*http2.Framer, uint32)
	reset := func(code http2.ErrCode) cut {
		return func(f *http2.Framer, id uint32) { _ = f.WriteRSTStream(id, code) }
	}
	headed := func(then cut) cut {
		return func(f *http2.Framer, id uint32) { writeHeaders(f, id, "200", "application/grpc"); then(f, id) }
	}
	end := func(data ...byte) cut {
		return func(f *http2.Framer, id uint32) { _ = f.WriteData(id, true, data) }
	}
	page := func(code string) cut {
		return func(f *http2.Framer, id uint32) { writeHeaders(f, id, code, "text/html"); end()(f, id) }
	}
	goAway := func(last uint32) cut {
		return func(f *http2.Framer, _ uint32) { _ = f.WriteGoAway(last, http2.ErrCodeNo, nil) }
	}
	breakConnection := func(f *http2.Framer, _ uint32) { _ = f.WriteRawFrame(http2.FrameData, 0, 0, nil) }

	bothInvokers(t, func(t *testing.T, invoke invoker) {
		for name, c := range map[string]struct {
			cut     cut
			applied bool
		}{
			"a reset":                        {reset(http2.ErrCodeInternal), true},
			"a reset after headers":          {headed(reset(http2.ErrCodeNo)), true},
			"a cancel after headers":         {headed(reset(http2.ErrCodeCancel)), true},
			"no trailers":                    {headed(end()), true},
			"half a reply":                   {headed(end(0, 0, 0, 0, 9, 1)), true},
			"a reply that cannot be decoded": {headed(end(0, 0, 0, 0, 1, 0xff)), true},
			"a broken connection":            {headed(breakConnection), true},
			"a GOAWAY and then a break":      {headed(func(f *http2.Framer, id uint32) { goAway(id)(f, id); breakConnection(f, id) }), true},
			"a proxy's 502":                  {page("502"), true},
			"a proxy's 503":                  {page("503"), true},
			"a proxy's 504":                  {page("504"), true},
			"a proxy's 429":                  {page("429"), true},
			"a refused stream":               {reset(http2.ErrCodeRefusedStream), false},
			"a GOAWAY that leaves it out":    {goAway(0), false},
		} {
			s, streams := cutting(t, c.cut)
			p := quick()
			p.RetryIf = func(error) bool { return true }
			err := invoke(channel(t, s.addr, intercepted(p)...), t.Context(), charge, &pb.Empty{}, &pb.Empty{})
			if retry.IsPermanent(err) != c.applied || c.applied && streams.Load() != 1 || !c.applied && !retry.IsExhausted(err) {
				t.Errorf("%s: %d requests and the error %v, want may have been applied = %v", name, streams.Load(), err, c.applied)
			}
		}
	})
}

// A deaf connection drops what it is given to write, once it has been told to.
type deaf struct {
	net.Conn
	now *atomic.Bool
}

func (c deaf) Write(p []byte) (int, error) {
	if c.now.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestACallThatKeepaliveEndsIsAppliedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, now := &service{steps: []step{sendHeaders(stall)}}, new(atomic.Bool)
		l := s.serveInMemory(t)
		conn := channel(t, "passthrough:///memory", append(intercepted(quick()),
			onFirst[*stats.InHeader](func() { now.Store(true) }),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute}),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				conn, err := l.DialContext(ctx)
				return deaf{conn, now}, err
			}))...)
		err := conn.Invoke(t.Context(), charge, &pb.Empty{}, &pb.Empty{})
		equal(t, err.Error(), retry.IsPermanent(err) && strings.Contains(err.Error(), "keepalive"), true)
	})
}

func TestACallThatWasNotAppliedIsRetried(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		attempts := func(s *service) int {
			_ = invoke(channel(t, s.addr, intercepted(quick())...), t.Context(), charge, &pb.Empty{}, &pb.Empty{})
			return len(s.attempts())
		}
		equal(t, "the server's own Unavailable", attempts(serve(t, failWith(errUnavailable))), 4)
		equal(t, "after headers", attempts(serve(t, sendHeaders(failWith(errUnavailable)))), 4)
		equal(t, "in grpc-go's words", attempts(serve(t, failWith(status.Error(codes.Unavailable, "error reading from server: EOF")))), 4)

		p := quick()
		p.AttemptTimeout = 5 * time.Millisecond
		down := channel(t, "passthrough:///down", append(intercepted(p), serverIsDown)...)
		for _, wait := range []bool{false, true} { // with no connection, and timing out in the wait for one
			matches(t, invoke(down, t.Context(), charge, &pb.Empty{}, &pb.Empty{}, grpc.WaitForReady(wait)), retry.ErrAttempts)
		}
	})
}

// grpc-go repeats a call that GOAWAY left out, and then reports the failed dial
// along with the peer of the first stream.
func TestACallThatAStoppingServerLeftOutIsRetried(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		s, _ := cutting(t, func(f *http2.Framer, _ uint32) { _ = f.WriteGoAway(0, http2.ErrCodeNo, nil) })
		var dials atomic.Int64
		conn := channel(t, s.addr, append(intercepted(quick()), dialWhile(func() bool { return dials.Add(1) == 1 }))...)
		matches(t, invoke(conn, t.Context(), charge, &pb.Empty{}, &pb.Empty{}), retry.ErrAttempts)
	})
}

func TestACallThatTimesOutIsAppliedOnce(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		for _, timed := range []string{"the interceptor", "an outer policy"} {
			synctest.Test(t, func(t *testing.T) {
				s := &service{steps: []step{stall, answer}}
				inner, refusals := logged()
				outer := quick()
				map[string]*retry.Policy{"the interceptor": &inner, "an outer policy": &outer}[timed].AttemptTimeout = time.Second
				conn := s.inMemory(t, intercepted(inner)...)
				err := retry.DoVoid(t.Context(), outer, func(ctx context.Context) error { return invoke(conn, ctx, charge, &pb.Empty{}, &pb.Empty{}) })
				equal(t, timed+": charges and warnings", []int{len(s.attempts()), len(refusals())}, []int{1, 1})
				equal(t, timed+": code", status.Code(err), codes.DeadlineExceeded)
			})
		}
	})
}

func TestAnOuterPolicyDoesNotRepeatWhatMayHaveBeenApplied(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		for name, c := range map[string]struct {
			maxAttempts int
			before      []step
			methods     func(string) bool
		}{
			"by default":            {},
			"with retries off":      {maxAttempts: 1},
			"on the last attempt":   {maxAttempts: 2, before: []step{failWith(errUnavailable)}},
			"if Methods rejects it": {methods: func(string) bool { return false }},
		} {
			s, p := losing(t, c.before...), quick()
			p.MaxAttempts = c.maxAttempts
			conn := channel(t, s.addr, intercepted(p, retrygrpc.Methods(c.methods))...)
			var plain error
			err := retry.DoVoid(t.Context(), quick(), func(ctx context.Context) error {
				return invoke(conn, ctx, charge, &pb.Empty{}, &pb.Empty{}, grpc.OnFinish(func(err error) { plain = err }))
			})
			equal(t, name+": attempts", len(s.attempts()), len(c.before)+1)
			equal(t, name+": status", status.Convert(err).Proto(), status.Convert(plain).Proto())
		}

		synctest.Test(t, func(t *testing.T) {
			s := &service{steps: []step{failWith(errUnavailable), stall, answer}}
			conn, outer := s.inMemory(t, intercepted(quick())...), quick()
			outer.AttemptTimeout = time.Second
			err := retry.DoVoid(t.Context(), outer, func(ctx context.Context) error { return invoke(conn, ctx, charge, &pb.Empty{}, &pb.Empty{}) })
			equal(t, "attempts, when the outer timeout ends a retry", len(s.attempts()), 2)
			equal(t, "code", status.Code(err), codes.DeadlineExceeded)
		})
	})
}

func TestAStreamThatFailsOutsideItsRetriesIsAppliedOnce(t *testing.T) {
	t.Run("after its first message", func(t *testing.T) {
		for permanent, opts := range map[bool][]retrygrpc.Option{true: nil, false: {everyMethod}} {
			s := serve(t, func(ctx context.Context, send func()) error { send(); return stall(ctx, nil) })
			p, refusals := logged()
			stream := watch(t.Context(), s.client(t, p, opts...))
			must(stream.Recv())
			s.drop()
			for range 2 {
				_, err := stream.Recv()
				equal(t, "permanent", retry.IsPermanent(err), permanent)
				equal(t, "warned once", len(refusals()) == 1, permanent)
			}
		}
	})
	synctest.Test(t, func(t *testing.T) {
		s := &service{steps: []step{stall}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stream := watch(ctx, pb.NewTestServiceClient(s.inMemory(t, intercepted(quick())...)))
		time.Sleep(time.Minute)
		_, err := stream.Recv()
		equal(t, "before its first Recv", retry.IsPermanent(err) && status.Code(err) == codes.DeadlineExceeded, true)
	})
}

func TestAServerStopsItsCallerFromRepeatingWhatMayHaveBeenApplied(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		bottom := losing(t)
		next := bottom.client(t, quick())
		middle := serveWithSignals(t, func(ctx context.Context, _ func()) error {
			_, err := call(ctx, next)
			return err
		})
		_, err := call(t.Context(), middle.client(t, quick()))
		matches(t, err, retry.ErrServerStop)
		equal(t, "charges", len(bottom.attempts()), 1)
	})
}
