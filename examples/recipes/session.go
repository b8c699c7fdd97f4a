package recipes

import (
	"context"
	"sync"
	"time"

	"github.com/robustretry/retry"
)

type session struct {
	mu      sync.Mutex
	token   string
	refresh func(context.Context) (string, error)
}

func (s *session) tokenOtherThan(ctx context.Context, rejected string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token == rejected { // or else another caller has refreshed it already
		token, err := s.refresh(ctx)
		if err != nil {
			return "", err
		}
		s.token = token
	}
	return s.token, nil
}

func (s *session) do(ctx context.Context, call func(ctx context.Context, token string) error) error {
	policy := retry.Policy{Name: "auth", RetryIf: retry.Is(errUnauthorized), MaxAttempts: 2, BaseDelay: time.Millisecond}
	tried := ""
	return retry.DoVoid(ctx, policy, func(ctx context.Context) error {
		token, err := s.tokenOtherThan(ctx, tried)
		if err != nil {
			return err
		}
		tried = token
		return call(ctx, token)
	})
}
