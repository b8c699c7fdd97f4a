package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
)

const pushback = "grpc-retry-pushback-ms"

func withRetryInfo(d time.Duration) error {
	return must(status.Convert(errUnavailable).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(d)})).Err()
}

func TestRetriesAreCountedForTheServer(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		s := serve(t, failWith(errUnavailable), failWith(errUnavailable), func(ctx context.Context, send func()) error {
			equal(t, "the caller's metadata", metadata.ValueFromIncomingContext(ctx, "a"), []string{"b"})
			return answer(ctx, send)
		})
		equal(t, "reply", must(call(metadata.AppendToOutgoingContext(t.Context(), "a", "b"), s.client(t, quick()))), "hello")
		equal(t, "attempts", s.attempts(), []string{"", "1", "2"})
	})
}

func TestTheStatusIsExactlyTheServers(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		for _, c := range []struct {
			name     string
			err      error
			trailer  []string
			attempts int
			reason   error
		}{
			{"attempts run out", withRetryInfo(time.Millisecond), nil, 4, retry.ErrAttempts},
			{"a hint is too long", withRetryInfo(time.Hour), nil, 1, retry.ErrRetryAfter},
			{"a hint passes the deadline", withRetryInfo(time.Minute), nil, 1, retry.ErrDeadline},
			{"another code", status.Error(codes.NotFound, "no"), []string{pushback, "1"}, 1, nil},
			{"the server's own deadline", status.Error(codes.DeadlineExceeded, "no"), nil, 1, nil},
			{"negative pushback", errUnavailable, []string{pushback, "-1"}, 1, retry.ErrServerStop},
			{"unreadable pushback", errUnavailable, []string{pushback, "1s"}, 1, nil},
			{"repeated pushback", errUnavailable, []string{pushback, "1", pushback, "1"}, 1, nil},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			p := quick()
			p.AttemptTimeout = 30 * time.Second
			s := serve(t, failWith(c.err, c.trailer...))
			_, err := call(ctx, s.client(t, p))
			cancel()
			equal(t, c.name, status.Convert(err).Proto(), status.Convert(c.err).Proto())
			equal(t, c.name+": attempts", len(s.attempts()), c.attempts)
			gaveUp, ok := errors.AsType[*retry.Error](err)
			if ok != (c.reason != nil) || ok && (gaveUp.Reason != c.reason || !strings.HasPrefix(gaveUp.Name, "/grpc.testing.TestService/")) {
				t.Errorf("%s: got %v, want the reason %v", c.name, err, c.reason)
			}
		}
	})
}

func TestHintsSetTheWait(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		s := serve(t, failWith(errUnavailable, pushback, "7"), failWith(withRetryInfo(9*time.Millisecond), pushback, "3"), failWith(errUnavailable, pushback, "0"), answer)
		var waits []int64
		p := quick()
		p.Observer = func(_ context.Context, e retry.Event) { waits = append(waits, e.Delay.Milliseconds()) }
		must(call(t.Context(), s.client(t, p)))
		equal(t, "waits", waits, []int64{7, 9, 4, 0})
	})
}

func TestTheCallersContextSetsTheCode(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		for _, when := range []string{"before", "first attempt", "wait", "second attempt"} {
			ctx, cancel := context.WithCancel(t.Context())
			cancelling := func(ctx context.Context, _ func()) error { cancel(); return stall(ctx, nil) }
			p, steps := quick(), []step{failWith(errUnavailable), cancelling}
			switch when {
			case "before":
				cancel()
			case "first attempt":
				steps = steps[1:]
			case "wait":
				p.Observer = func(context.Context, retry.Event) { cancel() }
			}
			_, err := call(ctx, serve(t, steps...).client(t, p))
			equal(t, when, status.Code(err), codes.Canceled)
			if when == "wait" || when == "second attempt" {
				matches(t, err, context.Canceled, errUnavailable)
			}
		}

		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		p := quick()
		p.AttemptTimeout = time.Hour
		_, err := call(ctx, serve(t, stall).client(t, p))
		equal(t, "taken for the attempt's timeout", retrygrpc.IsRetryable(err), false)
		equal(t, "past the deadline", status.Code(err), codes.DeadlineExceeded)
	})
}

func TestAnAttemptsTimeoutIsRetried(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		p := quick()
		p.AttemptTimeout, p.MaxAttempts = 50*time.Millisecond, 2
		_, err := call(t.Context(), serve(t, stall).client(t, p, everyMethod))
		matches(t, err, retry.ErrAttempts, context.DeadlineExceeded)
		equal(t, "code", status.Code(err), codes.DeadlineExceeded)

		p.MaxAttempts = 50
		equal(t, "reply", must(call(t.Context(), serve(t, stall, answer).client(t, p, everyMethod))), "hello")
	})
}

