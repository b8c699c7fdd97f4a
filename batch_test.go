package retry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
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
	// A "v" is a success with a value.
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
		"and to each blank result":        {"oro! ooo", "abc abc", "1", "", false},
		"but not to one with a value":     {"vro! oo", "abc bc", "1", "", false},
		"unless no result shows it":       {"vvv! ooo", "abc abc", "1", "", false},
		"filled results and a repeat":     {"vrv! o", "abc b", "1", "", false},
		"a final failure stays final":     {"fov! o", "abc b", "1", "a", true},
		"short results stand":             {"o! oo", "abc bc", "1", "", false},
		"too many do not":                 {"oooo!", "abc", "", "abc", true},
		"the wrong number of results":     {"oo", "abc", "", "abc", true},
		"the wrong number, after success": {"orr o", "abc bc", "1", "bc", true},
	} {
		bubble(t, name, func(t *testing.T) {
			p := retry.Policy{MaxAttempts: 3, RetryIf: retry.Not(retry.Is(errOther)), Jitter: retry.NoJitter, Logger: silent}
			events := record(&p)
			var sent, delays []string
			got, err := retry.WrapBatch(func(_ ctxT, items []byte) (out results, err error) {
				round, fails := strings.CutSuffix(strings.Fields(c.rounds)[len(sent)], "!")
				sent = append(sent, string(items))
				for _, letter := range round {
					out = append(out, retry.Result[int]{Err: outcomes[letter], Value: strings.Count(string(letter), "v")})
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

func TestAnErrorFromSendKeepsItsMarks(t *testing.T) {
	for name, c := range map[string]struct {
		err    error
		sends  int
		waited time.Duration
	}{
		"permanent":              {retry.Permanent(syscall.EPIPE), 1, 0},
		"not retryable":          {errOther, 1, 0},
		"a hint":                 {retry.After(syscall.EPIPE, 9*second), 2, 9 * second},
		"a sum of the failures":  {errors.Join(syscall.ECONNRESET, errOther), 2, 100 * ms},
		"such a sum with a hint": {retry.After(syscall.ECONNRESET, 9*second), 2, 9 * second},
	} {
		bubble(t, name, func(t *testing.T) {
			p, sends, start := recommended(), 0, time.Now()
			p.Jitter = retry.NoJitter
			_, err := retry.WrapBatch(func(_ ctxT, items []int) (results, error) {
				if sends++; sends == 1 {
					return results{{Err: syscall.ECONNRESET}, {Err: syscall.ECONNRESET}}, c.err
				}
				return make(results, len(items)), nil
			}, p)(t.Context(), []int{1, 2})
			equal(t, "sends", sends, c.sends)
			equal(t, "waited", time.Since(start), c.waited)
			equal(t, "the call has the error", errors.Is(err, c.err), c.sends == 1)
		})
	}
}

func TestNestedBatchesKeepTheirSuccesses(t *testing.T) {
	got, _ := retry.WrapBatch(retry.WrapBatch(func(ctxT, []int) (results, error) {
		return results{{}, {Err: retry.Permanent(errOther)}}, nil
	}, instant()), instant())(t.Context(), []int{1, 2})
	equal(t, "the item that succeeded", got[0].Err, nil)
}

type album struct {
	Photos []*photo
	Cover  io.Reader
}

type photo struct {
	Album *album
	Body  io.Reader
}

// sendAlbum sends n photos that point to their album. The first round stores only one.
func sendAlbum(t *testing.T, n int, readCover bool) (allocated uint64, err error) {
	a := &album{Cover: strings.NewReader("cover")}
	for range n {
		a.Photos = append(a.Photos, &photo{a, strings.NewReader("photo")})
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = retry.WrapBatch(func(ctx ctxT, photos []*photo) (out results, _ error) {
		for i, p := range photos {
			equal(t, "a photo", string(must(io.ReadAll(p.Body))), "photo")
			out = append(out, retry.Result[int]{Value: 1})
			if i > 0 {
				out[i].Err = failsOnce(ctx)
			}
		}
		if readCover {
			must(io.ReadAll(photos[0].Album.Cover))
		}
		return out, nil
	}, instant())(t.Context(), a.Photos)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, err
}

func TestItemsThatPointToTheirParentCostLinearMemory(t *testing.T) {
	small, err := sendAlbum(t, 50, false)
	equal(t, "error", err, nil)
	if large, _ := sendAlbum(t, 500, false); large > 20*small {
		t.Errorf("ten times the items took %d times the memory", large/small)
	}
}

func TestAReaderThatItemsShareIsNeverPutBack(t *testing.T) {
	_, err := sendAlbum(t, 3, true)
	equal(t, "in their parent", retry.IsPermanent(err), true)

	shared := strings.NewReader("ab")
	got, _ := retry.WrapBatch(func(ctx ctxT, parts []part) (out results, _ error) {
		for _, p := range parts {
			out = append(out, retry.Result[int]{Value: must(p.Content.Read(make([]byte, 1)))})
		}
		out[len(out)-1].Err = failsOnce(ctx)
		return out, nil
	}, instant())(t.Context(), []part{{shared}, {shared}})
	equal(t, "in two items", retry.IsPermanent(got[1].Err), true)
}

func TestAnItemInDoubtIsNeitherASuccessNorSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		value int
		err   error
	}{
		"results that were filled up front": {7, io.ErrUnexpectedEOF},
		"successes that look blank":         {0, errors.Join(syscall.ECONNRESET)},
	} {
		bubble(t, name, func(t *testing.T) {
			var sent []int
			got, err := retry.WrapBatch(func(ctx ctxT, items []int) (results, error) {
				if sent = append(sent, items...); retry.Retries(ctx) > 0 {
					return make(results, len(items)), nil
				}
				return results{{Value: c.value}, {Err: syscall.ECONNRESET}}, c.err
			}, recommended())(t.Context(), []int{1, 2})
			matches(t, err, c.err)
			equal(t, "sent", sent, []int{1, 2, 2})
			equal(t, "veto", retry.Diagnose(got[0].Err).Veto, "may_be_applied")
		})
	}
}
