package retry

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxPolicyText = 4 << 10
	defaultBurst  = 100
)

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
//	budget      a new Budget that earns this percentage, or none
//	burst       that budget's size; 100 unless given
//
// Pairs are separated by spaces, commas, semicolons or line ends. Letter case
// and spaces around "=" or before a unit do not matter, and "#" starts a
// comment that runs to the end of its line. Empty text changes nothing. A Backoff
// in base is kept, and still replaces base and multiplier.
//
// An unknown or repeated key, a duration without a unit, a zero that would mean
// "default", text over 4 KiB and a result that fails [Policy.Validate] are errors.
// With an error, which names each key at fault, it returns base unchanged.
func ParsePolicy(text string, base Policy) (Policy, error) {
	if len(text) > maxPolicyText {
		return base, fmt.Errorf("retry: invalid policy text: it is %d bytes long, want at most 4 KiB", len(text))
	}
	d := draft{Policy: base}
	var bad faults
	stray, pairs := splitPairs(text)
	if stray != "" {
		bad.add("%q is not key=value; the keys are %s", stray, keyList())
	}
	givenAs := map[string]string{} // the key that set each field
	for _, pair := range pairs {
		i := slices.IndexFunc(settings, func(s setting) bool { return s.key == pair.key })
		field := strings.Replace(pair.key, "retries", "attempts", 1)
		switch {
		case i < 0:
			bad.add("unknown key %q; the keys are %s", pair.key, keyList())
		case givenAs[field] != "":
			bad.add("%s is repeated: %s is already given", pair.key, givenAs[field])
		case !settings[i].set(&d, pair.value):
			bad.add("%s is %q%s, want %s", pair.key, pair.value, diagnose(settings[i], pair.value), settings[i].accepts)
		}
		givenAs[field] = pair.key
	}
	if d.ratio > 0 {
		d.Budget = NewBudget(d.ratio, cmp.Or(d.burst, defaultBurst))
	} else if d.burst > 0 {
		bad.add("burst needs a budget beside it, such as budget=10%%")
	}
	if err := cmp.Or(bad.err("policy text"), d.validate()); err != nil {
		return base, err
	}
	return d.Policy, nil
}

type pair struct{ key, value string }

// splitPairs returns the pairs in text, and whatever stands before the first.
// A value runs up to the next key, so that "1,5" is seen whole and refused
// rather than read as 1.
func splitPairs(text string) (stray string, pairs []pair) {
	text = normalize(text)
	const separators = " ,;"
	// Each piece but the last ends in a key, and what is left of it belongs to
	// the key before.
	pieces := strings.Split(text, "=")
	for i, piece := range pieces[:len(pieces)-1] {
		piece = strings.TrimSpace(piece)
		keyAt := strings.LastIndexAny(piece, separators) + 1
		pieces[i], pairs = piece[:keyAt], append(pairs, pair{key: piece[keyAt:]})
	}
	for i := range pairs {
		pairs[i].value = strings.TrimSpace(strings.TrimRight(pieces[i+1], separators))
	}
	return strings.Trim(pieces[0], separators), pairs
}

// normalize returns text in lower case, on one line, with single spaces and no
// comments.
func normalize(text string) string {
	text = strings.TrimPrefix(text, "\uFEFF") // the byte order mark of Windows editors
	var words []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		line, _, _ = strings.Cut(line, "#")
		words = append(words, strings.Fields(strings.ToLower(line))...)
	}
	return strings.Join(words, " ")
}

// diagnose names the usual causes of a refused value.
func diagnose(s setting, value string) string {
	switch n, err := strconv.ParseFloat(value, 64); {
	case strings.Contains(value, ","):
		return " (a comma separates pairs; write decimals with a point)"
	case err == nil && n != 0 && strings.HasPrefix(s.accepts, aDuration):
		return " (the unit is missing)"
	}
	return ""
}
