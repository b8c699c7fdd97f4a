package retry_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

// A site answers as its function says, given the time since it was made.
type site struct {
	answer   func(since time.Duration) error
	made     time.Time
	requests atomic.Int64
	last     atomic.Int64 // when the latest request came, as a Duration
}

func newSite(answer func(time.Duration) error) *site { return &site{answer: answer, made: time.Now()} }

func always(err error) *site { return newSite(func(time.Duration) error { return err }) }

func downUntil(end time.Duration) *site {
	return newSite(func(since time.Duration) error {
		if since < end {
			return statusError{503}
		}
		return nil
	})
}

func (s *site) get(_ ctxT, n int) (int, error) {
	s.requests.Add(1)
	s.last.Store(int64(time.Since(s.made)))
	return n, s.answer(time.Since(s.made))
}

// load makes 10,000 calls at 100 a second, and returns when each that failed began.
func load(t *testing.T, get func(ctxT, int) (int, error)) (failed []time.Duration) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	for n := range 10_000 {
		calls.Go(func() {
			if got, err := get(t.Context(), n); err != nil || got != n {
				mu.Lock()
				defer mu.Unlock()
				failed = append(failed, time.Duration(n)*10*ms)
			}
		})
		time.Sleep(10 * ms)
	}
	calls.Wait()
	return failed
}

func atMost[N int | int64 | time.Duration](t *testing.T, what string, got, limit N) {
	t.Helper()
	if t.Logf("%s: %v", what, got); got > limit {
		t.Errorf("want at most %v", limit)
	}
}

func TestFailoverUnderLoad(t *testing.T) {
	for _, err := range []error{syscall.ECONNREFUSED, context.DeadlineExceeded, statusError{503}, errUnknownHost} {
		bubble(t, "the primary is down: "+err.Error(), func(t *testing.T) {
			primary := always(err)
			atMost(t, "failed calls", len(load(t, retry.Failover1(recommended(), primary.get, always(nil).get))), 0)
			atMost(t, "the primary's requests", primary.requests.Load(), 100)
		})
	}
	bubble(t, "the primary hangs", func(t *testing.T) {
		p, requests := recommended(), atomic.Int64{}
		p.AttemptTimeout = 500 * ms
		hang := func(ctx ctxT, _ int) (int, error) { requests.Add(1); return 0, sleep(ctx, time.Hour) }
		atMost(t, "failed calls", len(load(t, retry.Failover1(p, hang, always(nil).get))), 0)
		atMost(t, "the primary's requests", requests.Load(), 100)
	})
	bubble(t, "and the standby fails one in ten", func(t *testing.T) {
		var mu sync.Mutex
		r := rand.New(rand.NewPCG(1, 1))
		standby := newSite(func(time.Duration) error {
			mu.Lock()
			defer mu.Unlock()
			return []error{statusError{503}, nil}[min(r.IntN(10), 1)]
		})
		atMost(t, "failed calls", len(load(t, retry.Failover1(recommended(), always(statusError{503}).get, standby.get))), 100)
	})
	bubble(t, "the primary is back after a minute", func(t *testing.T) {
		standby := always(nil)
		atMost(t, "failed calls", len(load(t, retry.Failover1(recommended(), downUntil(minute).get, standby.get))), 0)
		atMost(t, "the standby's last request", time.Duration(standby.last.Load()), minute+15*second)
	})
	for _, outage := range []time.Duration{minute, time.Hour} {
		bubble(t, fmt.Sprint("both are down for ", outage), func(t *testing.T) {
			primary, standby := always(statusError{503}), downUntil(outage)
			failed := load(t, retry.Failover1(recommended(), primary.get, standby.get))
			atMost(t, "requests", primary.requests.Load()+standby.requests.Load(), 10_500)
			atMost(t, "the last failed call", slices.Max(failed), outage+15*second)
		})
	}
	bubble(t, "the primary asks for an hour", func(t *testing.T) {
		primary := always(responding(503, "Retry-After", "3600"))
		get, start := retry.Failover1(recommended(), primary.get, always(nil).get), time.Now()
		must(get(t.Context(), 1))
		equal(t, "waited", time.Since(start), 0)
		atMost(t, "failed calls", len(load(t, get)), 0)
		atMost(t, "the primary's requests, one for each MaxRetryAfter", primary.requests.Load(), 2)
	})
}

func TestEachFunctionGetsItsOwnAttemptsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		primary, standby := always(errReset), always(errReset)
		_, err := retry.Wrap1(retry.Failover1(recommended(), retry.Wrap1(primary.get, recommended()), retry.Wrap1(standby.get, recommended())), recommended())(t.Context(), 1)
		matches(t, err, retry.ErrAttempts)
		equal(t, "requests", []int64{primary.requests.Load(), standby.requests.Load()}, []int64{4, 4})
	})
}

