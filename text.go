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
	separators    = " ,;" // between pairs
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
//	budget      a new Budget: adaptive, the percentage that it earns, or none
//	burst       that budget's size; 100 unless given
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
func ParsePolicy(text string, base Policy) (Policy, error) {
	t, err := split(text)
	if err != nil {
		return base, err
	}
	return t.apply(base)
}

// A splitText is policy text, cut into its pairs.
type splitText struct {
	stray string // whatever stands before the first pair
	pairs []pair
}

func split(text string) (t splitText, err error) {
	if len(text) > maxPolicyText {
		return t, tooLong(len(text))
	}
	t.stray, t.pairs = splitPairs(text)
	return t, nil
}

func tooLong(size int) error {
	return fmt.Errorf("retry: invalid policy text: it is %d bytes long, want at most 4 KiB", size)
}

func (t splitText) String() string {
	words := []string{t.stray}
	for _, p := range t.pairs {
		words = append(words, p.key+"="+p.value)
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func (t splitText) apply(base Policy) (Policy, error) {
	d := draft{Policy: base}
	var bad faults
	if t.stray != "" {
		bad.add("%q is not key=value; the keys are %s", t.stray, keyList())
	}
	givenAs := map[string]string{} // the key that set each field
	for _, pair := range t.pairs {
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == pair.key })
		field := pair.field()
		switch {
		case i < 0:
			bad.add("unknown key %q; the keys are %s", pair.key, keyList())
		case givenAs[field] != "":
			bad.add("%s is repeated: %s is already given", pair.key, givenAs[field])
		case !keys[i].set(&d, pair.value):
			bad.add("%s is %q%s, want %s", pair.key, pair.value, diagnose(keys[i], pair.value), keys[i].accepts)
		}
		givenAs[field] = pair.key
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

type pair struct{ key, value string }

// field is the same for two keys that set the same thing.
func (p pair) field() string { return strings.Replace(p.key, "retries", "attempts", 1) }

// splitPairs returns the pairs in text, and whatever stands before the first.
// A value runs up to the next key, so that "1,5" is seen whole and refused
// rather than read as 1.
func splitPairs(text string) (stray string, pairs []pair) {
	text = colonsToEquals(unquote(normalize(text)))
	// Each piece but the last ends in a key, and what is left of it belongs to
	// the key before.
	pieces := strings.Split(text, "=")
	for i, piece := range pieces[:len(pieces)-1] {
		piece = strings.TrimSpace(piece)
		keyAt := strings.LastIndexAny(piece, separators) + 1
		pieces[i], pairs = piece[:keyAt], append(pairs, pair{key: unquote(piece[keyAt:])})
	}
	for i := range pairs {
		pairs[i].value = unquote(strings.TrimRight(pieces[i+1], separators))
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

// unquote returns text without the spaces, and one pair of quotes or braces, that
// surround it.
func unquote(text string) string {
	text = strings.TrimSpace(text)
	for _, ends := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}, {"{", "}"}} {
		inner, opened := strings.CutPrefix(text, ends[0])
		inner, closed := strings.CutSuffix(inner, ends[1])
		if opened && closed && !strings.Contains(inner, ends[1]) {
			return strings.TrimSpace(inner)
		}
	}
	return text
}

// colonsToEquals rewrites "key: value" as "key= value". It leaves a colon that
// follows no word, as in "base=1:30", to be refused with the rest of its value.
func colonsToEquals(text string) string {
	pieces := strings.SplitAfter(text, ":")
	for i, piece := range pieces[:len(pieces)-1] {
		piece = strings.TrimRight(piece, ": ")
		word := unquote(piece[strings.LastIndexAny(piece, separators)+1:])
		if word != "" && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz_-") == "" {
			pieces[i] = piece + "="
		}
	}
	return strings.Join(pieces, "")
}

// diagnose names the usual causes of a refused value.
func diagnose(k key, value string) string {
	n, err := strconv.ParseFloat(value, 64)
	switch {
	case strings.Contains(value, ","):
		return " (a comma separates pairs; write decimals with a point)"
	case err == nil && n != 0 && strings.HasPrefix(k.accepts, aDuration):
		return " (the unit is missing)"
	case strings.HasPrefix(k.accepts, aDuration) && isList(value):
		return " (that is several durations; the backoff grows by multiplier)"
	}
	return ""
}
