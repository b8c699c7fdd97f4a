package main

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/robustretry/retry"
)

func retrysimRun(ctx context.Context, args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = exitStatus(run(ctx, args, &out, io.Discard), &errs)
	return out.String(), errs.String(), status
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, status := retrysimRun(t.Context(), args...)
	if status != 0 {
		t.Fatalf("%q: status %d: %s", args, status, stderr)
	}
	return stdout
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func TestEachScenarioHasADefaultComparison(t *testing.T) {
	mentions(t, output(t, "outage", "-runs=1"), "attempts=4 budget=10%", "RECOVERY", "never", "█")
	mentions(t, output(t, "Flaky", "-calls=1000"), "attempts=2", "FINISH")
	mentions(t, output(t, "herd", "-runs=1"), "jitter=full")
	mentions(t, output(t, "contention", "-runs=1"), "jitter=decorrelated")
	mentions(t, output(t, "--help"), "contention")
	mentions(t, output(t, "outage", "-h"), "-stall-for")
}

// These names are stored by users, and may never change.
func TestJSONFields(t *testing.T) {
	var got []map[string]any
	text := output(t, "flaky", "attempts=1", "-json", "attempts=2 jitter=none", "-calls=1", "-failure-rate=100%")
	if err := json.Unmarshal([]byte(text), &got); err != nil {
		t.Fatal(err)
	}
	for _, record := range got {
		for _, field := range []string{"effective_policy", "assumptions", "model"} { // assumptions_test.go has their values
			if record[field] == nil {
				t.Errorf("there is no field %s", field)
			}
			delete(record, field)
		}
		record["load_per_s"], record["successes_per_s"] = record["load_per_s"].([]any)[0], record["successes_per_s"].([]any)[0]
	}
	want := func(policy string, attempts, ms float64) map[string]any {
		return map[string]any{
			"policy": policy, "runs": 1.0, "success_rate": 0.0, "attempts_per_call": attempts, "p50_ms": ms, "p99_ms": ms,
			"finish_ms": ms, "recovery_s": nil, "step_ms": 2.0, "load_per_s": 500.0, "successes_per_s": 0.0,
		}
	}
	if diff := cmp.Diff([]map[string]any{want("attempts=1", 1, 10), want("attempts=2 jitter=none", 2, 1020)}, got); diff != "" {
		t.Error(diff)
	}
}

func TestZeroMeansZero(t *testing.T) {
	mentions(t, output(t, "flaky", "-calls=1000", "-failure-rate=0", "attempts=1"), "100.00%")
	mentions(t, output(t, "outage", "-runs=1", "-stall-for=0", "-json", "attempts=1"), `"recovery_s": 0,`)
}

func TestEachRunGetsAFreshBudgetAndTheSameSeedTheSameBytes(t *testing.T) {
	args := []string{"flaky", "-calls=10", "-failure-rate=1", "-runs=3", "-seed=7", "-json", "budget=10% burst=5"}
	first := output(t, args...)
	mentions(t, first, `"attempts_per_call": 1.5,`)
	if first != output(t, args...) || first == output(t, append(args, "-seed=8")...) {
		t.Error("want the same bytes for the same seed only")
	}
}

func TestBadInputExitsWith2(t *testing.T) {
	for args, want := range map[string]string{
		"":                                          "no scenario",
		"outrage":                                   `unknown scenario "outrage"`,
		"outage base=100":                           "unit is missing",
		"outage attempts=2 -nope":                   "-nope",
		"outage -duration 60":                       "the unit is missing",
		"outage -runs 0":                            "-runs: want more than zero",
		"outage -rate 1,5":                          "-rate: it has a comma",
		"flaky -failure-rate 20":                    "-failure-rate: want at most 1",
		"flaky -failure-rate nan":                   "-failure-rate",
		"flaky -latency -1s":                        "-latency: want zero or more",
		"flaky -calls 1000000000":                   "want 1 to 10000000",
		"outage -svg attempts=3":                    "want the name of a file",
		"outage -svg -json":                         "want the name of a file",
		"outage -latency 0":                         "-latency: want more than zero",
		"outage -latency p50=40ms":                  "both of",
		"outage -latency p50=1s,p95=2s":             "both of",
		"outage -latency p50=40,p99=1s":             "p50: the unit is missing",
		"outage -workers 0":                         "want more than zero",
		"outage -deadline 0":                        "want more than zero",
		"outage -latency 1s -workers 2 -capacity 3": "leave Capacity out",
		"chain -signals sideways":                   "want none, down, up or both",
		"tune attempts=2":                           "takes no policy",
		"schedule attempts=2 -runs 1":               "-runs",
		"outage -rate 1,000":                        "it has a comma",
		"outage -rate 200/x":                        "want a rate such as",
		"outage -workers 1.5":                       "want a whole number",
		"outage -stall-at none":                     "want a time such as",
		"outage -seed -1":                           "want a whole number from 0",
		"outage recommended,base=1":                 "the unit is missing",
		"chain -depth 30":                           "size limit of 20010000 attempts",
	} {
		stdout, stderr, status := retrysimRun(t.Context(), strings.Fields(args)...)
		if mentions(t, stderr, want); status != 2 || stdout != "" {
			t.Errorf("%q: status %d and output %q, want 2 and none", args, status, stdout)
		}
	}
}

func TestAnInterruptExitsWith130(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, command := range []string{"outage", "schedule", "score", "tune"} {
		if _, stderr, status := retrysimRun(ctx, command); status != 130 {
			t.Errorf("%s: status %d: %s", command, status, stderr)
		}
	}
}

func TestOnlyLongWorkShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		update, erase := progressLine(&terminal)
		update(0.1)
		time.Sleep(time.Second)
		update(0.5)
		erase()
		if got := terminal.String(); !strings.HasPrefix(got, "\rsimulating:  50%\r  ") {
			t.Errorf("the terminal got %q", got)
		}
	})
}

