package retry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

func TestProgressMakesAnAttemptCountAsAFirstOne(t *testing.T) {
	for _, moved := range []error{retry.Progress(errFlaky), fmt.Errorf("x: %w", retry.Progress(errFlaky))} {
		synctest.Test(t, func(t *testing.T) {
			p := retry.Policy{MaxAttempts: 3, MaxElapsed: 4 * second, Jitter: retry.NoJitter, Budget: retry.NewBudget(0, 10), Logger: silent}
			events := record(&p)
			_, err := retry.Do(t.Context(), p, play(errFlaky, errFlaky, moved, moved, errFlaky).call)
			var delays []time.Duration
			for _, e := range *events {
				delays = append(delays, e.Delay/second)
			}
			equal(t, "delays", delays, []time.Duration{1, 2, 1, 1, 2, 0})
			equal(t, "tokens", p.Budget.Available(), 7)
			matches(t, err, retry.ErrAttempts)

			wait, stop := p.Next(retry.Failure{Err: moved, Attempt: 3, Elapsed: time.Hour})
			equal(t, "Next", fmt.Sprint(wait, stop, p.Budget.Available()), "1s <nil> 7")
		})
	}
	equal(t, "Progress(nil)", retry.Progress(nil), nil)
}

func TestAnOuterPolicySeesNoProgress(t *testing.T) {
	for name, change := range map[string]func(*retry.Policy){
		"retries off": func(p *retry.Policy) { p.MaxAttempts = 1 },
		"refused":     func(p *retry.Policy) { p.RetryIf = retry.Is(errOther) },
		"given up":    func(p *retry.Policy) { p.MaxRetryAfter = 1 },
	} {
		moved := retry.Progress(retry.Progress(retry.After(errFlaky, 2)))
		for _, err := range []error{moved, errors.Join(errFlaky, moved)} {
			inner, s := instant(), play(append(slices.Repeat([]error{err}, 9), nil)...)
			change(&inner)
			_, _ = retry.Wrap(retry.Wrap(s.call, inner), instant())(t.Context())
			equal(t, name+": calls", s.calls, 4)
		}
	}
}

// A faultySource gives data, and fails at random in every way that a source can.
type faultySource struct {
	data           []byte
	random         *rand.Rand
	faultsIn       int // one step in this many goes wrong; 0 means none
	opened, closed atomic.Int64
}

// fault may stall until the context ends. It then says whatever it likes.
func (s *faultySource) fault(ctx ctxT, onStall error) error {
	if s.faultsIn == 0 || s.random.IntN(s.faultsIn) != 0 {
		return nil
	}
	if s.random.IntN(4) == 0 {
		<-ctx.Done()
		return onStall
	}
	return []error{syscall.ECONNRESET, io.ErrUnexpectedEOF, fmt.Errorf("read: %w", io.EOF)}[s.random.IntN(3)]
}

type readCloser struct {
	read  func([]byte) (int, error)
	close func()
}

func (r readCloser) Read(p []byte) (int, error) { return r.read(p) }
func (r readCloser) Close() error               { r.close(); return nil }

func (s *faultySource) open(ctx ctxT, offset int64) (io.ReadCloser, error) {
	if err := s.fault(ctx, io.EOF); err != nil {
		return nil, err
	}
	s.opened.Add(1)
	rest := s.data[offset:]
	return readCloser{func(p []byte) (int, error) {
		n := copy(p, rest[:min(len(rest), s.random.IntN(9))])
		rest = rest[n:]
		err := s.fault(ctx, io.EOF)
		if err == nil && len(rest) == 0 && s.random.IntN(2) == 0 {
			err = io.EOF
		}
		return n, err
	}, func() { s.closed.Add(1) }}, nil
}

// items yields the indexes of data, from the given one.
func (s *faultySource) items(ctx ctxT, from int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		s.opened.Add(1)
		defer s.closed.Add(1)
		for i := from; ; i++ {
			err := s.fault(ctx, errOther)
			switch {
			case err == errOther && i%2 == 0: // ends in silence
				return
			case err != nil:
				yield(-1, err)
				return
			case i == len(s.data) || !yield(i, nil):
				return
			}
		}
	}
}

func next(i int) int { return i + 1 }

func newFaultySource(seed uint64, size, faultsIn int) *faultySource {
	s := &faultySource{data: make([]byte, size), random: rand.New(rand.NewPCG(seed, 1)), faultsIn: faultsIn}
	must(rand.NewChaCha8([32]byte{byte(seed)}).Read(s.data))
	return s
}

func streaming() retry.Policy {
	return retry.Policy{RetryIf: retry.IsRetryable, AttemptTimeout: second, Logger: silent}
}

func TestEachByteAndItemArrivesOnceAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the bubble fails if a goroutine is left behind
		outcomes := map[bool]int{}
		for seed := range uint64(1500) {
			s := newFaultySource(seed, int(seed%60), 2+int(seed%5))
			var got []byte
			body, err := retry.WrapReader(s.open, streaming())(t.Context(), 0)
			if err == nil {
				got, err = io.ReadAll(body)
				_ = body.Close()
			}
			if !bytes.HasPrefix(s.data, got) || err == nil && len(got) < len(s.data) || errors.Is(err, io.EOF) || err != nil && !retry.IsExhausted(err) {
				t.Fatalf("seed %d: %d of %d bytes, and the error %v", seed, len(got), len(s.data), err)
			}
			outcomes[err == nil]++

			count, err := 0, error(nil)
			for i, failure := range retry.WrapSeq(s.items, next, streaming())(t.Context(), 0) {
				if err != nil || failure == nil && i != count {
					t.Fatalf("seed %d: item %d after %d items and the error %v", seed, i, count, err)
				}
				if err = failure; err == nil {
					count++
				}
			}
			if err == nil && count < len(s.data) || s.opened.Load() != s.closed.Load() {
				t.Fatalf("seed %d: %d of %d items; %d of %d sources closed", seed, count, len(s.data), s.closed.Load(), s.opened.Load())
			}
		}
		equal(t, "both outcomes are common", min(outcomes[true], outcomes[false]) > 100, true)
	})
}

func TestWrapReaderIsAGoodReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, p := newFaultySource(1, 5000, 10), streaming()
		p.MaxAttempts = 50
		equal(t, "error", iotest.TestReader(must(retry.WrapReader(s.open, p)(t.Context(), 7)), s.data[7:]), nil)
	})
}

func TestASourceIsGivenUpOnOnlyWhenItStandsStill(t *testing.T) {
	for gives, wantOpens := range map[int64]int{0: 4, 1: 1001} {
		synctest.Test(t, func(t *testing.T) {
			opens, p := 0, recommended()
			p.Budget = retry.NewBudget(0.1, 10)
			p.Budget.Withdraw()
			events := record(&p)
			open := retry.WrapReader(func(_ ctxT, offset int64) (io.ReadCloser, error) {
				if opens++; offset == 1000 {
					return io.NopCloser(bytes.NewReader(nil)), nil
				}
				return io.NopCloser(io.MultiReader(bytes.NewReader(make([]byte, gives)), iotest.ErrReader(syscall.ECONNRESET))), nil
			}, p)
			_ = retry.DoVoid(t.Context(), recommended(), func(ctx ctxT) error {
				body := must(open(ctx, 0))
				defer body.Close()
				_, err := io.ReadAll(body)
				return err
			})
			equal(t, "opens", opens, wantOpens)
			equal(t, "events", len(*events), wantOpens)
			equal(t, "tokens", p.Budget.Available(), []float64{6, 9.1}[gives])
		})
	}
}

func TestCloseOrTheContextEndsAnyWait(t *testing.T) {
	for _, during := range []string{"a read", "a backoff", "nothing"} {
		for _, want := range []error{fs.ErrClosed, context.Canceled} {
			bubble(t, during, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				closed := make(chan struct{}) // closing it twice would panic
				body := must(retry.WrapReader(func(ctxT, int64) (io.ReadCloser, error) {
					return readCloser{func([]byte) (int, error) {
						if during == "a backoff" {
							return 0, errFlaky
						}
						<-closed
						return 0, io.EOF
					}, func() { close(closed) }}, nil
				}, retry.Policy{BaseDelay: time.Hour, Logger: silent})(ctx, 0))

				start := time.Now()
				time.AfterFunc(second, map[error]func(){fs.ErrClosed: func() { _ = body.Close() }, context.Canceled: cancel}[want])
				if during == "nothing" {
					<-closed
				}
				_, err := body.Read(make([]byte, 1))
				matches(t, err, want)
				equal(t, "time", time.Since(start), second)
				<-closed
				_ = body.Close()
			})
		}
	}
}

func TestTheConsumersTimeIsNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFaultySource(1, 20, 0)
		for _, err := range retry.WrapSeq(s.items, next, streaming())(t.Context(), 0) {
			equal(t, "error", err, nil)
			time.Sleep(minute)
		}
		body := must(retry.WrapReader(s.open, streaming())(t.Context(), 0))
		for err := error(nil); err == nil; time.Sleep(minute) {
			_, err = body.Read(make([]byte, 1))
		}
		equal(t, "opens", s.opened.Load(), 2)
	})
}

