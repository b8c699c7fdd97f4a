package retry

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry/internal/policytext"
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
	{"jitter", "a percentage up to 100%, full, equal, decorrelated or none", (*draft).setJitter},
	{"timeout", aDuration + ", or none", func(d *draft, v string) bool { return setLimit(&d.AttemptTimeout, v) }},
	{"elapsed", aDuration + ", or none", func(d *draft, v string) bool { return setLimit(&d.MaxElapsed, v) }},
	{"budget", "a percentage above 0%, such as 10%, adaptive, or none", (*draft).setBudget},
	{"burst", "a whole number from 1 to a billion", (*draft).setBurst},
	{"pace", "adaptive or none", (*draft).setPace},
}

// keyOf returns the name that a pair's key has in keys. People also write the name of the
// field, in any of the styles max_attempts, max-attempts and MaxAttempts.
func keyOf(p policytext.Pair) string {
	switch name := strings.ReplaceAll(strings.ReplaceAll(p.Key, "_", ""), "-", ""); name {
	case "maxattempts", "maxretries", "maxelapsed":
		return strings.TrimPrefix(name, "max")
	case "basedelay", "maxdelay":
		return strings.TrimSuffix(name, "delay")
	case "attempttimeout":
		return "timeout"
	case "pacer":
		return "pace"
	}
	return p.Key
}

// fieldOf is the same for two pairs that set the same thing.
func fieldOf(p policytext.Pair) string { return strings.Replace(keyOf(p), "retries", "attempts", 1) }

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
	share, isPercentage := policytext.Percentage(v)
	switch {
	case policytext.IsNone(v), isPercentage && share == 0:
		d.Jitter = NoJitter
		return true
	case isPercentage:
		d.Jitter, d.JitterFraction = ProportionalJitter, share
		return share <= 1
	}
	d.Jitter, ok = map[string]Jitter{"full": FullJitter, "equal": EqualJitter, "decorrelated": DecorrelatedJitter}[v]
	return ok
}

func (d *draft) setBudget(v string) bool {
	d.Budget, d.ratio, d.adaptive = nil, percentage(v), v == "adaptive"
	return d.ratio > 0 || d.adaptive || policytext.IsNone(v)
}

func (d *draft) setBurst(v string) bool {
	n, err := strconv.Atoi(v)
	if err == nil && 1 <= n && n <= maxBurst {
		d.burst = n
	}
	return d.burst > 0
}

func (d *draft) setPace(v string) bool {
	d.Pacer = nil
	if v == "adaptive" {
		d.Pacer = NewPacer()
	}
	return d.Pacer != nil || policytext.IsNone(v)
}

func setDuration(field *time.Duration, v string) bool {
	var err error
	*field, err = policytext.Duration(v)
	return err == nil && *field > 0
}

func setLimit(field *time.Duration, v string) bool {
	*field = 0
	return policytext.IsNone(v) || setDuration(field, v)
}

// percentage returns "10%" as 0.1, and anything but a percentage above zero as 0.
func percentage(v string) float64 {
	share, _ := policytext.Percentage(v)
	return share
}
