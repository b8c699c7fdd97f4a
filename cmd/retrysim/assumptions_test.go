package main

import (
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

// A result is the fields of the JSON that these tests read.
type result struct {
	Policy, Scenario, Baseline string
	Verdict                    *string
	EffectivePolicy            string  `json:"effective_policy"`
	SuccessRate                float64 `json:"success_rate"`
	P99                        float64 `json:"p99_ms"`
	Refused                    float64
	QuotaUsed                  float64   `json:"quota_used"`
	Pace                       []float64 `json:"pace_per_s"`
	Assumptions                map[string]string
}

func results(t *testing.T, args ...string) (rs []result) {
	t.Helper()
	if err := json.Unmarshal([]byte(output(t, append(args, "-json")...)), &rs); err != nil {
		t.Fatal(err)
	}
	return rs
}

// repeat runs a scenario with what a result says that it assumed.
func (r result) repeat(t *testing.T, scenario string) {
	t.Helper()
	args := []string{scenario, r.Policy}
	for name, value := range r.Assumptions {
		args = append(args, "-"+name, value)
	}
	if again := results(t, args...)[0]; again.SuccessRate != r.SuccessRate || again.P99 != r.P99 || len(r.Assumptions) == 0 {
		t.Errorf("%q gives %+v, want %+v", args, again, r)
	}
}

func TestEveryOutputStatesEveryFlag(t *testing.T) {
	for _, line := range []string{
		"outage -rate 7", "outage -rate 7 -latency p50=1s,p99=2s -stall-for 0 -timeout none", "flaky -calls 99 -failure-rate 0 -latency 0",
		"overload -capacity 10", "chain -calls 9 -signals up", "herd -clients 99", "contention -clients 3 -seed 5",
	} {
		file := filepath.Join(t.TempDir(), "chart.svg")
		args := append(strings.Fields(line), "attempts=2", "-svg", file)
		r, table := results(t, args...)[0], output(t, args...)
		r.repeat(t, args[0])

		svg, _ := os.ReadFile(file)
		chart := strings.Join(strings.Fields(tags.ReplaceAllString(string(svg), " ")), " ")
		set := flag.NewFlagSet("", flag.ContinueOnError)
		_, _ = newCommand(args[0], set)
		set.VisitAll(func(f *flag.Flag) {
			value, stated := r.Assumptions[f.Name]
			switch {
			case stated:
				mentions(t, table, " -"+f.Name+" "+value)
				mentions(t, chart, " -"+f.Name+" "+value)
			case f.Name == "json", f.Name == "svg":
			case f.Name == "capacity" && r.Assumptions["latency"] != "", f.Name == "latency" && r.Assumptions["capacity"] != "":
			default:
				t.Errorf("%s does not state -%s", line, f.Name)
			}
		})
		mentions(t, table, "base=1s max=10s multiplier=2 jitter=20%")
		mentions(t, r.EffectivePolicy, "attempts=2 base=1s")
	}
}

var tags = regexp.MustCompile("<[^>]*>")

func TestAnOutagesTimeoutCanBeTakenAway(t *testing.T) {
	// The stall is 10 s, so only a timeout makes a call fail.
	rs := results(t, "outage", "-rate=5", "attempts=1", "attempts=1 timeout=none", "recommended timeout=off")
	rs = append(rs, results(t, "outage", "-rate=5", "-timeout=none", "attempts=1")...)
	for i, r := range rs {
		if timed := i == 0; timed != (r.SuccessRate < 1) || timed != strings.Contains(r.EffectivePolicy, "timeout=1s") {
			t.Errorf("row %d is %+v", i, r)
		}
	}
}

func TestATimeoutBelowTheLatencyIsPointedOut(t *testing.T) {
	for policy, noted := range map[string]bool{"attempts=1": true, "attempts=1 timeout=none": false} {
		var stderr strings.Builder
		err := run(t.Context(), []string{"outage", "-rate=1", "-latency=30s", "-workers=60", policy}, io.Discard, &stderr)
		if err != nil || noted != strings.Contains(stderr.String(), "see -timeout") {
			t.Errorf("%s: %v, %q", policy, err, &stderr)
		}
	}
}

func TestEachRowOfScoreCanBeRepeated(t *testing.T) {
	rs := results(t, strings.Fields("score -rate 10 -latency 2s -workers 100 -runs 1 recommended")...)
	for _, r := range rs {
		r.repeat(t, r.Scenario)
	}
	if len(rs) != 6 || rs[0].SuccessRate != 1 || rs[0].Assumptions["latency"] != "2s" {
		t.Errorf("got %+v", rs)
	}
}

func TestEachRowOfTuneCanBePastedIntoOutage(t *testing.T) {
	service := strings.Fields("-rate 0.2 -duration 30s -stall-at 5s -latency 2s -workers 9")
	rs := results(t, append([]string{"tune"}, service...)...)
	for _, r := range rs {
		delete(r.Assumptions, "timeout") // so that outage has its default
		r.repeat(t, "outage")
	}
	if rs[0].Baseline != "Recommended" || rs[0].Verdict == nil || rs[0].SuccessRate != 1 {
		t.Errorf("the best is %+v", rs[0])
	}
	mentions(t, output(t, append([]string{"tune"}, service...)...), "Nothing beats Recommended by more than the noise. Keep it.", "-timeout none")
}

func TestAServiceWithAQuota(t *testing.T) {
	file := filepath.Join(t.TempDir(), "chart.svg")
	args := []string{"outage", "-rate=20", "-rate-limit=600/min", "-stall-for=0", "-runs=1", "-svg", file}
	mentions(t, output(t, args...), "QUOTA USED  REFUSED", "\nratelimited  ", "-rate-limit 10 ", "token bucket", aboutRateLimited)
	chart, _ := os.ReadFile(file)
	if mentions(t, string(chart), ">quota<", ">pace<", "of the quota used"); strings.Count(string(chart), `class="pace"`) != 1 {
		t.Errorf("want the pace in one panel of:\n%s", chart)
	}

	rs := results(t, append(args, "recommended", "RateLimited timeout=none")...)
	plain, paced := rs[0], rs[1]
	if plain.Refused < 0.4 || plain.Pace != nil || paced.Refused > 0.05 || paced.QuotaUsed < 0.85 || paced.SuccessRate != 1 || paced.Pace == nil {
		t.Errorf("got %+v", rs)
	}
	paced.repeat(t, "outage")
	mentions(t, paced.EffectivePolicy, retry.RateLimited().String())
}

func TestTheWordsOnRateLimitedAreTrue(t *testing.T) {
	_, text, _ := strings.Cut(aboutRateLimited, ":")
	p, _ := retry.ParsePolicy(text, retry.Recommended())
	p.MaxRetryAfter = 2 * time.Minute
	mentions(t, p.String(), retry.RateLimited().String())
}
