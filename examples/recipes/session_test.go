package recipes

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersShareOneRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var valid atomic.Int64 // each refresh revokes the last token
		s := &session{token: "expired", refresh: func(context.Context) (string, error) {
			return strconv.FormatInt(valid.Add(1), 10), nil
		}}
		var wg sync.WaitGroup
		for range 32 {
			wg.Go(func() {
				err := s.do(t.Context(), func(_ context.Context, token string) error {
					time.Sleep(time.Second)
					if token != strconv.FormatInt(valid.Load(), 10) {
						return errUnauthorized
					}
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if valid.Load() != 1 {
			t.Errorf("%d refreshes, want 1", valid.Load())
		}
	})
}

func TestARefreshThatDoesNotHelpEndsTheCall(t *testing.T) {
	errDown := errors.New("no tokens today")
	for refreshErr, want := range map[error]error{nil: errUnauthorized, errDown: errDown} {
		refreshes := 0
		s := &session{token: "expired", refresh: func(context.Context) (string, error) { refreshes++; return "revoked", refreshErr }}
		err := s.do(t.Context(), func(context.Context, string) error { return errUnauthorized })
		if !errors.Is(err, want) || refreshes != 1 {
			t.Errorf("got %v after %d refreshes, want %v after 1", err, refreshes, want)
		}
	}
}
