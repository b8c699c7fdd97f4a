package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysim"
)

const (
	maxRetries = 1_000_000 // that a schedule follows
	maxRows    = 100
	forever    = time.Duration(math.MaxInt64)
)

// A schedule is the range of a policy's waits, for one call with a full budget.
type schedule struct {
	rows    []row
	retries int
	waiting time.Duration // at worst
	cut     bool          // the policy goes on past maxRetries
}

// A row is a stretch of retries that have the same range.
type row struct {
	first, last       int
	shortest, longest time.Duration
}

// scheduleOf asks Policy.Next about two calls, one that always draws the least
// and one the most. The first says how many retries there can be.
func scheduleOf(ctx context.Context, p retry.Policy) (s schedule) {
	lucky, unlucky := p, p
	lucky.Rand = func() float64 { return 0 }
	unlucky.Rand, unlucky.MaxElapsed, unlucky.Budget = func() float64 { return math.Nextafter(1, 0) }, 0, nil

	var elapsed, shortest, longest time.Duration
	for s.cut = true; s.retries < maxRetries && ctx.Err() == nil; s.retries++ {
		n := s.retries + 1
		var stop error
		shortest, stop = lucky.Next(retry.Failure{Err: os.ErrDeadlineExceeded, Attempt: n, Elapsed: elapsed, LastWait: shortest})
		if stop != nil {
			s.cut = false
			break
		}
		longest, _ = unlucky.Next(retry.Failure{Err: os.ErrDeadlineExceeded, Attempt: n, LastWait: longest})
		if p.MaxElapsed > 0 {
			longest = min(longest, p.MaxElapsed-elapsed)
		}
		elapsed, s.waiting = add(elapsed, shortest), add(s.waiting, longest)
		if i := len(s.rows) - 1; i >= 0 && s.rows[i].shortest == shortest && s.rows[i].longest == longest {
			s.rows[i].last = n
		} else {
			s.rows = append(s.rows, row{n, n, shortest, longest})
		}
	}
	if s.cut && p.MaxAttempts == retry.Unlimited && p.Budget == nil {
		s.waiting = forever
	}
	if p.MaxElapsed > 0 && (s.cut || s.waiting > p.MaxElapsed) {
		s.waiting = p.MaxElapsed
	}
	return s
}

func (c *command) schedule(ctx context.Context, candidates []retrysim.Candidate, w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	var records []scheduleRecord
	for i, candidate := range candidates {
		p := candidate.Policy()
		s := scheduleOf(ctx, p)
		if err := ctx.Err(); err != nil {
			return err
		}
		if c.json {
			records = append(records, s.record(candidate.Name, p))
			continue
		}
		if i > 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintf(table, "policy: %s\nRETRY\tSHORTEST\tLONGEST\n", label(candidate.Name))
		for _, r := range s.rows[:min(len(s.rows), maxRows)] {
			retries := strconv.Itoa(r.first)
			if r.last == maxRetries && s.cut {
				retries += " on"
			} else if r.last > r.first {
				retries += fmt.Sprint(" to ", r.last)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", retries, brief(r.shortest), brief(r.longest))
		}
		if len(s.rows) > maxRows {
			fmt.Fprintln(table, "(later retries are not listed)")
		}
		fmt.Fprintln(table, "worst-case total:", s.total(p))
	}
	if c.json {
		return writeJSON(w, records)
	}
	writeParagraphs(table, []string{scheduleModel, keysLeftOut(nil)})
	return table.Flush()
}

const scheduleModel = "Assumed: one call whose attempts all fail at once with no hint, and a full budget."

// A scheduleRecord is one policy's JSON, which is as stable as a record.
type scheduleRecord struct {
	Policy          string       `json:"policy"`
	EffectivePolicy string       `json:"effective_policy"`
	Model           string       `json:"model"`
	Waits           []waitRecord `json:"waits"`
	Complete        bool         `json:"complete"`   // Waits holds every retry
	Waiting         *float64     `json:"waiting_ms"` // at worst; nil if that has no limit or is not known
}

type waitRecord struct {
	First    int     `json:"first_retry"`
	Last     int     `json:"last_retry"`
	Shortest float64 `json:"shortest_ms"`
	Longest  float64 `json:"longest_ms"`
}

func (s schedule) record(name string, p retry.Policy) scheduleRecord {
	rec := scheduleRecord{Policy: name, EffectivePolicy: p.String(), Model: scheduleModel, Waits: []waitRecord{}, Complete: !s.cut && len(s.rows) <= maxRows}
	for _, r := range s.rows[:min(len(s.rows), maxRows)] {
		rec.Waits = append(rec.Waits, waitRecord{r.first, r.last, ms(r.shortest), ms(r.longest)})
	}
	if s.waiting != forever && (!s.cut || p.MaxElapsed > 0) {
		rec.Waiting = new(ms(s.waiting))
	}
	return rec
}

func (s schedule) total(p retry.Policy) string {
	switch {
	case s.waiting == forever:
		return "no limit"
	case s.cut && p.MaxElapsed == 0:
		return fmt.Sprintf("over %s, which is only the first %d retries", brief(s.waiting), maxRetries)
	case p.AttemptTimeout == 0:
		return brief(s.waiting) + " of waiting, plus the attempts, which have no timeout"
	}
	attempts := time.Duration(s.retries + 1)
	whole := add(s.waiting, min(p.AttemptTimeout, forever/attempts)*attempts)
	if p.MaxElapsed > 0 {
		whole = min(whole, add(p.MaxElapsed, p.AttemptTimeout))
	}
	return fmt.Sprintf("%s of waiting, or %s if attempts time out", brief(s.waiting), brief(whole))
}

// add saturates.
func add(a, b time.Duration) time.Duration { return a + min(b, forever-a) }
