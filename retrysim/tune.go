package retrysim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/robustretry/retry"
)

// The policies that Tune always reports. A test holds the second to retry.Recommended.
const (
	noRetries   = "attempts=1"
	recommended = "attempts=4 base=100ms jitter=full budget=adaptive"
)

const (
	tie       = 0.0025 // success rates that are this close count as the same
	finalists = 12
	reported  = 3
)

// An effort sizes a search. It counts calls and not time, so that a seed has one answer.
type effort struct {
	search int // in the whole search
	scout  int // for each policy in it
	judge  int // for each finalist
}

// Tune searches attempts, delays, jitter, timeouts and budgets for the policies that
// serve s best. It returns the best three, and also no retries and the recommended
// policy, best first. Each Name is policy text over the zero Policy.
//
// Best means the highest share of calls that succeed. Among policies within a quarter
// of a point of that, it prefers one that recovers, then the fewest attempts, and
// then the fewest keys. A slow answer counts as a success, so set s.Deadline if your
// callers would not wait for one.
//
// The figures come from o.Runs runs on seeds that the search did not use. Tune works
// on all cores, and the same arguments give the same answer. Its errors are those of
// [Compare].
func Tune(ctx context.Context, s Outage, o Options) ([]Result, error) {
	return tune(ctx, s, o, effort{search: 30_000_000, scout: 50_000, judge: 400_000})
}

func tune(ctx context.Context, s Outage, o Options, calls effort) ([]Result, error) {
	p, err := prepare(s, nil, o)
	if err != nil {
		return nil, err
	}
	runsFor := func(n int) int { return min(max(n/p.calls, 1), 200) }
	seeds := rand.New(rand.NewPCG(o.Seed, 0))

	texts := searchSpace(s, p.timeout)
	seeds.Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
	texts = texts[:min(max(calls.search/(p.calls*runsFor(calls.scout)), finalists), len(texts))]
	scouted, err := rank(ctx, s, texts, Options{Runs: runsFor(calls.scout), Seed: seeds.Uint64(), Progress: o.span(0, 0.8)})
	if err != nil {
		return nil, err
	}

	// The finalists meet new arrivals, because the best of many is partly the luckiest.
	texts = union(scouted[:min(finalists, len(scouted))], noRetries, recommended, "attempts=4")
	judged, err := rank(ctx, s, texts, Options{Runs: runsFor(calls.judge), Seed: seeds.Uint64(), Progress: o.span(0.8, 0.95)})
	if err != nil {
		return nil, err
	}

	chosen := union(judged[:min(reported, len(judged))], noRetries, recommended)
	judged = slices.DeleteFunc(judged, func(text string) bool { return !slices.Contains(chosen, text) })
	o.Runs, o.Progress = cmp.Or(o.Runs, runsFor(calls.judge)), o.span(0.95, 1)
	return Compare(ctx, s, candidatesOf(judged...), o)
}

// searchSpace returns the policies to try, as text.
func searchSpace(s Outage, timeout time.Duration) []string {
	timeouts := []time.Duration{3 * timeout, 10 * timeout}
	if brisk := (2 * max(s.Latency, s.LatencyP99)).Round(10 * time.Millisecond); 0 < brisk && brisk != timeout {
		timeouts = append(timeouts, brisk)
	} else {
		timeouts = append(timeouts, timeout/2)
	}
	timeoutKeys := []string{""}
	for _, d := range timeouts {
		if s.Deadline > 0 {
			d = min(d, s.Deadline)
		}
		if d > 0 && d != timeout {
			timeoutKeys = union(timeoutKeys, fmt.Sprint(" timeout=", d))
		}
	}

	retrying := product([]string{"attempts=2", "attempts=3", "attempts=4", "attempts=6"},
		[]string{" base=20ms", " base=100ms", "", " base=5s"},
		[]string{" jitter=full", ""},
		timeoutKeys,
		[]string{" budget=adaptive", " budget=10%", ""})
	return append(retrying, product([]string{noRetries}, timeoutKeys)...)
}

// product returns every text that takes one piece from each of the choices.
func product(choices ...[]string) []string {
	if len(choices) == 0 {
		return []string{""}
	}
	var texts []string
	for _, rest := range product(choices[1:]...) {
		for _, piece := range choices[0] {
			texts = append(texts, piece+rest)
		}
	}
	return texts
}

func union(texts []string, more ...string) []string {
	texts = slices.Clone(texts)
	for _, text := range more {
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

func candidatesOf(texts ...string) (cs []Candidate) {
	for _, text := range texts {
		cs = append(cs, Candidate{text, func() retry.Policy {
			p, _ := retry.ParsePolicy(text, retry.Policy{}) // the text is our own
			return p
		}})
	}
	return cs
}

// rank runs each policy, on all cores, and returns them best first. It leaves out
// any whose run passes a limit.
func rank(ctx context.Context, s Outage, texts []string, o Options) ([]string, error) {
	var mu sync.Mutex
	var results []Result
	var failure error
	var wg sync.WaitGroup
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, text := range texts {
		cores <- struct{}{}
		wg.Go(func() {
			defer func() { <-cores }()
			one, err := Compare(ctx, s, candidatesOf(text), Options{Runs: o.Runs, Seed: o.Seed})
			mu.Lock()
			defer mu.Unlock()
			results = append(results, one...)
			if !errors.Is(err, errTooLarge) {
				failure = cmp.Or(failure, err)
			}
			if o.Progress != nil {
				o.Progress(float64(len(results)) / float64(len(texts)))
			}
		})
	}
	wg.Wait()

	var ranked []string
	for len(results) > 0 {
		best := bestOf(results)
		ranked = append(ranked, best.Name)
		results = slices.DeleteFunc(results, func(r Result) bool { return r.Name == best.Name })
	}
	return ranked, failure
}

func bestOf(results []Result) Result {
	top := slices.MaxFunc(results, func(a, b Result) int { return cmp.Compare(a.SuccessRate, b.SuccessRate) })
	level := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.SuccessRate < top.SuccessRate-tie })
	return slices.MinFunc(level, func(a, b Result) int {
		if a.Recovered != b.Recovered {
			return map[bool]int{true: -1, false: 1}[a.Recovered]
		}
		attemptsA, _, _ := strings.Cut(a.Name, " ") // each text starts with its attempts, of one digit
		attemptsB, _, _ := strings.Cut(b.Name, " ")
		return cmp.Or(
			cmp.Compare(attemptsA, attemptsB),
			cmp.Compare(strings.Count(a.Name, "="), strings.Count(b.Name, "=")),
			cmp.Compare(a.P99, b.P99),
			cmp.Compare(a.Name, b.Name))
	})
}

// span returns o.Progress for the work between two shares of the whole, or nil.
func (o Options) span(from, to float64) func(float64) {
	if o.Progress == nil {
		return nil
	}
	return func(done float64) { o.Progress(from + done*(to-from)) }
}
