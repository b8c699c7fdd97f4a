package retrysim

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
)

// A Tuning is what [Tune] found out about a policy, beyond its figures in the given outage.
type Tuning struct {
	// Baseline is "Recommended" or "no retries" for those two policies, and otherwise "".
	Baseline string

	// LongerStall is the share of calls that succeed if the stall is three times as long, and
	// HigherLoad if a fifth more calls arrive too. Calls then arrive for as much longer as the
	// stall lasts.
	LongerStall, HigherLoad float64

	// Gain is the success rate less Recommended's. Noise is how large a gain chance could
	// explain, and at least a quarter of a point.
	Gain, Noise float64

	// Verdict is "" if the policy survives all three outages. Otherwise it is clauses joined by
	// "; ". Each is "never recovers" or "worse than no retries", which is by over three points,
	// and goes on " in a longer stall" or " under a higher load" for those two outages.
	Verdict string
}

// Tune searches attempts, delays, jitter, timeouts and budgets, and under a RateLimit
// pacers, for the policies that serve s best. It returns the best three, and also no retries and the recommended
// policy, best first. Each Name is the whole policy, as text to apply to
// [retry.Recommended]. Tune adds no timeout of its own: if s.Timeout is set, the two
// baselines have it in their text.
//
// Best means the fewest clauses in [Tuning.Verdict], and then the highest share of calls that
// succeed. Among policies within a quarter of a point of that, it prefers one with a budget,
// then one that does better in the worse outages, and then the fewest attempts. Recommended
// comes first unless another policy has fewer clauses or beats it by more than the noise.
// A slow answer counts as a success, so set s.Deadline if your callers would not
// wait for one.
//
// The figures come from o.Runs runs on seeds that the search did not use. Tune works
// on all cores, and the same arguments give the same answer. Its errors are those of
// [Compare].
func Tune(ctx context.Context, s Outage, o Options) ([]Result, error) {
	return tune(ctx, s, o, effort{search: 20_000_000, scout: 50_000, judge: 300_000})
}

// An effort sizes a search. It counts calls and not time, so that a seed has one answer.
type effort struct {
	search int // in the whole search
	scout  int // for each policy in it
	judge  int // for each finalist, in each outage
}

func tune(ctx context.Context, s Outage, o Options, calls effort) ([]Result, error) {
	s.Timeout = cmp.Or(s.Timeout, noTimeout)
	b := baselines{noRetries + timeoutKey(s.Timeout), recommended + timeoutKey(s.Timeout)}
	p, err := prepare(s, []Candidate{candidateOf(b.noRetries), candidateOf(b.recommended)}, o)
	if err != nil {
		return nil, err
	}
	s = s.filled()
	scoutRuns, judgeRuns := min(max(calls.scout/p.calls, 1), 40), min(max(calls.judge/p.calls, 1), 200)
	seeds := rand.New(rand.NewPCG(o.Seed, 0))

	texts := searchSpace(s, seeds)
	const fewest = 16
	texts = texts[:min(max(calls.search/(p.calls*scoutRuns), fewest), len(texts))]
	scouted, err := enter(ctx, []plan{p}, texts, Options{Runs: scoutRuns, Seed: seeds.Uint64(), Progress: o.span(0, 0.5)})
	if err != nil {
		return nil, err
	}

	// The finalists meet new arrivals, because the best of many is partly the luckiest. Half of them
	// have a budget, because the best in a mild outage may all collapse in a worse one.
	half := min(max(calls.search/(10*p.calls), 2), 7)
	ranked := textsOf(rank(scouted))
	sparing := slices.DeleteFunc(slices.Clone(ranked), func(text string) bool { return !spares(text) })
	texts = union(first(half, ranked), first(half, sparing)...)
	judged, err := b.judge(ctx, s, texts, Options{Runs: judgeRuns, Seed: seeds.Uint64(), Progress: o.span(0.5, 0.85)})
	if err != nil {
		return nil, err
	}

	// The winners meet new arrivals once more, for the figures that are reported.
	ranked = textsOf(rank(judged))
	chosen := union(first(3, ranked), b.noRetries, b.recommended)
	ranked = slices.DeleteFunc(ranked, func(text string) bool { return !slices.Contains(chosen, text) })
	o.Runs, o.Progress = cmp.Or(o.Runs, max(judgeRuns, 3)), o.span(0.85, 1)
	final, err := b.judge(ctx, s, ranked, o)
	if err != nil {
		return nil, err
	}
	return b.report(final), nil
}

func first(n int, texts []string) []string { return texts[:min(n, len(texts))] }

// An entry is how one policy fared.
type entry struct {
	text   string
	in     []*series // each outage, the given one first
	faults []string  // the clauses of its verdict
}

func textsOf(entries []entry) (texts []string) {
	for _, e := range entries {
		texts = append(texts, e.text)
	}
	return texts
}

// enter runs each policy under each plan, on all cores. It leaves out a policy whose run passes a limit.
func enter(ctx context.Context, plans []plan, texts []string, o Options) ([]entry, error) {
	entries, errs := make([]entry, len(texts)), make([]error, len(texts)*len(plans))
	var progress sync.Mutex
	var done float64
	var wg sync.WaitGroup
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, text := range texts {
		entries[i] = entry{text: text, in: make([]*series, len(plans))}
		for j, p := range plans {
			part, reported := o, 0.0
			part.Progress = func(share float64) {
				progress.Lock()
				defer progress.Unlock()
				done, reported = done+share-reported, share
				o.Progress(min(done/float64(len(errs)), 1))
			}
			cores <- struct{}{}
			wg.Go(func() {
				defer func() { part.Progress(1); <-cores }()
				err := cmp.Or(ctx.Err(), p.check(candidateOf(text)))
				if err == nil {
					entries[i].in[j], err = playSeries(ctx, p, candidateOf(text), part)
				}
				if !errors.Is(err, errTooLarge) {
					errs[i*len(plans)+j] = err
				}
			})
		}
	}
	wg.Wait()
	return slices.DeleteFunc(entries, func(e entry) bool { return slices.Contains(e.in, nil) }), cmp.Or(errs...)
}
