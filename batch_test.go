package retry_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

type results = []retry.Result[int]

func TestEveryItemIsAppliedExactlyOnce(t *testing.T) {
	for _, budget := range []*retry.Budget{retry.NewAdaptiveBudget(100), retry.NewBudget(0.1, 100)} {
		synctest.Test(t, func(t *testing.T) {
			r, applied, p := rand.New(rand.NewPCG(1, 1)), make([]int, 100_000), recommended()
			p.Budget = budget
			send := retry.WrapBatch(func(_ ctxT, items []int) (out results, _ error) {
				for _, item := range items {
					if r.IntN(100) == 0 {
						out = append(out, retry.Result[int]{Err: syscall.ECONNRESET})
						continue
					}
					applied[item]++
					out = append(out, retry.Result[int]{Value: -item})
				}
				clear(items)
				return out, nil
			}, p)
			items := make([]int, len(applied))
			for i := range items {
				items[i] = i
			}
			for batch := range slices.Chunk(items, 100) {
				for i, result := range must(send(t.Context(), batch)) {
					if result.Value != -batch[i] || batch[i] != batch[0]+i || applied[batch[i]] != 1 {
						t.Fatalf("item %d was applied %d times, with the result %v", batch[i], applied[batch[i]], result)
					}
				}
			}
		})
	}
}

func TestBatchRounds(t *testing.T) {
	// A round has a letter for each result: ok, retryable, hinted or final. A "!" adds an error from send.
	outcomes := map[rune]error{'o': nil, 'r': errFlaky, 'h': retry.After(errFlaky, 9*second), 'f': errOther}
	for name, c := range map[string]struct {
		rounds, sent, delays, failed string
		permanent                    bool
	}{
		"only failures are sent again":    {"oro o", "abc b", "1", "", false},
		"a final failure is not":          {"frr oo", "abc bc", "1", "a", true},
		"the longest hint":                {"rhr ooo", "abc abc", "9", "", false},
		"a success restarts the count":    {"rrr rrr orr rr ro r r", "abc abc abc bc bc b b", "1 2 4 8 10 10", "b", true},
		"none succeeds":                   {"rrr rrf rr", "abc abc ab", "1 2", "abc", false},
		"an error applies to each item":   {"! ooo! ooo", "abc abc abc", "1 2", "", false},
		"unless the results tell more":    {"oro! o", "abc b", "1", "", false},
		"the wrong number of results":     {"oo", "abc", "", "abc", true},
		"the wrong number, after success": {"orr o", "abc bc", "1", "bc", true},
	} {
		bubble(t, name, func(t *testing.T) {
			p := retry.Policy{MaxAttempts: 3, RetryIf: func(err error) bool { return err != errOther }, Jitter: retry.NoJitter, Logger: silent}
			events := record(&p)
			var sent, delays []string
			got, err := retry.WrapBatch(func(_ ctxT, items []byte) (out results, err error) {
				round, fails := strings.CutSuffix(strings.Fields(c.rounds)[len(sent)], "!")
				sent = append(sent, string(items))
				for _, letter := range round {
					out = append(out, retry.Result[int]{Err: outcomes[letter]})
				}
				if fails {
					err = errFlaky
				}
				return out, err
			}, p)(t.Context(), []byte("abc"))

			for _, e := range (*events)[:len(*events)-1] {
				delays = append(delays, fmt.Sprint(e.Delay.Seconds()))
			}
			failed := ""
			for i, item := range "abc" {
				if got[i].Err != nil {
					failed += string(item)
				}
			}
			equal(t, "sent", strings.Join(sent, " "), c.sent)
			equal(t, "delays", strings.Join(delays, " "), c.delays)
			equal(t, "failed", failed, c.failed)
			equal(t, "the error is nil", err == nil, c.failed == "")
			equal(t, "permanent", retry.IsPermanent(err), c.permanent)
		})
	}
}

func TestMaxElapsedStandsForABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := retry.WrapBatch(func(_ ctxT, items []int) (results, error) {
			return append(results{{}}, slices.Repeat(results{{Err: errFlaky}}, len(items)-1)...), nil
		}, retry.Policy{MaxElapsed: 5 * second, Jitter: retry.NoJitter, Logger: silent})(t.Context(), make([]int, 50))
		matches(t, err, retry.ErrElapsed)
		mentions(t, err.Error(), "47 of 50 items failed")
		equal(t, "time", time.Since(start), 3*second)
	})
}

func TestABatchThatIsNotSent(t *testing.T) {
	send := retry.WrapBatch(func(ctxT, []int) (results, error) { panic("sent") }, instant())
	equal(t, "an empty batch", len(must(send(t.Context(), nil))), 0)
	done, cancel := context.WithCancel(t.Context())
	cancel()
	got, err := send(done, []int{1})
	matches(t, err, context.Canceled)
	equal(t, "results", got, results{{Err: context.Canceled}})
}

func TestReadersInABatchAreSentWholeOrNotAgain(t *testing.T) {
	got, err := retry.WrapBatch(func(ctx ctxT, parts []part) (out results, _ error) {
		for _, p := range parts {
			out = append(out, retry.Result[int]{Value: len(must(io.ReadAll(p.Content)))})
		}
		if retry.Retries(ctx) == 0 {
			return nil, errFlaky
		}
		return out, nil
	}, instant())(t.Context(), []part{{bytes.NewBufferString("one")}, {strings.NewReader("three")}})
	equal(t, "permanent", retry.IsPermanent(err) && retry.IsPermanent(got[0].Err), true)
	equal(t, "the other item", got[1], retry.Result[int]{Value: 5})
}

func TestNestedBatchesDoNotMultiply(t *testing.T) {
	for failure, want := range map[error]int{syscall.ECONNRESET: 4, fmt.Errorf("%w: %w", syscall.ECONNRESET, retry.ErrServerStop): 1} {
		synctest.Test(t, func(t *testing.T) {
			sends := 0
			send := func(_ ctxT, items []int) (results, error) {
				sends++
				return append(slices.Repeat(results{{}}, len(items)-1), retry.Result[int]{Err: failure}), nil
			}
			ctx, respond := retry.Serving(t.Context(), 0)
			got, _ := retry.WrapBatch(retry.WrapBatch(retry.WrapBatch(send, recommended()), recommended()), recommended())(ctx, []int{1, 2})
			matches(t, got[1].Err, failure)
			equal(t, "sends", sends, want)
			equal(t, "the caller is told", respond(), true)
		})
	}
}
