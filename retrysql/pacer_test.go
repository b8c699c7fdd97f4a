package retrysql_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysql"
)

type idleTx struct{}

func (idleTx) Commit(context.Context) error   { return nil }
func (idleTx) Rollback(context.Context) error { return nil }

func TestEachTransactionBeginsInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retrysql.Recommended()
		p.Pacer, p.Logger = retry.NewPacer(), slog.New(slog.DiscardHandler)
		p.Diagnose = func(error) retry.Diagnosis { return retry.Diagnosis{Kind: retry.KindThrottled} }
		start, begun := time.Now(), []int64(nil)
		begin := func(context.Context) (idleTx, error) {
			begun = append(begun, time.Since(start).Milliseconds())
			return idleTx{}, nil
		}
		for range 2 {
			_, err := retrysql.InTxFunc(t.Context(), begin, p, func(context.Context, idleTx) (int, error) {
				if len(begun) == 1 {
					return 0, errors.New("request units are used up")
				}
				return 1, nil
			})
			if err != nil {
				t.Error(err)
			}
		}
		if want := []int64{0, 250, 500}; !slices.Equal(begun, want) {
			t.Errorf("transactions began at %v ms, want %v", begun, want)
		}
	})
}
