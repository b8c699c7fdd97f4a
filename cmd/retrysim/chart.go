package main

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/robustretry/retry/retrysim"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// The chart is a column of panels, one for each policy, on the same axes.
const (
	plotWidth   = 720
	plotHeight  = 120
	panelHeight = 195
	headHeight  = 75
	lineHeight  = 15
	lineRunes   = 100 // that fit in a line of a title
	noteRunes   = 125 // that fit in a line of a note
)

type chart struct {
	Scenario                      string
	Height, PlotWidth, PlotHeight int
	Times, Rates                  []tick
	Panels                        []panel
	Quota                         string // the height of its line, or "" if there is none
	Paced                         bool
	Notes                         []line
}

type tick struct {
	At    int
	Label string
}

type line struct {
	Y    int
	Text string
}

type panel struct {
	Top                   int
	Policy, Summary       string
	Title                 []line
	Load, Successes, Pace string // the points of polylines
}

func (c *command) writeChart(w io.Writer, results []retrysim.Result) error {
	quota := quotaOf(results[0])
	peak := max(quota, peakOf(results, func(r retrysim.Result) []float64 { return slices.Concat(r.Load, r.Successes, r.Pace) }))
	times, end := axis(span(results[0]).Seconds(), 10, plotWidth)
	rates, top := axis(peak, 4, plotHeight)
	picture := chart{
		Scenario: c.name, Height: headHeight - 30,
		PlotWidth: plotWidth, PlotHeight: plotHeight, Times: times, Rates: rates,
	}
	if quota > 0 {
		picture.Quota = fmt.Sprintf("%.1f", quota/top*plotHeight)
	}
	for _, r := range results {
		// Each value is a mean over its step, so it is drawn as a stair.
		stairs := func(values []float64) string {
			var points strings.Builder
			width := r.Step.Seconds() / end * plotWidth
			for i, v := range values {
				y := -v / top * plotHeight
				fmt.Fprintf(&points, "%.1f,%.1f %.1f,%.1f ", float64(i)*width, y, float64(i+1)*width, y)
			}
			return points.String()
		}
		p := panel{
			Policy:  labelOf(r),
			Summary: fmt.Sprintf("%.0f%% succeed, %.2f attempts per call", 100*r.SuccessRate, r.AttemptsPerCall),
			Load:    stairs(r.Load), Successes: stairs(r.Successes), Pace: stairs(r.Pace),
		}
		lines := wrap(p.Policy, lineRunes)
		for i, text := range lines {
			p.Title = append(p.Title, line{lineHeight*(i-len(lines)) - 10, text})
		}
		picture.Height += lineHeight*len(lines) + panelHeight
		p.Top = picture.Height + 30 - panelHeight + plotHeight
		if name, value := outcome(c.name, r); name != "finish" {
			p.Summary += ", " + name + ": " + value
		}
		p.Summary += quotaSummary(r)
		picture.Paced = picture.Paced || r.Pace != nil
		picture.Panels = append(picture.Panels, p)
	}
	for _, paragraph := range c.footnotes(results) {
		for _, text := range wrap(paragraph, noteRunes) {
			picture.Notes = append(picture.Notes, line{picture.Height + lineHeight, text})
			picture.Height += lineHeight
		}
	}
	picture.Height += lineHeight
	return template.Must(template.New("chart").Parse(chartTemplate)).Execute(w, picture)
}

// footnotes returns the paragraphs that stand under the panels.
func (c *command) footnotes(results []retrysim.Result) (paragraphs []string) {
	if c.name == "tune" {
		paragraphs = advice(results)[:1]
		for _, r := range results {
			if r.Tuning.Verdict != "" {
				paragraphs = append(paragraphs, r.Name+": "+r.Tuning.Verdict)
			}
		}
	}
	return append(paragraphs, c.assumptions(results)...)
}

// wrap cuts text into lines that fit, after a space where it can.
func wrap(text string, width int) (lines []string) {
	rest := []rune(text)
	for len(rest) > width {
		end := width
		for end > 0 && rest[end-1] != ' ' {
			end--
		}
		end = cmp.Or(end, width)
		lines, rest = append(lines, string(rest[:end])), rest[end:]
	}
	return append(lines, string(rest))
}

// axis returns about n ticks at round values, over a length in pixels, and the
// value at its end, which is at least limit.
func axis(limit float64, n, length int) (ticks []tick, end float64) {
	rough := cmp.Or(limit, 1) / float64(n)
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{2, 2.5, 2} { // 1, 2, 5, 10
		if step < rough {
			step *= factor
		}
	}
	steps := max(int(math.Ceil(limit/step)), 1)
	for i := range steps + 1 {
		ticks = append(ticks, tick{i * length / steps, strconv.FormatFloat(float64(i)*step, 'g', 6, 64)})
	}
	return ticks, float64(steps) * step
}

// replaceFile writes data in one step, so that a failure leaves the old file whole.
func replaceFile(name string, data []byte) error {
	mode := os.FileMode(0o666)
	if old, err := os.Stat(name); err == nil {
		if !old.Mode().IsRegular() { // such as /dev/stdout, which must not be replaced
			return os.WriteFile(name, data, mode)
		}
		mode = old.Mode().Perm()
		name, err = filepath.EvalSymlinks(name)
		if err != nil {
			return err
		}
	}
	temp := name + "." + rand.Text()[:8]
	defer os.Remove(temp)
	if err := os.WriteFile(temp, data, mode); err != nil {
		return err
	}
	return os.Rename(temp, name)
}
