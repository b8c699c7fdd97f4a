package retry_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

func TestParsePolicyReadsTextAsPeopleTypeIt(t *testing.T) {
	const clean = "attempts=5 base=100ms max=10s multiplier=1.5 jitter=30% timeout=2s elapsed=1m30s"
	want := retry.Policy{
		MaxAttempts: 5, BaseDelay: 100 * ms, MaxDelay: 10 * second, Multiplier: 1.5, JitterFraction: 0.3,
		AttemptTimeout: 2 * second, MaxElapsed: 90 * second,
	}
	for _, text := range []string{
		clean,
		strings.ToUpper(clean),
		`"` + clean + `"`,
		strings.NewReplacer("=", `="`, " ", `" `).Replace(clean) + `"`,
		strings.NewReplacer("=", " = “", " ", "”, ").Replace(clean) + "”",
		strings.NewReplacer("=", ": ", " ", "\n").Replace(clean),
		`{"` + strings.NewReplacer("=", `":"`, " ", `", "`).Replace(clean) + `"}`,
		strings.NewReplacer("=", " : '", " ", "';", "1m30s", "1m 30 s").Replace(clean) + "'",
		"\uFEFF" + strings.ReplaceAll(clean, " ", "\r\n") + "\r\n",
		strings.ReplaceAll(clean, " ", ","),
		"# was attempts=9\n" + strings.ReplaceAll(clean, " ", " # checked\r"),
		" ;" + strings.ReplaceAll(clean, " ", " ; ") + ";",
		strings.NewReplacer(" ", "\u00a0", "=", "\t= ").Replace(clean),
		strings.NewReplacer("100ms", "100 ms", "1m30s", "1m 30s", "%", " %", "attempts=5", "retries=4").Replace(clean),
	} {
		got, err := retry.ParsePolicy(text, retry.Policy{Jitter: retry.FullJitter})
		equal(t, "error", err, nil)
		equal(t, text, got, want)
	}
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	base := retry.Recommended()
	base.AttemptTimeout, base.MaxElapsed = second, minute
	for text, plain := range map[string]string{
		"elapsed=5min":                          "elapsed=5m",
		"elapsed=1 hour 30 mins, max=2 Seconds": "elapsed=1h30m max=2s",
		"elapsed=1.5d base=20msec":              "elapsed=36h base=20ms",
		"jitter=0%":                             "jitter=none",
		"jitter=0.0 %":                          "jitter=none",
		"budget=off jitter=Off":                 "budget=none jitter=none",
		"timeout=false elapsed=disabled":        "timeout=none elapsed=none",
		"max_attempts=3":                        "attempts=3",
		"max-retries: 2":                        "attempts=3",
		"MaxAttempts=2 BaseDelay=1s MaxDelay=3s AttemptTimeout=4s MaxElapsed=5s": "attempts=2 base=1s max=3s timeout=4s elapsed=5s",
	} {
		got, err := retry.ParsePolicy(text, base)
		equal(t, text, fmt.Sprint(got, err), fmt.Sprint(retry.ParsePolicy(plain, base)))
	}
}

// The manual warns of this beside the key.
func TestManyAttemptsDoNotLiftTheBudget(t *testing.T) {
	for _, text := range []string{"attempts=500", "attempts=unlimited"} {
		p := must(retry.ParsePolicy(text, retry.Recommended()))
		f := retry.Failure{Err: os.ErrDeadlineExceeded}
		var stop error
		for stop == nil {
			f.Attempt++
			_, stop = p.Next(f)
		}
		equal(t, text, f.Attempt, 101)
		equal(t, "ErrBudget", errors.Is(stop, retry.ErrBudget), true)
	}
}

func TestParsePolicyKeepsWhatItDoesNotName(t *testing.T) {
	base := retry.Policy{Name: "n", MaxAttempts: 7, AttemptTimeout: second, MaxElapsed: minute, ResetAfter: time.Hour}
	for text, change := range map[string]func(*retry.Policy){
		"":                          func(*retry.Policy) {},
		" ,\n":                      func(*retry.Policy) {},
		"retries=0":                 func(p *retry.Policy) { p.MaxAttempts = 1 },
		"attempts=unlimited":        func(p *retry.Policy) { p.MaxAttempts = retry.Unlimited },
		"retries=unlimited":         func(p *retry.Policy) { p.MaxAttempts = retry.Unlimited },
		"timeout=none elapsed=none": func(p *retry.Policy) { p.AttemptTimeout, p.MaxElapsed = 0, 0 },
		"jitter=full":               func(p *retry.Policy) { p.Jitter = retry.FullJitter },
		"jitter=equal":              func(p *retry.Policy) { p.Jitter = retry.EqualJitter },
		"jitter=decorrelated":       func(p *retry.Policy) { p.Jitter = retry.DecorrelatedJitter },
		"jitter=none":               func(p *retry.Policy) { p.Jitter = retry.NoJitter },
	} {
		want := base
		change(&want)
		equal(t, text, must(retry.ParsePolicy(text, base)), want)
	}
}

