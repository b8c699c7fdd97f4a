package retrysim

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/exp/stats"
)

const (
	tie  = 0.0025 // success rates that are this close count as the same
	lead = 0.01   // in a worse outage, where they vary more, it takes this much to break a tie
	harm = 0.03   // a success rate that is this far under that of no retries is a fault
)

// baselines holds the texts of the two policies against which Tune judges the others.
type baselines struct{ noRetries, recommended string }

// judge runs the policies and the baselines through a filled Outage and two worse ones, and
// finds their faults.
func (b baselines) judge(ctx context.Context, s Outage, texts []string, o Options) ([]entry, error) {
	longer := s
	if s.StallFor > 1 { // which means no stall
		longer.StallFor, longer.Duration = 3*s.StallFor, s.Duration+2*s.StallFor
	}
	higher := longer
	higher.Rate *= 1.2
	plans := []plan{s.uncheckedPlan(), longer.uncheckedPlan(), higher.uncheckedPlan()}

	entries, err := enter(ctx, plans, union(texts, b.noRetries, b.recommended), o)
	if err != nil {
		return nil, err
	}
	plain, found := find(entries, b.noRetries)
	if _, both := find(entries, b.recommended); !found || !both {
		return nil, fmt.Errorf("retrysim: %w: with a longer stall and a higher load, more than %d calls would be in progress at once; lower the rate", errTooLarge, maxInProgress)
	}
	for i, e := range entries {
		for j, where := range []string{"", " in a longer stall", " under a higher load"} {
			if !e.in[j].Recovered {
				entries[i].faults = append(entries[i].faults, "never recovers"+where)
			}
			if e.in[j].SuccessRate < plain.in[j].SuccessRate-harm {
				entries[i].faults = append(entries[i].faults, "worse than no retries"+where)
			}
		}
	}
	return entries, nil
}

func find(entries []entry, text string) (e entry, found bool) {
	i := slices.IndexFunc(entries, func(e entry) bool { return e.text == text })
	if i < 0 {
		return e, false
	}
	return entries[i], true
}

func byFaults(a, b entry) int { return cmp.Compare(len(a.faults), len(b.faults)) }

// rank returns the entries best first.
func rank(entries []entry) (ranked []entry) {
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(byFaults(a, b), cmp.Compare(b.in[0].SuccessRate, a.in[0].SuccessRate))
	})
	for len(entries) > 0 {
		top, best := entries[0], 0
		for i, e := range entries {
			if byFaults(e, top) > 0 || e.in[0].SuccessRate < top.in[0].SuccessRate-tie {
				break
			}
			if byCaution(e, entries[best]) < 0 {
				best = i
			}
		}
		ranked = append(ranked, entries[best])
		entries = slices.Delete(entries, best, best+1)
	}
	return ranked
}

// byCaution orders policies under which as many calls succeed.
func byCaution(a, b entry) int {
	switch {
	case spares(a.text) && !spares(b.text):
		return -1
	case spares(b.text) && !spares(a.text):
		return 1
	}
	for i := 1; i < len(a.in); i++ { // the worse outages
		if gap := a.in[i].SuccessRate - b.in[i].SuccessRate; math.Abs(gap) > lead {
			return cmp.Compare(0, gap)
		}
	}
	return cmp.Or(
		cmp.Compare(policyOf(a.text).MaxAttempts, policyOf(b.text).MaxAttempts),
		cmp.Compare(a.in[0].P99, b.in[0].P99),
		cmp.Compare(a.text, b.text))
}

// report returns the results of the winners. They keep the order that other seeds gave
// them, unless their faults or the noise say otherwise.
func (b baselines) report(winners []entry) []Result {
	standard, _ := find(winners, b.recommended)
	for _, e := range winners {
		gain, noise := gainOver(standard.in[0], e.in[0])
		e.in[0].Tuning = &Tuning{
			Baseline:    map[string]string{b.noRetries: "no retries", b.recommended: "Recommended"}[e.text],
			LongerStall: e.in[1].SuccessRate, HigherLoad: e.in[2].SuccessRate,
			Gain: gain, Noise: noise, Verdict: strings.Join(e.faults, "; "),
		}
	}
	place := func(e entry) int {
		switch t := e.in[0].Tuning; {
		case t.Gain > t.Noise:
			return 0
		case e.text == b.recommended:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(winners, func(x, y entry) int { return cmp.Or(byFaults(x, y), place(x)-place(y)) })
	var given []*series
	for _, e := range winners {
		given = append(given, e.in[0])
	}
	return resultsOf(given)
}

// gainOver returns how much more often calls succeed in s than in base, and the half-width
// of a 95% interval around that. Their runs pair up, because they meet the same arrivals.
func gainOver(base, s *series) (gain, noise float64) {
	var gains []float64
	for i, t := range s.tallies {
		gains = append(gains, t.successRate()-base.tallies[i].successRate())
	}
	if len(gains) == 1 {
		return gains[0], tie
	}
	gain, deviation := stats.MeanAndStdDev(gains)
	n := float64(len(gains))
	students := 2 + 4.6/(n-1) // close to Student's t from three runs up
	return gain, max(tie, students*deviation/math.Sqrt(n))
}