func TestTheWayOfOneCall(t *testing.T) {
	stop := responding(503, "X-Should-Retry", "false")
	for name, c := range map[string]struct {
		a, b error
		way  string // each function, and the seconds before it
		very error  // that the caller gets, unless it is an *Error
	}{
		"both fail":                   {errReset, errReset, "a0 b0 a2 b4", nil},
		"an answer":                   {statusError{404}, nil, "a0", statusError{404}},
		"an unknown error":            {errFlaky, nil, "a0", errFlaky},
		"what may have been applied":  {applied{errReset}, nil, "a0", applied{errReset}},
		"a server's stop":             {stop, nil, "a0", nil},
		"never back to a bad host":    {errUnknownHost, errReset, "a0 b0 b2 b4", nil},
		"nowhere left":                {errUnknownHost, attemptsError{errReset, 3}, "a0 b0", attemptsError{errReset, 3}},
		"a hint binds no other":       {errReset, retry.After(errReset, minute), "a0 b0 a2 a4", nil},
		"but it binds its own":        {retry.After(errReset, 20*second), retry.After(errReset, 30*second), "a0 b0 a20 b10", nil},
		"and ends a call if too long": {retry.After(errReset, time.Hour), retry.After(errReset, time.Hour), "a0 b0", nil},
	} {
		bubble(t, name, func(t *testing.T) {
			var way []string
			last := time.Now()
			f := func(name string, err error) retry.Func[int] {
				return func(ctxT) (int, error) {
					way, last = append(way, fmt.Sprint(name, time.Since(last).Seconds())), time.Now()
					return 0, err
				}
			}
			p := retry.Policy{RetryIf: retry.IsRetryable, Jitter: retry.NoJitter, Logger: silent}
			_, err := retry.Failover(p, f("a", c.a), f("b", c.b))(t.Context())
			equal(t, "way", strings.Join(way, " "), c.way)
			if c.very != nil {
				equal(t, "error", err, c.very)
			} else {
				_ = gaveUp(t, err)
			}
		})
	}
}

func TestFailuresThatEndACallStillCountTowardARest(t *testing.T) {
	for _, err := range []error{responding(503, "X-Should-Retry", "false"), retry.Permanent(applied{errReset})} {
		synctest.Test(t, func(t *testing.T) {
			standby := always(nil)
			get := retry.Failover1(recommended(), always(err).get, standby.get)
			for range 5 {
				_, _ = get(t.Context(), 1)
			}
			equal(t, "the standby's requests", standby.requests.Load(), 2)
		})
	}
}

func TestOneCallTriesAFunctionWhoseRestIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := recommended()
		p.Budget = retry.NewBudget(0, 3)
		primary := newSite(func(time.Duration) error { time.Sleep(second); return errReset })
		get := retry.Failover1(p, primary.get, always(nil).get)
		for range 3 {
			must(get(t.Context(), 1))
		}
		time.Sleep(minute)
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() { must(get(t.Context(), 1)) }) // though the budget is empty
		}
		calls.Wait()
		equal(t, "the primary's requests", primary.requests.Load(), 4)
	})
}

func TestAnUploadReachesTheStandbyWholeOrNotAtAll(t *testing.T) {
	put := retry.Failover1(instant(),
		func(_ ctxT, in *input) (string, error) { drain(in.Body); return "", errReset },
		func(_ ctxT, in *input) (string, error) { return string(must(io.ReadAll(in.Body))), nil })
	equal(t, "stored", must(put(t.Context(), &input{Body: lines()})), "1\n2\n")
	_, err := put(t.Context(), &input{Body: io.MultiReader(lines())})
	equal(t, "veto", retry.Diagnose(err).Veto, "used_up")
}

func TestFailoverNamesTheFunction(t *testing.T) {
	p := instant()
	events := record(&p)
	must(retry.Failover(p, fail, succeed)(t.Context()))
	must(retry.Failover1(p, always(errReset).get, always(nil).get)(t.Context(), 1))
	var names []string
	for _, e := range *events {
		names = append(names, e.Name)
	}
	equal(t, "names", names, []string{"retry_test.fail", "retry_test.succeed", "retry_test.(*site).get#1", "retry_test.(*site).get#2"})
}

func TestFailoverRefusesMisuseAtOnce(t *testing.T) {
	mentions(t, panicOf(func() { retry.Failover[int](instant()) }), "no function")
	mentions(t, panicOf(func() { retry.Failover(instant(), succeed, nil) }), "function 2 is nil")
	mentions(t, panicOf(func() { retry.Failover(retry.Policy{MaxDelay: -1}, succeed) }), "MaxDelay")
}

func TestAHealthyFirstFunctionCostsNoAllocation(t *testing.T) {
	watched := recommended()
	watched.Observer = func(ctxT, retry.Event) {}
	for _, p := range []retry.Policy{recommended(), watched} {
		ctx, get, get1 := t.Context(), retry.Failover(p, succeed, fail), retry.Failover1(p, succeedWith, succeedWith)
		equal(t, "allocations", testing.AllocsPerRun(100, func() { _, _ = get(ctx); _, _ = get1(ctx, 1) }), 0)
	}
}

func healthyDecorators() map[string]func(ctxT, int) (int, error) {
	return map[string]func(ctxT, int) (int, error){
		"Wrap1":     retry.Wrap1(succeedWith, retry.Recommended()),
		"Failover1": retry.Failover1(retry.Recommended(), succeedWith, succeedWith),
	}
}

func BenchmarkFailover(b *testing.B) {
	for name, f := range healthyDecorators() {
		b.Run("impl="+name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				_, _ = f(ctx, 1)
			}
		})
	}
}

func BenchmarkFailoverOnAllCores(b *testing.B) {
	for name, f := range healthyDecorators() {
		b.Run("impl="+name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for ctx := b.Context(); pb.Next(); {
					_, _ = f(ctx, 1)
				}
			})
		})
	}
}

func TestForeverOutlastsAnOutageBesideAnUnknownHost(t *testing.T) {
	for _, inner := range []bool{false, true} {
		for _, swapped := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				fs := []func(ctxT, int) (int, error){downUntil(time.Hour).get, always(errUnknownHost).get}
				if inner {
					fs[0] = retry.Wrap1(fs[0], recommended())
				}
				if swapped {
					slices.Reverse(fs)
				}
				_, err := retry.Wrap1(retry.Failover1(recommended(), fs...), persistent())(t.Context(), 1)
				equal(t, "error", err, nil)
			})
		}
	}
}
