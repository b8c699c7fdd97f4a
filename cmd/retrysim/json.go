package main

import (
	"encoding/json"
	"io"
	"time"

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
	UsefulWork *float64  `json:"useful_work,omitempty"`
	QuotaUsed  *float64  `json:"quota_used,omitempty"`
	Refused    *float64  `json:"refused,omitempty"`
	Pace       []float64 `json:"pace_per_s,omitempty"`
	Scenario   string    `json:"scenario,omitempty"`
	Verdict    *string   `json:"verdict,omitempty"`
	*tuningRecord

	EffectivePolicy string            `json:"effective_policy"`
	Assumptions     map[string]string `json:"assumptions"`
	Model           string            `json:"model"`
}

type tuningRecord struct {
	Baseline         string  `json:"baseline"`
	LongerStall      float64 `json:"success_rate_longer_stall"`
	HigherLoad       float64 `json:"success_rate_higher_load"`
	Gain             float64 `json:"gain"`
	Noise            float64 `json:"noise"`
	BeatsRecommended bool    `json:"beats_recommended"`
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (c *command) recordOf(r retrysim.Result, scenario string) record {
	policy, _ := policyIn(r)
	rec := record{
		Policy: r.Name, Runs: r.Runs, SuccessRate: r.SuccessRate, AttemptsPerCall: r.AttemptsPerCall,
		P50: ms(r.P50), P99: ms(r.P99), Finish: ms(r.Finish), Step: ms(r.Step), Load: r.Load, Successes: r.Successes, Pace: r.Pace,
		EffectivePolicy: policy.String(), Assumptions: map[string]string{}, Model: modelOf(r.Assumed),
	}
	for _, s := range c.settingsOf(r) {
		rec.Assumptions[s.name] = s.value
	}
	if quotaOf(r) > 0 {
		rec.QuotaUsed, rec.Refused = &r.QuotaUsed, &r.Refused
	}
	if t := r.Tuning; t != nil {
		rec.Verdict = &t.Verdict
		rec.tuningRecord = &tuningRecord{t.Baseline, t.LongerStall, t.HigherLoad, t.Gain, t.Noise, t.Gain > t.Noise}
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
		records = append(records, c.recordOf(r, c.name))
	}
	return records
}

func (c *command) gradeRecords(grades []retrysim.Grade) (records []record) {
	for _, g := range grades {
		rec := c.recordOf(g.Result, g.Scenario)
		rec.Scenario, rec.Verdict = g.Scenario, &g.Verdict
		records = append(records, rec)
	}
	return records
}

func writeJSON[T any](w io.Writer, records []T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(records)
}
