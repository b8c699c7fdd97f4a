package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/robustretry/retry/retrysim"
)

// A record is one policy's JSON. Users store it, so fields may be added but
// never renamed, removed or given another meaning.
type record struct {
	Policy          string    `json:"policy"`
	Runs            int       `json:"runs"`
	SuccessRate     float64   `json:"success_rate"`
	AttemptsPerCall float64   `json:"attempts_per_call"`
	P50             float64   `json:"p50_ms"`
	P99             float64   `json:"p99_ms"`
	Finish          float64   `json:"finish_ms"`
	Recovery        *float64  `json:"recovery_s"`
	Step            float64   `json:"step_ms"`
	Load            []float64 `json:"load_per_s"`
	Successes       []float64 `json:"successes_per_s"`

	// Only some commands have these.
	UsefulWork *float64 `json:"useful_work,omitempty"`
	Scenario   string   `json:"scenario,omitempty"`
	Verdict    *string  `json:"verdict,omitempty"`
}

func recordOf(r retrysim.Result, scenario string) record {
	ms := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	rec := record{
		Policy: r.Name, Runs: r.Runs, SuccessRate: r.SuccessRate, AttemptsPerCall: r.AttemptsPerCall,
		P50: ms(r.P50), P99: ms(r.P99), Finish: ms(r.Finish), Step: ms(r.Step), Load: r.Load, Successes: r.Successes,
	}
	if r.Recovered {
		rec.Recovery = new(r.Recovery.Seconds())
	}
	if scenario == "overload" {
		rec.UsefulWork = &r.UsefulWork
	}
	return rec
}

func (c *command) records(results []retrysim.Result) (records []record) {
	for _, r := range results {
		records = append(records, recordOf(r, c.name))
	}
	return records
}

func gradeRecords(grades []retrysim.Grade) (records []record) {
	for _, g := range grades {
		rec := recordOf(g.Result, g.Scenario)
		rec.Scenario, rec.Verdict = g.Scenario, &g.Verdict
		records = append(records, rec)
	}
	return records
}

func writeJSON(w io.Writer, records []record) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(records)
}

// outcome returns the name and the value of the figure that is particular to a scenario.
func outcome(scenario string, r retrysim.Result) (name, value string) {
	switch scenario {
	case "outage", "tune":
		return "recovery", recovery(r)
	case "overload":
		return "useful work", fmt.Sprintf("%.0f%%", 100*r.UsefulWork)
	}
	return "finish", brief(r.Finish)
}

func (c *command) writeTable(w io.Writer, results []retrysim.Result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	peak := peakOf(results, func(r retrysim.Result) []float64 { return r.Load })
	last, _ := outcome(c.name, results[0])
	fmt.Fprintf(table, "POLICY\tSUCCESS\tATTEMPTS/CALL\tP50\tP99\t%s\tLOAD OVER %s (TOP %.0f/s)\n", strings.ToUpper(last), brief(span(results[0])), peak)
	for _, r := range results {
		_, last = outcome(c.name, r)
		fmt.Fprintf(table, "%s\t%.2f%%\t%.2f\t%s\t%s\t%s\t%s\n",
			c.label(r.Name), 100*r.SuccessRate, r.AttemptsPerCall, brief(r.P50), brief(r.P99), last, sparkline(r.Load, peak))
	}
	if c.name == "tune" {
		s := c.scenario.(*retrysim.Outage)
		fmt.Fprintf(table, aboutTuning, 100*s.Utilization(), cmp.Or(s.Timeout, time.Second))
	}
	return table.Flush()
}

const aboutTuning = `
The best is first: the most calls succeed. Within a quarter of a point, a policy that
recovers wins, and then the simpler one. A slow answer is a success unless it misses
-deadline. The figures are from seeds that the search did not use.
The calls use %.0f%% of the capacity (see -rate). A policy that names no timeout was run
with timeout=%v (see -timeout). Paste one over retry.Policy{RetryIf: retry.IsRetryable}.
It fits this one outage: "retrysim score POLICY" shows how it fares in other troubles.
`

// label also points out the two policies beside which tune shows its choices.
func (c *command) label(text string) string {
	switch {
	case c.name == "tune" && text == recommended:
		return text + " # Recommended"
	case c.name == "tune" && text == "attempts=1":
		return text + " # no retries"
	}
	return label(text)
}

func writeGrades(w io.Writer, grades []retrysim.Grade) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POLICY\tSCENARIO\tSUCCESS\tATTEMPTS/CALL\tP99\tOUTCOME\tVERDICT")
	for _, g := range grades {
		figures := "-\t-\t-\t-"
		if g.Runs > 0 {
			name, value := outcome(g.Scenario, g.Result)
			figures = fmt.Sprintf("%.2f%%\t%.2f\t%s\t%s %s", 100*g.SuccessRate, g.AttemptsPerCall, brief(g.P99), name, value)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", label(g.Name), g.Scenario, figures, cmp.Or(g.Verdict, "-"))
	}
	return table.Flush()
}

// sparkline draws the highest value in each stretch, so that no wave is hidden.
// A stretch with nothing in it is a dot.
func sparkline(values []float64, top float64) string {
	const width = 40
	bars := []rune("·▁▂▃▄▅▆▇█")
	var line []rune
	for stretch := range slices.Chunk(values, (len(values)+width-1)/width) {
		line = append(line, bars[int(math.Ceil(slices.Max(stretch)/cmp.Or(top, 1)*8))])
	}
	return string(line)
}

func peakOf(results []retrysim.Result, series func(retrysim.Result) []float64) (peak float64) {
	for _, r := range results {
		peak = max(peak, slices.Max(series(r)))
	}
	return peak
}

func span(r retrysim.Result) time.Duration { return r.Step * time.Duration(len(r.Load)) }

func recovery(r retrysim.Result) string {
	if !r.Recovered {
		return "never"
	}
	return brief(r.Recovery)
}

// label returns policy text as one printable line.
func label(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	return cmp.Or(strings.Join(words, " "), "(default)")
}

// brief returns d to three or four digits.
func brief(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}