func TestPolicyTextStaysText(t *testing.T) {
	file := filepath.Join(t.TempDir(), "chart.svg")
	table := output(t, "herd", "-runs=1", "-svg", file, "attempts=2\r\n\t# </title><script>&\x1b\xff")
	table, _, _ = strings.Cut(table, "\n\n")
	if strings.Count(table, "\n") != 1 || strings.ContainsAny(table, "\t\r\x1b") {
		t.Errorf("the table is %q", table)
	}

	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Panels []struct {
			Title string     `xml:"title"`
			Lines []struct{} `xml:"polyline"`
		} `xml:"g"`
	}
	if err := xml.Unmarshal(text, &svg); err != nil || len(svg.Panels) != 1 || len(svg.Panels[0].Lines) != 2 {
		t.Fatalf("got %+v, %v; want one panel of two lines", svg, err)
	}
	mentions(t, svg.Panels[0].Title, "attempts=2 # </title><script>&")
	mentions(t, string(text), "time (s)", "per second", "successful calls")
}

func TestABadChartPathKeepsTheResults(t *testing.T) {
	stdout, stderr, status := retrysimRun(t.Context(), "herd", "-runs=1", "-svg", t.TempDir())
	mentions(t, stdout, "jitter=full")
	if mentions(t, stderr, "-svg"); status != 2 {
		t.Errorf("status %d, want 2", status)
	}
}

func TestSchedule(t *testing.T) {
	for policy, want := range map[string]string{
		"":                               "1 800ms 1.2s 2 1.6s 2.4s 3 3.2s 4.8s worst-case total: 8.4s of waiting, plus",
		"timeout=1s jitter=decorrelated": "1 1s 3s 2 1s 9s 3 1s 10s worst-case total: 22s of waiting, or 26s",
		"attempts=unlimited":             "5 on 8s 12s worst-case total: no limit",
		"attempts=9 elapsed=6s":          "3 3.2s 3.6s worst-case total: 6s",
		"attempts=unlimited multiplier=1 jitter=none budget=1% burst=7": "1 to 7 1s 1s worst-case total: 7s",
	} {
		mentions(t, strings.Join(strings.Fields(output(t, "schedule", policy)), " "), want)
	}
}

// The files hold what the first release wrote. Fields may only be added.
func TestStoredJSONKeepsItsMeaning(t *testing.T) {
	for scenario, flags := range map[string]string{"outage": "-runs=2", "flaky": "-calls=5000 -seed=7", "herd": "-runs=2", "contention": "-runs=3"} {
		var stored, got []map[string]any
		text, err := os.ReadFile(filepath.Join("testdata", scenario+"-1.json"))
		if err := errors.Join(err, json.Unmarshal(text, &stored)); err != nil {
			t.Fatal(err)
		}
		args := strings.Fields(scenario + " -json " + flags)
		for _, record := range stored {
			args = append(args, record["policy"].(string))
		}
		if err := json.Unmarshal([]byte(output(t, args...)), &got); err != nil {
			t.Fatal(err)
		}
		added := cmpopts.IgnoreMapEntries(func(field string, _ any) bool { _, old := stored[0][field]; return !old })
		if diff := cmp.Diff(stored, got, added, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Errorf("%s (-stored +got):\n%s", scenario, diff)
		}
	}
}

func TestTheRecommendedTextIsTheRecommendedPolicy(t *testing.T) {
	p, _ := retry.ParsePolicy(recommended, retry.Policy{})
	mentions(t, retry.Recommended().String(), p.String())
	mentions(t, output(t, "flaky", "-calls=10", " Recommended"), recommended)
}

