package retrygrpc_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

func TestOnlyARateLimitStartsThePacing(t *testing.T) {
	exhausted := status.Error(codes.ResourceExhausted, "quota")
	bothKinds(t, func(t *testing.T, call echo) {
		for name, tt := range map[string]struct {
			first step
			paced bool
		}{
			"ResourceExhausted with pushback": {failWith(exhausted, "grpc-retry-pushback-ms", "1"), true},
			"a bare ResourceExhausted":        {failWith(exhausted), false},
			"a server's stop":                 {failWith(exhausted, "grpc-retry-pushback-ms", "-1"), false},
			"Unavailable with pushback":       {failWith(errUnavailable, "grpc-retry-pushback-ms", "1"), false},
		} {
			p := quick()
			p.Pacer = retry.NewPacer()
			began := time.Now()
			reply, _ := call(t.Context(), serve(t, tt.first, answer).client(t, p))
			equal(t, name, p.Pacer.Rate() > 0, tt.paced)
			if tt.paced {
				equal(t, "the reply", reply, "hello")
				equal(t, "the retry waited for its turn", time.Since(began) >= 250*time.Millisecond, true)
			}
		}
	})
}

func TestACallWithNoTurnInTimeIsNotSent(t *testing.T) {
	bothKinds(t, func(t *testing.T, call echo) {
		p := quick()
		p.Pacer, p.MaxRetryAfter = retry.NewPacer(), time.Hour
		s := serve(t, failWith(status.Error(codes.ResourceExhausted, "quota"), "grpc-retry-pushback-ms", "600000"))
		client := s.client(t, p)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, want := range []codes.Code{codes.ResourceExhausted, codes.DeadlineExceeded} {
			_, err := call(ctx, client)
			matches(t, err, retry.ErrDeadline)
			equal(t, "code", status.Code(err), want)
			equal(t, "it names the rate limit", strings.Contains(err.Error(), "rate limit"), true)
		}
		equal(t, "requests", len(s.attempts()), 1)
	})
}