func TestLeavingASequenceReleasesItsSource(t *testing.T) {
	s := newFaultySource(1, 20, 0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	items := retry.WrapSeq(s.items, next, instant())(ctx, 0)
	for _, err := range items {
		equal(t, "error", err, nil)
		break
	}
	mentions(t, panicOf(func() {
		for _, err := range items {
			panic(fmt.Sprint("boom", err))
		}
	}), "boom")
	var errs []error
	for _, err := range items {
		errs = append(errs, err)
		cancel()
	}
	equal(t, "errors", errs, []error{nil, context.Canceled})
	equal(t, "opened and closed", []int64{s.opened.Load(), s.closed.Load()}, []int64{3, 3})

	s.random = nil // so that its Read panics
	panicOf(func() { _, _ = must(retry.WrapReader(s.open, instant())(t.Context(), 0)).Read(make([]byte, 1)) })
	equal(t, "closed after a panic in Read", s.closed.Load(), 4)
}

func TestNeitherAReadNorAnItemAllocates(t *testing.T) {
	s, buf := newFaultySource(1, 100_000, 0), make([]byte, 8)
	body := must(retry.WrapReader(s.open, streaming())(t.Context(), 0))
	defer body.Close()
	equal(t, "a Read", testing.AllocsPerRun(1000, func() { _, _ = body.Read(buf) }), 0)

	list := retry.WrapSeq(s.items, next, streaming())
	lastItems := func(n int) float64 {
		return testing.AllocsPerRun(3, func() {
			for i, err := range list(t.Context(), len(s.data)-n) {
				must(i, err)
			}
		})
	}
	equal(t, "1,000 more items", lastItems(1010)-lastItems(10), 0)
}

func TestALongStreamDoesNotSpendAnAdaptiveBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opens, items := 0, 0
		list := retry.WrapSeq(func(_ ctxT, from int) iter.Seq2[int, error] {
			return func(yield func(int, error) bool) {
				opens++
				if from < 500 && (opens%3 != 0 || yield(from, nil)) { // two opens in three fail
					yield(0, syscall.ECONNRESET)
				}
			}
		}, next, recommended())
		for _, err := range list(t.Context(), 0) {
			equal(t, "error", err, nil)
			items++
		}
		equal(t, "items", items, 500)
	})
}

type failsToClose struct{ io.Reader }

func (failsToClose) Close() error { return errOther }

func TestTheSourcesCloseErrorIsKept(t *testing.T) {
	body := must(retry.WrapReader(func(ctxT, int64) (io.ReadCloser, error) { return failsToClose{bytes.NewReader(nil)}, nil }, instant())(t.Context(), 0))
	must(io.ReadAll(body))
	equal(t, "error", body.Close(), errOther)
}

func TestAttemptTimeoutBoundsASourcesClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := instant(), time.Now()
		p.AttemptTimeout = second
		body := must(retry.WrapReader(func(_ ctxT, offset int64) (io.ReadCloser, error) {
			if offset > 0 {
				return io.NopCloser(bytes.NewReader([]byte("b"))), nil
			}
			cut := io.MultiReader(bytes.NewReader([]byte("a")), iotest.ErrReader(errFlaky))
			return readCloser{cut.Read, func() { time.Sleep(time.Hour) }}, nil
		}, p)(t.Context(), 0))
		equal(t, "bytes", string(must(io.ReadAll(body))), "ab")
		equal(t, "time", time.Since(start), second)
		time.Sleep(time.Hour)
	})
}

type rangeError struct {
	StatusCode int
	Header     map[string][]string
}

func (*rangeError) Error() string { return "range not satisfiable" }

func TestACutAfterTheLastByteIsACleanEnd(t *testing.T) {
	for _, tellsLength := range []bool{false, true} {
		for size, clean := range map[int64]bool{4: true, 3: false} { // as the second request finds it
			opened := false
			body := must(retry.WrapReader(func(_ ctxT, offset int64) (io.ReadCloser, error) {
				if opened && offset >= size {
					err := &rangeError{StatusCode: 416}
					if tellsLength {
						err.Header = map[string][]string{"Content-Range": {fmt.Sprint("bytes */", size)}}
					}
					return nil, err
				}
				opened = true
				return io.NopCloser(io.MultiReader(bytes.NewReader([]byte("data")[offset:]), iotest.ErrReader(errFlaky))), nil
			}, instant())(t.Context(), 0))
			got, err := io.ReadAll(body)
			equal(t, "bytes", string(got), "data")
			equal(t, fmt.Sprint("a clean end, with ", err), err == nil, clean)
		}
	}
}

func TestAPermanentErrorStandsThoughItComesLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := io.ReadAll(must(retry.WrapReader(func(_ ctxT, offset int64) (io.ReadCloser, error) {
			return readCloser{func([]byte) (int, error) {
				if offset > 0 {
					return 0, io.EOF
				}
				time.Sleep(minute)
				return 4, retry.Permanent(errOther)
			}, func() {}}, nil
		}, timed())(t.Context(), 0)))
		matches(t, err, errOther)
	})
}
