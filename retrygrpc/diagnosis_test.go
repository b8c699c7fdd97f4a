package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrygrpc"
)

var errExhausted = status.Error(codes.ResourceExhausted, "slow down")

func rateLimit(wait time.Duration) error {
	return must(status.Convert(errExhausted).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})).Err()
}

type refusing struct{ error }

func (e refusing) Unwrap() error { return e.error }
func (refusing) Retryable() bool { return false }

func randomTree(r *rand.Rand, depth int) error {
	if depth == 0 {
		leaves := []error{
			errUnavailable, errUnavailable, errExhausted, rateLimit(time.Second),
			status.Error(codes.NotFound, ""), status.Error(codes.DeadlineExceeded, ""), status.Error(codes.Unknown, ""),
		}
		return leaves[r.IntN(len(leaves))]
	}
	inner := randomTree(r, r.IntN(depth))
	switch r.IntN(9) {
	case 0:
		return retry.Permanent(inner)
	case 1:
		return retry.Retryable(inner)
	case 2:
		return refusing{inner}
	case 3:
		return &retry.Error{Attempts: 4, Reason: retry.ErrAttempts, Err: inner}
	case 4, 5:
		return errors.Join(inner, randomTree(r, depth-1))
	}
	return fmt.Errorf("wrapped: %w", inner)
}

func TestTheClassifiersFollowTheDiagnosis(t *testing.T) {
	anyCode := retrygrpc.Codes(codes.Unavailable, codes.ResourceExhausted, codes.NotFound, codes.DeadlineExceeded, codes.Unknown)
	r := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		err := randomTree(r, r.IntN(5))
		d := retry.Diagnose(err)
		if got := retrygrpc.IsRetryable(err); got != (d.Kind >= retry.KindTransient && d.Veto == "") {
			t.Fatalf("IsRetryable(%q) = %v, but the diagnosis is %+v", err, got, d)
		}
		if got := anyCode(err); got != (d.Veto == "" || d.Veto == "will_not_pass") {
			t.Fatalf("Codes(...)(%q) = %v, but the diagnosis is %+v", err, got, d)
		}
	}
}

func TestResourceExhaustedIsARateLimitOnlyWithAHint(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		for name, c := range map[string]struct {
			first step
			want  string
		}{
			"RetryInfo":          {failWith(rateLimit(7 * time.Millisecond)), "retry throttled 7ms"},
			"an empty RetryInfo": {failWith(rateLimit(0)), "retry throttled 1ms"},
			"pushback":           {failWith(errExhausted, pushback, "9"), "retry throttled 9ms"},
			"a pushback of 0":    {failWith(errExhausted, pushback, "0"), "retry throttled 1ms"},
			"a stop":             {failWith(errExhausted, pushback, "-1"), "failure throttled 0spermanent"},
			"no hint":            {failWith(errExhausted), "failure throttled 0swill_not_pass"},
		} {
			var events []string
			p := quick()
			p.Observer = func(_ context.Context, e retry.Event) {
				events = append(events, fmt.Sprintf("%v %v %v%s", e.Kind, retry.Diagnose(e.Err).Kind, e.Delay, e.Reason))
			}
			_, _ = call(t.Context(), serve(t, c.first, answer).client(t, p))
			equal(t, name, events[0], c.want)
		}
	})
}

func TestThePolicysDiagnoseIsObeyed(t *testing.T) {
	teaching := func(code codes.Code, d retry.Diagnosis) retry.Policy {
		p := quick()
		p.Diagnose = func(err error) retry.Diagnosis {
			if status.Code(err) == code {
				return d
			}
			return retry.Diagnosis{}
		}
		return p
	}
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		attempts := func(s *service, opts ...grpc.DialOption) int {
			_ = invoke(channel(t, s.addr, opts...), t.Context(), charge, &pb.Empty{}, &pb.Empty{})
			return len(s.attempts())
		}
		transient := retry.Diagnosis{Kind: retry.KindTransient}
		equal(t, "a kind", attempts(serve(t, failWith(status.Error(codes.Aborted, ""))), intercepted(teaching(codes.Aborted, transient))...), 4)
		equal(t, "a veto", attempts(serve(t, failWith(errUnavailable)), intercepted(teaching(codes.Unavailable, retry.Diagnosis{Veto: "ours"}))...), 1)
		equal(t, "a lost connection", attempts(losing(t), intercepted(teaching(codes.Unavailable, transient))...), 1)
		equal(t, "NotApplied", attempts(losing(t), intercepted(teaching(codes.Unavailable, retry.Diagnosis{NotApplied: true}))...), 2)
	})

	attempts := 0
	_ = retrygrpc.UnaryClientInterceptor(teaching(codes.Unknown, retry.Diagnosis{Kind: retry.KindTransient}))(t.Context(), charge, nil, nil, nil,
		func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
			attempts++
			return errors.New("no token yet")
		})
	equal(t, "an error with no status", attempts, 4)
}

func TestTheObserverHearsWhyACallWasRefused(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		var events []string
		p := quick()
		p.Observer = func(_ context.Context, e retry.Event) { events = append(events, e.Kind.String()+" "+e.Reason) }
		err := invoke(channel(t, losing(t).addr, intercepted(p)...), t.Context(), charge, &pb.Empty{}, &pb.Empty{})
		equal(t, "events", strings.Join(events, ", "), "failure may_be_applied")
		equal(t, "veto", retry.Diagnose(err).Veto, "may_be_applied")
	})
}

func TestAnOuterPolicyRetriesTheTimeoutOfAnInterceptorWithOneAttempt(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		synctest.Test(t, func(t *testing.T) {
			s, inner, outer := &service{steps: []step{stall, answer}}, quick(), quick()
			inner.MaxAttempts, inner.AttemptTimeout, outer.RetryIf = 1, time.Second, retry.IsRetryable
			conn := s.inMemory(t, intercepted(inner)...)
			matches(t, retry.DoVoid(t.Context(), outer, func(ctx context.Context) error { return invoke(conn, ctx, list, &pb.Empty{}, &pb.Empty{}) }), nil)
			equal(t, "attempts", len(s.attempts()), 2)
		})
	})
}

func TestADecoratedMethodWaitsOutARateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{steps: []step{failWith(rateLimit(20 * time.Second)), answer}}
		call, start := retry.WrapFunc(pb.NewTestServiceClient(s.inMemory(t)).UnaryCall, recommended()), time.Now()
		must(call(t.Context(), &pb.SimpleRequest{}))
		equal(t, "waited for the hint", time.Since(start) >= 20*time.Second, true)
	})
}

func TestAPersistentPolicyOutlastsAServersStop(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		stop := failWith(errUnavailable, pushback, "-1")
		p := quick()
		p.Persistent = true
		equal(t, "in the interceptor", must(call(t.Context(), serve(t, stop, answer).client(t, p))), "hello")
		p.RetryIf = retrygrpc.IsRetryable
		equal(t, "around it", must(retry.Wrap1(call, p)(t.Context(), serve(t, stop, answer).client(t, quick()))), "hello")

		s := losing(t)
		_, err := retry.Wrap1(call, p)(t.Context(), s.client(t, p))
		equal(t, "what may have been applied", retry.IsPermanent(err) && len(s.attempts()) == 1, true)
	})
}
