package retry

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A draft is a policy being read. Its budget is made last, from two keys.
type draft struct {
	Policy
	adaptive bool
	ratio    float64
	burst    int
}

// A key is one key of policy text. Its set reports whether the value was acceptable.
type key struct {
	name, accepts string
	set           func(d *draft, value string) bool
}

const aDuration = "a duration above zero with a unit, such as 100ms or 2s"

var keys = []key{
	{"attempts", "a whole number from 1, or unlimited", func(d *draft, v string) bool { return d.setAttempts(v, 0) }},
	{"retries", "a whole number from 0, or unlimited", func(d *draft, v string) bool { return d.setAttempts(v, 1) }},
	{"base", aDuration, func(d *draft, v string) bool { return setDuration(&d.BaseDelay, v) }},
	{"max", aDuration, func(d *draft, v string) bool { return setDuration(&d.MaxDelay, v) }},
	{"multiplier", "a number from 1, such as 1.5", (*draft).setMultiplier},
	{"jitter", "a percentage above 0% and up to 100%, full, equal, decorrelated or none", (*draft).setJitter},
	{"timeout", aDuration + ", or none", func(d *draft, v string) bool { return setLimit(&d.AttemptTimeout, v) }},
	{"elapsed", aDuration + ", or none", func(d *draft, v string) bool { return setLimit(&d.MaxElapsed, v) }},
	{"budget", "a percentage above 0%, such as 10%, adaptive, or none", (*draft).setBudget},
	{"burst", "a whole number from 1 to a billion", (*draft).setBurst},
}

func keyList() string {
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
	}
	return strings.Join(names, ", ")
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
	d.Budget, d.ratio, d.adaptive = nil, percentage(v), v == "adaptive"
	return d.ratio > 0 || d.adaptive || v == "none"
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
