package retry

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/robustretry/retry/internal/policytext"
)

const defaultBurst = 100

// ParsePolicy returns base with the fields that text names overridden:
//
//	attempts=5 base=100ms max=10s multiplier=2 jitter=full timeout=2s elapsed=1m budget=10% burst=100
//
// The keys are:
//
//	attempts    MaxAttempts: 1 or more, or unlimited
//	retries     the same, not counting the first attempt
//	base, max   BaseDelay and MaxDelay: a duration with a unit
//	multiplier  Multiplier: 1 or more
//	jitter      a percentage (ProportionalJitter), full, equal, decorrelated or none
//	timeout     AttemptTimeout: a duration, or none
//	elapsed     MaxElapsed: a duration, or none
//	budget      a new Budget: adaptive, the percentage that it earns, or none
//	burst       that budget's size; 100 unless given
//	pace        Pacer: adaptive for a new one, or none
//
// A key may also be spelled as its field is, such as max_attempts or BaseDelay. A unit may
// be spelled out, as in 5min, and "off" means none. More attempts do not lift the limit that
// base's Budget puts on retries, so for a loop that must not end start from [Forever].
//
// Pairs are separated by spaces, commas, semicolons or line ends. Letter case
// and spaces around "=" or before a unit do not matter. A ":" may stand for the
// "=", keys and values may be in quotes, and "#" starts a comment that runs to
// the end of its line. Empty text changes nothing. A Backoff in base is kept, and
// still replaces base and multiplier.
//
// An unknown or repeated key, a duration without a unit, a zero that would mean
// "default", text over 4 KiB and a result that fails [Policy.Validate] are errors.
// With an error, which names each key at fault, it returns base unchanged.
//
// Other errors are a percentage without "%", a decimal comma, several durations for one key as in
// "base=100ms 1s 10s" ("1m 30s" is one), and text in UTF-16. The keys attempts and retries count as
// the same key. The words "no", "false" and "disabled" mean none too.
func ParsePolicy(text string, base Policy) (Policy, error) {
	t, err := policytext.Split(text)
	if err != nil {
		return base, err
	}
	return applyText(t, base)
}

func applyText(t policytext.Text, base Policy) (Policy, error) {
	d := draft{Policy: base}
	var bad faults
	if t.Stray != "" {
		bad.add("%q is not key=value; the keys are %s", t.Stray, keyList())
	}
	givenAs := map[string]string{} // the key that set each field
	for _, pair := range t.Pairs {
		name, field := keyOf(pair), fieldOf(pair)
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == name })
		switch {
		case i < 0:
			bad.add("unknown key %q; the keys are %s", pair.Key, keyList())
		case givenAs[field] != "":
			bad.add("%s is repeated: %s is already given", pair.Key, givenAs[field])
		case !keys[i].set(&d, pair.Value):
			bad.add("%s is %q%s, want %s", pair.Key, pair.Value, keys[i].cause(pair.Value), keys[i].accepts)
		}
		givenAs[field] = pair.Key
	}
	switch burst := cmp.Or(d.burst, defaultBurst); {
	case d.adaptive:
		d.Budget = NewAdaptiveBudget(burst)
	case d.ratio > 0:
		d.Budget = NewBudget(d.ratio, burst)
	case d.burst > 0:
		bad.add("burst needs a budget beside it, such as budget=adaptive")
	}
	if err := cmp.Or(bad.err("policy text"), d.validate()); err != nil {
		return base, err
	}
	return d.Policy, nil
}

// cause names the usual causes of a refused value.
func (k key) cause(value string) string {
	if strings.Contains(value, ",") {
		return " (a comma separates pairs; write decimals with a point)"
	}
	_, err := policytext.Duration(value)
	switch {
	case !strings.HasPrefix(k.accepts, aDuration):
		return ""
	case errors.Is(err, policytext.ErrNoUnit):
		return " (the unit is missing)"
	case errors.Is(err, policytext.ErrSeveral):
		return " (that is several durations; the backoff grows by multiplier)"
	}
	return ""
}