func TestAServerThatIsStoppedAndRestarted(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		s := serve(t, answer)
		p := quick()
		p.MaxAttempts = 14
		p.Observer = func(_ context.Context, e retry.Event) {
			if e.Kind == retry.EventRetry && e.Attempt == 3 {
				s.start()
			}
		}
		client := s.client(t, p, everyMethod)
		must(call(t.Context(), client))
		s.stop()
		equal(t, "reply", must(call(t.Context(), client)), "hello")
		equal(t, "attempts that arrived", len(s.attempts()), 2)
	})
}

func TestMethodsLeavesOthersAlone(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		for service, attempts := range map[string]int{"/grpc.testing.TestService/": 4, "/other/": 1} {
			s := serve(t, failWith(errUnavailable))
			_, err := call(t.Context(), s.client(t, quick(), retrygrpc.Methods(func(m string) bool { return strings.HasPrefix(m, service) })))
			matches(t, err, errUnavailable)
			equal(t, service, len(s.attempts()), attempts)
		}
	})
}

func TestRetriesDoNotMultiply(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		for _, classifier := range []retry.Classifier{retrygrpc.IsRetryable, retrygrpc.Codes(codes.Unavailable)} {
			s, outer := serve(t, failWith(errUnavailable)), quick()
			outer.RetryIf = classifier
			_, _ = retry.Wrap1(call, outer)(t.Context(), s.client(t, quick()))
			equal(t, "attempts", len(s.attempts()), 4)
		}
	})
}

func TestClassifiers(t *testing.T) {
	aborted := retrygrpc.Codes(codes.Aborted, codes.Unknown, codes.OK)
	equal(t, "a wrapped status", aborted(fmt.Errorf("x: %w", status.Error(codes.Aborted, ""))), true)
	for _, err := range []error{nil, errors.New("plain"), (*retry.Error)(nil), status.Error(codes.Internal, "")} {
		equal(t, fmt.Sprint(err), aborted(err) || retrygrpc.IsRetryable(err) || retrygrpc.RetryAfter(err) != 0, false)
	}
	equal(t, "a wrapped hint", retrygrpc.RetryAfter(fmt.Errorf("x: %w", withRetryInfo(time.Second))), time.Second)
	equal(t, "a negative hint", retrygrpc.RetryAfter(withRetryInfo(-time.Second)), 0)
}

func TestABadPolicyPanics(t *testing.T) {
	defer func() {
		equal(t, "the panic names the field", strings.Contains(fmt.Sprint(recover()), "MaxDelay"), true)
	}()
	retrygrpc.UnaryClientInterceptor(retry.Policy{MaxDelay: -1})
}

func FuzzPushback(f *testing.F) {
	for _, value := range []string{"0", "1500", "-1", "", "1.5", "60001", "2147483648", "9223372036855"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		p := quick()
		p.Observer = func(_ context.Context, e retry.Event) {
			var ms int64
			_, err := fmt.Sscanf(strings.TrimSpace(value), "%d", &ms)
			if cancel(); e.Kind == retry.EventRetry && (err != nil || ms < 0 || ms > 60_000 || e.Delay.Milliseconds() != max(ms, 1)) {
				t.Errorf("%q gave a wait of %v", value, e.Delay)
			}
		}
		err := retrygrpc.UnaryClientInterceptor(p)(ctx, "/m", nil, nil, nil, func(_ context.Context, _ string, _, _ any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
			*opts[0].(grpc.TrailerCallOption).TrailerAddr = metadata.Pairs(pushback, value)
			return errUnavailable
		})
		matches(t, err, errUnavailable)
	})
}

func TestAFirstTryAllocatesOnce(t *testing.T) {
	ctx, opts := t.Context(), []grpc.CallOption{grpc.StaticMethod()} // as generated clients pass
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	for name, methods := range map[string]func(string) bool{
		"by default": nil,
		"accepted":   func(string) bool { return true },
		"rejected":   func(string) bool { return false },
	} {
		intercept := retrygrpc.UnaryClientInterceptor(retry.Recommended(), retrygrpc.Methods(methods))
		equal(t, name, testing.AllocsPerRun(100, func() { _ = intercept(ctx, "/m", nil, nil, nil, invoke, opts...) }), 1)
	}
}
