package retry_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"testing"

	"github.com/robustretry/retry"
)

func fromJSON(text string) (retry.Settings, error) {
	var config struct{ Retry retry.Settings }
	err := json.Unmarshal([]byte(`{"retry": `+text+`}`), &config)
	return config.Retry, err
}

func TestSettingsFromJSON(t *testing.T) {
	want := retry.Policy{Name: "kept", MaxAttempts: 1_000_000, BaseDelay: 90 * second, Multiplier: 1.5}
	for _, text := range []string{
		`"attempts=1000000, base=1m30s multiplier=1.5 # why, oh why"`,
		`{"Attempts": 1e6, " base": "1m 30 S", "multiplier": 1.5}`,
	} {
		s := must(fromJSON(text))
		equal(t, text, must(s.Apply(retry.Policy{Name: "kept"})), want)
		again := must(fromJSON(string(must(json.Marshal(s)))))
		equal(t, "written and read again", must(again.Apply(retry.Policy{Name: "kept"})), want)
	}
	for _, nothing := range []string{"null", `""`, "{}"} {
		equal(t, nothing, must(must(fromJSON(nothing)).Apply(want)), want)
	}
	for text, want := range map[string]string{
		`{"atempts": 3}`:               `unknown key "atempts"`,
		`{"base": 100}`:                `base is "100" (the unit is missing)`,
		`{"base": "1s", "base": "2s"}`: "base is repeated",
		`{"base": "1s attempts=2"}`:    "base is",
		`{"base": "1s # or 2s"}`:       "base is",
		`{"timeout": null}`:            `timeout is ""`,
		`{"budget": {"burst": 5}}`:     "budget is",
		`{"": 1}`:                      `unknown key ""`,
		`5`:                            "not key=value",
	} {
		_, err := fromJSON(text)
		mentions(t, fmt.Sprint(err), want)
	}
}

func TestAFlagOverridesOnlyTheKeysThatItNames(t *testing.T) {
	s := must(fromJSON(`"attempts=2 base=1s budget=10% burst=5"`))
	flags := flag.NewFlagSet("app", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Var(&s, "retry", "")
	equal(t, "error", flags.Parse([]string{"-retry", "retries=4", "-retry", "budget=none"}), nil)
	equal(t, "settings", s.String(), "base=1s retries=4 budget=none")
	mentions(t, fmt.Sprint(s.Set("nonsense")), "not key=value")
	respelled := must(fromJSON(`{"max_attempts": 2, "budget": "10%", "burst": 5}`))
	equal(t, "other spellings", respelled.Set("attempts=3 budget=off"), nil)
	equal(t, "settings", respelled.String(), "attempts=3 budget=off")
	var sized retry.Settings
	equal(t, "a burst for an earlier budget", errors.Join(sized.Set("budget=adaptive"), sized.Set("burst=50")), nil)
	mentions(t, fmt.Sprint(flags.Parse([]string{"-retry", "max=1"})), "the unit is missing")
	equal(t, "after an error", s.String(), "base=1s retries=4 budget=none")
}

func TestApplyKeepsABudgetOfTheSameKind(t *testing.T) {
	for _, c := range []struct {
		budget *retry.Budget
		text   string
		kept   bool
	}{
		{retry.NewAdaptiveBudget(100), "attempts=2", true},
		{retry.NewAdaptiveBudget(100), "budget=Adaptive", true},
		{retry.NewAdaptiveBudget(100), "budget=adaptive burst=50", false},
		{retry.NewAdaptiveBudget(100), "budget=10%", false},
		{retry.NewBudget(0.29, 7), "budget=29% burst=7", true},
		{retry.NewBudget(0.29, 7), "budget=none", false},
	} {
		var s retry.Settings
		equal(t, "error", s.Set(c.text), nil)
		equal(t, c.text, must(s.Apply(retry.Policy{Budget: c.budget})).Budget == c.budget, c.kept)
	}
}

func TestAPolicyStillDecodesFromAJSONObject(t *testing.T) {
	var p retry.Policy
	equal(t, "error", json.Unmarshal([]byte(`{"MaxAttempts": 3}`), &p), nil)
	equal(t, "attempts", p.MaxAttempts, 3)
}

func FuzzSettings(f *testing.F) {
	f.Add(`{"attempts": 5, "base": "1m 30 s", "budget": "adaptive"}`)
	f.Add(`"attempts: '5'; jitter=30% # note"`)
	f.Fuzz(func(t *testing.T, text string) {
		var s retry.Settings
		if json.Unmarshal([]byte(text), &s) != nil {
			return
		}
		p := must(s.Apply(retry.Policy{}))
		equal(t, "as text", must(retry.ParsePolicy(s.String(), retry.Policy{})).String(), p.String())
		equal(t, "as the policy's text", must(retry.ParsePolicy(p.String(), retry.Policy{})).String(), p.String())
	})
}

func TestAHugeObjectOfSettingsGetsAShortRefusal(t *testing.T) {
	huge := map[string]int{}
	for i := range 100_000 {
		huge[fmt.Sprint("key", i)] = 1
	}
	var s retry.Settings
	_, applied := retry.Settings{huge}.Apply(retry.Policy{})
	for _, err := range []error{json.Unmarshal(must(json.Marshal(huge)), &s), applied} {
		mentions(t, err.Error()[:min(200, len(err.Error()))], "at most 4 KiB")
	}
}