func TestParsePolicyBudgets(t *testing.T) {
	base := retry.Policy{Budget: retry.NewBudget(1, 7)}
	budget := func(text string) *retry.Budget { return must(retry.ParsePolicy(text, base)).Budget }
	equal(t, "kept", budget("attempts=2") == base.Budget, true)
	equal(t, "removed", budget("budget=none") == nil, true)
	equal(t, "default burst", budget("budget=10%").Available(), 100)
	b := budget("burst=5 budget=25%")
	b.Withdraw()
	b.Deposit()
	equal(t, "tokens", b.Available(), 4.25)
}

var badTexts = map[string]string{
	"base=100":                         `base is "100" (the unit is missing), want a duration`,
	"timeout=2":                        "the unit is missing",
	"atempts=3":                        `unknown key "atempts"; the keys are attempts, retries, base, max, multiplier, jitter, timeout, elapsed, budget, burst`,
	"max=1s MAX=2s":                    "max is repeated",
	"attempts=3 retries=2":             "retries is repeated: attempts is already given",
	"attempts=0":                       `attempts is "0", want a whole number from 1`,
	"retries=-1":                       "retries is",
	"attempts=2.5":                     "attempts is",
	"attempts=99999999999999999999":    "attempts is",
	"attempts= base=1s":                `attempts is ""`,
	"attempts=5 full":                  `attempts is "5 full"`,
	"attempts 5":                       `"attempts 5" is not key=value`,
	"atempts: 5":                       `unknown key "atempts"`,
	`attempts="5`:                      "attempts is",
	`attempts="5 base=1s"`:             "attempts is",
	"base=1:30":                        `base is "1:30"`,
	"base=100ms 1s 10s":                "several durations",
	"max=1 s 2 s":                      "several durations",
	"timeout=1m30s 45s":                "several durations",
	"=5":                               `unknown key ""`,
	"base=0s":                          "base is",
	"base=0.1ns":                       "base is",
	"base=1 5s":                        "base is",
	"base=,5s":                         "write decimals with a point",
	"max=none":                         "max is",
	"max=-1s":                          "max is",
	"elapsed=0":                        "or none",
	"multiplier=0":                     "multiplier is",
	"multiplier=nan":                   "multiplier is",
	"multiplier=1,5":                   "write decimals with a point",
	"jitter=-1%":                       "or none",
	"attempts=3 max_attempts=4":        "max_attempts is repeated: attempts is already given",
	"base=1min 2min":                   "several durations",
	"base=1month":                      "base is",
	"elapsed=1d12":                     "elapsed is",
	"elapsed=999999d":                  "elapsed is",
	"budget=true":                      "budget is",
	"a\x00t\x00=\x005\x00":             "UTF-16",
	"jitter=0.2":                       "want a percentage",
	"jitter=101%":                      "jitter is",
	"budget=10":                        "want a percentage",
	"budget=0%":                        "budget is",
	"budget=inf%":                      "budget is",
	"budget=10% burst=0":               "burst is",
	"burst=5":                          "burst needs a budget",
	"budget=none burst=5":              "burst needs a budget",
	"jitter=decorrelated multiplier=3": "DecorrelatedJitter",
	"base=1 max=2":                     `; max is "2"`,
	strings.Repeat(" ", 4097):          "at most 4 KiB",
}

func TestParsePolicyNamesWhatIsWrong(t *testing.T) {
	base := retry.Policy{MaxAttempts: 7}
	for text, want := range badTexts {
		got, err := retry.ParsePolicy(text, base)
		mentions(t, fmt.Sprint(err), want)
		equal(t, "policy", got, base)
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add("attempts=5 base=100ms max=10s multiplier=2 jitter=20% timeout=2s elapsed=1m budget=10% burst=100")
	for text := range badTexts {
		f.Add(text)
	}
	// No field that has a default is zero here, so a zero in the result is a value that was lost.
	base := retry.Policy{MaxAttempts: 2, BaseDelay: 1, MaxDelay: 1, Multiplier: 1, JitterFraction: 1}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := retry.ParsePolicy(text, base)
		if err != nil {
			return
		}
		equal(t, "Validate", p.Validate(), nil)
		if p.MaxAttempts == 0 || p.BaseDelay == 0 || p.MaxDelay == 0 || p.Multiplier == 0 || p.JitterFraction == 0 {
			t.Errorf("%q turned a value into its default: %+v", text, p)
		}
	})
}
