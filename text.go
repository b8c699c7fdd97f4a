package retry

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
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
//	budget      a new Budget that earns this percentage, or none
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
func diagnose(s setting, value string) string {
	n, err := strconv.ParseFloat(value, 64)
	switch {
	case strings.Contains(value, ","):
		return " (a comma separates pairs; write decimals with a point)"
	case err == nil && n != 0 && strings.HasPrefix(s.accepts, aDuration):
		return " (the unit is missing)"
	case strings.HasPrefix(s.accepts, aDuration) && isList(value):
		return " (that is several durations; the backoff grows by multiplier)"
	}
	return ""
}

// A draft is a policy being read. Its budget is made last, from two keys.
type draft struct {
	Policy
	ratio float64
	burst int
}

// A setting is one key. Its set reports whether the value was acceptable.
type setting struct {
	key, accepts string
	set          func(d *draft, value string) bool
}

const aDuration = "a duration above zero with a unit, such as 100ms or 2s"

var settings = []setting{
	{"attempts", "a whole number from 1, or unlimited", func(d *draft, v string) bool { return d.setAttempts(v, 0) }},
	{"retries", "a whole number from 0, or unlimited", func(d *draft, v string) bool { return d.setAttempts(v, 1) }},
	{"base", aDuration, func(d *draft, v string) bool { return setDuration(&d.BaseDelay, v) }},
	{"max", aDuration, func(d *draft, v string) bool { return setDuration(&d.MaxDelay, v) }},
	{"multiplier", "a number from 1, such as 1.5", (*draft).setMultiplier},
	{"jitter", "a percentage above 0% and up to 100%, full, equal, decorrelated or none", (*draft).setJitter},
	{"timeout", aDuration + ", or none", func(d *draft, v string) bool { return setLimit(&d.AttemptTimeout, v) }},
	{"elapsed", aDuration + ", or none", func(d *draft, v string) bool { return setLimit(&d.MaxElapsed, v) }},
	{"budget", "a percentage above 0%, such as 10%, or none", (*draft).setBudget},
	{"burst", "a whole number from 1 to a billion", (*draft).setBurst},
}

func keyList() string {
	var keys []string
	for _, s := range settings {
		keys = append(keys, s.key)
	}
	return strings.Join(keys, ", ")
}

func (d *draft) setAttempts(v string, uncounted int) bool {
	n, err := strconv.Atoi(v)
	if v == "unlimited" {
		n, err = Unlimited, nil
	}
	d.MaxAttempts = min(n, Unlimited-uncounted) + uncounted
	return err == nil && d.MaxAttempts >= 1
}

func (d *draft) setMultiplier(v string) bool {
	var err error
	d.Multiplier, err = strconv.ParseFloat(v, 64)
	return err == nil && within(d.Multiplier, 1, math.MaxFloat64)
}

func (d *draft) setJitter(v string) (ok bool) {
	named := map[string]Jitter{"full": FullJitter, "equal": EqualJitter, "decorrelated": DecorrelatedJitter, "none": NoJitter}
	d.Jitter, ok = named[v]
	if !ok {
		d.Jitter, d.JitterFraction = ProportionalJitter, percentage(v)
		ok = 0 < d.JitterFraction && d.JitterFraction <= 1
	}
	return ok
}

func (d *draft) setBudget(v string) bool {
	d.Budget, d.ratio = nil, percentage(v)
	return d.ratio > 0 || v == "none"
}

func (d *draft) setBurst(v string) bool {
	n, err := strconv.Atoi(v)
	if err == nil && 1 <= n && n <= maxBurst {
		d.burst = n
	}
	return d.burst > 0
}

func setDuration(field *time.Duration, v string) bool {
	// A space may part a number from a unit, as in "1m 30 s", but "1 5s" is not 15s.
	isDigit := func(b byte) bool { return '0' <= b && b <= '9' }
	for i := 1; i < len(v)-1; i++ {
		if v[i] == ' ' && isDigit(v[i-1]) == isDigit(v[i+1]) {
			return false
		}
	}
	var err error
	*field, err = time.ParseDuration(strings.ReplaceAll(v, " ", ""))
	return err == nil && *field > 0 && !isList(v)
}

// isList reports whether v is several durations, as "100ms 1s 10s" is. The parts
// of one duration, such as "1m 30s", go from larger units to smaller.
func isList(v string) bool {
	var previous time.Duration
	for name := range strings.FieldsFuncSeq(v, func(r rune) bool { return !unicode.IsLetter(r) }) {
		unit, _ := time.ParseDuration("1" + name)
		if previous != 0 && unit >= previous {
			return strings.Contains(v, " ") // without spaces it is Go's own syntax for a sum
		}
		previous = unit
	}
	return false
}

func setLimit(field *time.Duration, v string) bool {
	*field = 0
	return v == "none" || setDuration(field, v)
}

// percentage returns "10%" as 0.1, and anything but a percentage above zero as 0.
func percentage(v string) float64 {
	number, ok := strings.CutSuffix(v, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !ok || err != nil || !within(n, 0, math.MaxFloat64) {
		return 0
	}
	return n / 100
}
