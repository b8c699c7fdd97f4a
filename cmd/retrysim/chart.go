package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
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
	titleRunes  = 56 // that fit beside a panel's summary
)

type chart struct {
	Scenario                      string
	Height, PlotWidth, PlotHeight int
	Times, Rates                  []tick
	Panels                        []panel
}

type tick struct {
	At    int
	Label string
}

type panel struct {
	Top                    int
	Policy, Title, Summary string
	Load, Successes        string // the points of polylines
}

func writeChart(w io.Writer, scenario string, results []retrysim.Result, recovers bool) error {
	peak := peakOf(results, func(r retrysim.Result) []float64 { return slices.Concat(r.Load, r.Successes) })
	times, end := axis(span(results[0]).Seconds(), 10, plotWidth)
	rates, top := axis(peak, 4, plotHeight)
	c := chart{
		Scenario: scenario, Height: headHeight + panelHeight*len(results) - 30,
		PlotWidth: plotWidth, PlotHeight: plotHeight, Times: times, Rates: rates,
	}
	for i, r := range results {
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
			Top: headHeight + panelHeight*i + plotHeight, Policy: label(r.Name), Title: label(r.Name),
			Summary: fmt.Sprintf("%.0f%% succeed, %.2f attempts per call", 100*r.SuccessRate, r.AttemptsPerCall),
			Load:    stairs(r.Load), Successes: stairs(r.Successes),
		}
		if runes := []rune(p.Title); len(runes) > titleRunes {
			p.Title = string(runes[:titleRunes-1]) + "…"
		}
		if recovers {
			p.Summary += ", recovery: " + recovery(r)
		}
		c.Panels = append(c.Panels, p)
	}
	return template.Must(template.New("chart").Parse(chartTemplate)).Execute(w, c)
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
