package retry_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

// feed sends an item each second, for as long as its context lives.
func feed(ctx ctxT) (<-chan int, error) {
	items := make(chan int)
	go func() {
		defer close(items)
		for i := 0; i < 100 && sleep(ctx, second) == nil; i++ {
			items <- i
		}
	}()
	return items, nil
}

func timed() retry.Policy {
	p := recommended()
	p.AttemptTimeout = 5 * second
	return p
}

// decorated returns f under each decorator that gives it a context of its own.
func decorated[T any](f retry.Func[T]) map[string]retry.Func[T] {
	return map[string]retry.Func[T]{
		"Wrap":     retry.Wrap(f, timed()),
		"WrapFunc": retry.WrapFunc(f, timed()),
		"Do":       func(ctx ctxT) (T, error) { return retry.Do(ctx, timed(), f) },
		"Hedge":    retry.Hedge(f, retry.Hedging[T]{After: second}),
		"WrapBatch": func(ctx ctxT) (T, error) {
			got, err := retry.WrapBatch(func(ctx ctxT, _ []int) ([]retry.Result[T], error) {
				v, err := f(ctx)
				return []retry.Result[T]{{v, err}}, nil
			}, timed())(ctx, []int{1})
			return got[0].Value, err
		},
	}
}

func TestAChannelOutlivesItsAttempt(t *testing.T) {
	for name, f := range decorated(feed) {
		bubble(t, name, func(t *testing.T) {
			count := 0
			for range must(f(t.Context())) {
				count++
			}
			equal(t, "items", count, 100)
		})
	}
}

// keeps checks whether the context of the attempt that returned v is alive a minute later,
// and that it ends with the caller's.
func keeps[T any](t *testing.T, v T, want bool) {
	t.Helper()
	var own ctxT
	for name, f := range decorated(func(ctx ctxT) (T, error) { own = ctx; return v, nil }) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			must(f(ctx))
			time.Sleep(minute)
			if _, hasDeadline := own.Deadline(); (own.Err() == nil) != want || want && hasDeadline {
				t.Errorf("%T through %s: the context has the error %v and a deadline: %v", v, name, own.Err(), hasDeadline)
			}
			cancel()
			<-own.Done()
		})
	}
}

func TestWhichResultsKeepTheirContext(t *testing.T) {
	type page struct {
		Items []map[string]any
		When  time.Time
		Body  io.Reader
		Err   error
	}
	keeps(t, &http.Response{Body: http.NoBody}, true)
	keeps(t, new(sql.Rows), true)
	keeps(t, new(sql.Row), true)
	keeps(t, new(sql.Tx), true)
	keeps(t, new(json.Decoder), true)
	keeps(t, new(exec.Cmd), true)
	keeps(t, iter.Seq[int](func(func(int) bool) {}), true)
	keeps[any](t, lines(), true)
	keeps(t, page{Body: lines()}, true)
	keeps(t, &struct{ state *struct{ events chan int } }{}, true)
	keeps(t, &struct{ state *struct{ body io.ReadCloser } }{}, true)

	keeps(t, struct {
		s *struct{ next func() (int, bool) }
	}{}, true)

	keeps(t, []candle{{}}, false)
	keeps(t, "text", false)
	keeps[any](t, "text", false)
	keeps(t, page{Items: []map[string]any{{"a": 1}}, Err: errOther}, false)
	keeps(t, sql.NullString{}, false)
}

func TestTheTimeoutStillEndsAnAttemptWhoseResultWouldBeKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := retry.Do(t.Context(), timed(), func(ctx ctxT) (chan int, error) {
			derived, cancel := context.WithCancel(ctx)
			defer cancel()
			return nil, sleep(derived, time.Hour)
		})
		equal(t, "attempts", gaveUp(t, err).Attempts, 4)
		equal(t, "what a derived context says", gaveUp(t, err).Err, context.DeadlineExceeded)
	})
}

func TestAResultWhoseContextHasTimedOutIsNoSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := retry.Do(t.Context(), timed(), func(ctx ctxT) (<-chan int, error) {
			time.Sleep(minute)
			return feed(ctx)
		})
		matches(t, err, context.DeadlineExceeded)
		equal(t, "permanent", retry.IsPermanent(err), true)
	})
}

func TestHedgeEndsTheLoserOfAResultThatIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		contexts := make(chan ctxT, 2)
		must(retry.Hedge(func(ctx ctxT) (io.Reader, error) {
			contexts <- ctx
			return lines(), sleep(ctx, minute/time.Duration(len(contexts)))
		}, retry.Hedging[io.Reader]{After: second})(t.Context()))
		equal(t, "the loser and the winner", []error{(<-contexts).Err(), (<-contexts).Err()}, []error{context.Canceled, nil})
	})
}

type candle struct{}

func (candle) Close() float64 { return 0 }
