package main

import (
	"cmp"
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
	name, _ := outcome(c.name, results[0])
	rest := fmt.Sprintf("LOAD OVER %s (TOP %.0f/s)", brief(span(results[0])), peak)
	if c.name == "tune" {
		rest = "LONGER STALL\tHIGHER LOAD\tVERDICT"
	}
	if quotaOf(results[0]) > 0 {
		rest = "QUOTA USED\tREFUSED\t" + rest
	}
	fmt.Fprintf(table, "POLICY\tSUCCESS\tATTEMPTS/CALL\tP50\tP99\t%s\t%s\n", strings.ToUpper(name), rest)
	for _, r := range results {
		_, value := outcome(c.name, r)
		rest = sparkline(r.Load, peak)
		if t := r.Tuning; t != nil {
			rest = fmt.Sprintf("%.2f%%\t%.2f%%\t%s", 100*t.LongerStall, 100*t.HigherLoad, cmp.Or(t.Verdict, "-"))
		}
		if quotaOf(r) > 0 {
			rest = fmt.Sprintf("%.1f%%\t%.1f%%\t%s", 100*r.QuotaUsed, 100*r.Refused, rest)
		}
		fmt.Fprintf(table, "%s\t%.2f%%\t%.2f\t%s\t%s\t%s\t%s\n",
			labelOf(r), 100*r.SuccessRate, r.AttemptsPerCall, brief(r.P50), brief(r.P99), value, rest)
	}
	if c.name == "tune" {
		writeParagraphs(table, advice(results))
	}
	writeParagraphs(table, c.assumptions(results))
	return table.Flush()
}

// writeParagraphs writes an empty line, and then each paragraph. One that holds flags stays
// on one line, to be pasted.
func writeParagraphs(w io.Writer, paragraphs []string) {
	fmt.Fprintln(w)
	for _, text := range paragraphs {
		lines := []string{text}
		if strings.HasSuffix(text, ".") {
			lines = wrap(text, lineRunes)
		}
		for _, line := range lines {
			fmt.Fprintln(w, strings.TrimSpace(line))
		}
	}
}

// advice returns paragraphs that say what to make of the results of tune.
func advice(results []retrysim.Result) []string {
	best := results[0].Tuning
	beaten := slices.ContainsFunc(results, func(r retrysim.Result) bool { return r.Tuning.Gain > r.Tuning.Noise })
	var text string
	switch {
	case best.Gain > best.Noise:
		text = fmt.Sprintf("The first policy beats Recommended by %.2f points, and the noise is %.2f.", 100*best.Gain, 100*best.Noise)
	case beaten:
		text = "Nothing beats Recommended by more than the noise without faring worse in a worse outage."
	default:
		text = "Nothing beats Recommended by more than the noise."
	}
	switch {
	case best.Verdict != "":
		text += " None of these policies survives all three outages: see the verdicts."
	case best.Baseline == "Recommended":
		text += " Keep it."
	case best.Gain <= best.Noise:
		text += " The first policy survives an outage that Recommended does not."
	}
	return []string{text, "Each row is a whole policy, to apply to retry.Recommended(). LONGER STALL is the success with a stall three " +
		"times as long, and HIGHER LOAD with a fifth more calls too. The figures are from seeds that the search did not use. " +
		"A slow answer is a success unless it misses -deadline."}
}

// quotaSummary returns a clause to add to a result's other figures, or "" if it had no quota.
func quotaSummary(r retrysim.Result) string {
	if quotaOf(r) == 0 {
		return ""
	}
	return fmt.Sprintf(", %.0f%% of the quota used, %.0f%% of requests refused", 100*r.QuotaUsed, 100*r.Refused)
}

// labelOf also points out the two policies beside which tune shows its choices.
func labelOf(r retrysim.Result) string {
	if r.Tuning != nil && r.Tuning.Baseline != "" {
		return r.Name + " # " + r.Tuning.Baseline
	}
	return label(r.Name)
}

func (c *command) writeGrades(w io.Writer, grades []retrysim.Grade) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POLICY\tSCENARIO\tSUCCESS\tATTEMPTS/CALL\tP99\tOUTCOME\tVERDICT")
	var scenarios []string
	assumed := map[string]retrysim.Result{}
	for _, g := range grades {
		figures := "-\t-\t-\t-"
		if g.Runs > 0 {
			name, value := outcome(g.Scenario, g.Result)
			figures = fmt.Sprintf("%.2f%%\t%.2f\t%s\t%s %s", 100*g.SuccessRate, g.AttemptsPerCall, brief(g.P99), name, value) + quotaSummary(g.Result)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", label(g.Name), g.Scenario, figures, cmp.Or(g.Verdict, "-"))
		if !slices.Contains(scenarios, g.Scenario) {
			scenarios = append(scenarios, g.Scenario)
		}
		if assumed[g.Scenario].Runs == 0 {
			assumed[g.Scenario] = g.Result
		}
	}
	paragraphs := []string{"Assumed, as the commands that repeat each row and describe its model:"}
	for _, name := range scenarios {
		paragraphs = append(paragraphs, "retrysim "+name+" "+c.flagsOf(assumed[name]))
	}
	paragraphs = append(paragraphs, keysLeftOut(nil), "In the outage, -timeout applies to a policy that leaves out timeout.")
	if slices.ContainsFunc(grades, func(g retrysim.Grade) bool { return stockWord.MatchString(g.Name) }) {
		paragraphs = append(paragraphs, aboutRateLimited)
	}
	writeParagraphs(table, paragraphs)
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
