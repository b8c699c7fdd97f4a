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
}

func writeJSON(w io.Writer, results []retrysim.Result) error {
	ms := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	records := make([]record, len(results))
	for i, r := range results {
		records[i] = record{
			Policy: r.Name, Runs: r.Runs, SuccessRate: r.SuccessRate, AttemptsPerCall: r.AttemptsPerCall,
			P50: ms(r.P50), P99: ms(r.P99), Finish: ms(r.Finish), Step: ms(r.Step), Load: r.Load, Successes: r.Successes,
		}
		if r.Recovered {
			records[i].Recovery = new(r.Recovery.Seconds())
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(records)
}

func writeTable(w io.Writer, results []retrysim.Result, recovers bool) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	last := "FINISH"
	if recovers {
		last = "RECOVERY"
	}
	peak := peakOf(results, func(r retrysim.Result) []float64 { return r.Load })
	fmt.Fprintf(table, "POLICY\tSUCCESS\tATTEMPTS/CALL\tP50\tP99\t%s\tLOAD OVER %s (TOP %.0f/s)\n", last, brief(span(results[0])), peak)
	for _, r := range results {
		last = brief(r.Finish)
		if recovers {
			last = recovery(r)
		}
		fmt.Fprintf(table, "%s\t%.2f%%\t%.2f\t%s\t%s\t%s\t%s\n",
			label(r.Name), 100*r.SuccessRate, r.AttemptsPerCall, brief(r.P50), brief(r.P99), last, sparkline(r.Load, peak))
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