func TestFlagsAsPeopleTypeThem(t *testing.T) {
	for typed, plain := range map[string]string{
		"outage|-rate|20/s":                                  "outage|-rate|20",
		"outage|--rate=1200 per minute":                      "outage|-rate|20",
		"outage|-rate|20 RPS|-capacity|1k":                   "outage|-rate|20|-capacity|1000",
		"outage|-rate|1|-duration|5min":                      "outage|-rate|1|-duration|5m",
		"outage|-rate|1|-duration|1m 30s":                    "outage|-rate|1|-duration|90s",
		"outage|-rate|1|-deadline|none":                      "outage|-rate|1",
		"outage|-rate|1|-stall-for|none":                     "outage|-rate|1|-stall-for|0",
		"outage|-rate|1|-seed|08":                            "outage|-rate|1|-seed|8",
		"outage|-rate|1|-seed|0x10":                          "outage|-rate|1|-seed|16",
		"flaky|-calls|1e2|-latency| P99 = 0.4 s; P50: 40MS ": "flaky|-calls|100|-latency|p50=40ms,p99=400ms",
		"chain|-calls|1|-latency|p50=40ms p99=400ms":         "chain|-calls|1|-latency|p50=40ms,p99=400ms",
		"flaky|-calls|1_00|Recommended timeout=3s":           "flaky|-calls|100|" + recommended + " timeout=3s",
		"flaky|-calls|100|recommended, attempts=2":           "flaky|-calls|100|base=100ms jitter=full budget=adaptive attempts=2",
	} {
		got, stderr, _ := retrysimRun(t.Context(), strings.Split(typed, "|")...)
		if want, _, _ := retrysimRun(t.Context(), strings.Split(plain, "|")...); got != want || got == "" {
			t.Errorf("%s gives %s%s, want %s", typed, got, stderr, want)
		}
	}
}

func TestScheduleAsJSON(t *testing.T) {
	text := strings.Join(strings.Fields(output(t, "schedule", "-json", "attempts=2", "attempts=unlimited")), " ")
	mentions(t, text, `"waits": [ { "first_retry": 1, "last_retry": 1, "shortest_ms": 800, "longest_ms": 1200 } ], "complete": true, "waiting_ms": 1200`,
		`"complete": false, "waiting_ms": null`)
}

func TestARateAboveTheCapacityIsPointedOut(t *testing.T) {
	for workers, want := range map[string]string{"8": "the rate is 140% of the capacity", "16": ""} {
		var stderr strings.Builder
		err := run(t.Context(), strings.Fields("outage -runs 1 -duration 30s -latency 40ms attempts=1 -workers "+workers), io.Discard, &stderr)
		if mentions(t, stderr.String(), want); err != nil || want == "" && stderr.Len() > 0 {
			t.Errorf("%s workers: %v, %q", workers, err, &stderr)
		}
	}
}

func TestTheNewerCommands(t *testing.T) {
	mentions(t, output(t, "overload", "-runs=1", "attempts=1"), "USEFUL WORK", "89%")
	mentions(t, output(t, "overload", "-runs=1", "-json", "attempts=1"), `"useful_work": 0.8`)
	mentions(t, output(t, "overload", "-runs=1", "-shed-cost=0", "attempts=1"), "100%")
	mentions(t, output(t, "chain", "-depth=3", "-signals", " Down", "-json", "attempts=4"), `"attempts_per_call": 10,`)
	mentions(t, output(t, "score", "-runs=1", "attempts=1"), "VERDICT", "gives up calls")
	mentions(t, output(t, "score", "-runs=1", "-json", "attempts=1"), `"scenario": "herd"`, `"verdict": ""`)
}

func TestLongLabelsAreWhole(t *testing.T) {
	file, long := filepath.Join(t.TempDir(), "chart.svg"), "attempts=2 # "+strings.Repeat("a long remark ", 12)+strings.Repeat("é", 130)
	output(t, "herd", "-runs=1", "-svg", file, long+" one", long+" two")
	text, _ := os.ReadFile(file)
	var svg struct {
		Lines []string `xml:"g>g>text>tspan"`
	}
	if err := xml.Unmarshal(text, &svg); err != nil || strings.Join(svg.Lines, "") != long+" one"+long+" two" || len(svg.Lines) != 8 {
		t.Errorf("got %q, %v", svg.Lines, err)
	}
}

func TestAChartReplacesTheOldFileInOneStep(t *testing.T) {
	dir := t.TempDir()
	file, other := filepath.Join(dir, "chart.svg"), filepath.Join(dir, "the same file")
	if err := errors.Join(os.WriteFile(file, []byte("old"), 0o600), os.Link(file, other)); err != nil {
		t.Fatal(err)
	}
	output(t, "herd", "-runs=1", "-svg", file)
	// If the old file was never written to, no failure can have cut it short.
	old, _ := os.ReadFile(other)
	chart, _ := os.ReadFile(file)
	if entries, _ := os.ReadDir(dir); string(old) != "old" || !strings.HasPrefix(string(chart), "<svg") || len(entries) != 2 {
		t.Errorf("the old file holds %.20q, the new %.20q, and there are %d files", old, chart, len(entries))
	}
}
