package retry

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/policytext"
)

// String returns p as policy text, with the values that are in effect:
//
//	attempts=4 base=100ms max=10s multiplier=2 jitter=full timeout=none elapsed=none budget=adaptive burst=100 # RetryIf retry.IsRetryable
//
// Keys that do not apply are left out, and what text cannot express follows the
// "#". ParsePolicy(p.String(), p) behaves as p does, with a fresh budget and pacer.
func (p Policy) String() string {
	var t policytext.Text
	add := func(key, value string) { t.Pairs = append(t.Pairs, policytext.Pair{Key: key, Value: value}) }
	if p.MaxAttempts == Unlimited {
		add("attempts", "unlimited")
	} else {
		add("attempts", strconv.Itoa(p.maxAttempts()))
	}
	if p.Backoff == nil {
		add("base", p.baseDelay().String())
	}
	if p.Backoff == nil || p.MaxDelay != 0 {
		add("max", p.maxDelay().String())
	}
	if p.Backoff == nil && p.Jitter != DecorrelatedJitter {
		add("multiplier", strconv.FormatFloat(orDefault(p.Multiplier, defaultMultiplier), 'g', -1, 64))
	}
	add("jitter", p.jitterText())
	add("timeout", limitText(p.AttemptTimeout))
	add("elapsed", limitText(p.MaxElapsed))
	add("budget", p.Budget.text())
	if p.Budget != nil {
		add("burst", strconv.FormatInt(p.Budget.burst/token, 10))
	}
	if p.Pacer != nil {
		add("pace", "adaptive")
	}
	if remarks := p.remarks(); len(remarks) > 0 {
		return t.String() + " # " + strings.Join(remarks, ", ")
	}
	return t.String()
}

// LogValue makes a logger show p as [Policy.String] does.
func (p Policy) LogValue() slog.Value { return slog.StringValue(p.String()) }

// remarks describes the fields that are set and have no key.
func (p *Policy) remarks() (remarks []string) {
	add := func(set bool, format string, args ...any) {
		if set {
			remarks = append(remarks, fmt.Sprintf(format, args...))
		}
	}
	add(p.Name != "", "Name %.200q", p.Name)
	add(p.ResetAfter != 0, "ResetAfter %v", p.ResetAfter)
	add(p.MaxRetryAfter != 0, "MaxRetryAfter %v", p.MaxRetryAfter)
	add(p.Backoff != nil, "Backoff %.200s", funcname.Of(funcname.Entry(p.Backoff)))
	add(p.RetryIf != nil, "RetryIf %.200s", funcname.Of(funcname.Entry(p.RetryIf)))
	add(p.RetryAfter != nil, "RetryAfter set")
	add(p.Rand != nil, "Rand set")
	return remarks
}

func (p *Policy) jitterText() string {
	if p.Jitter != ProportionalJitter {
		return strings.ToLower(strings.NewReplacer("NoJitter", "none", "Jitter", "").Replace(p.Jitter.String()))
	}
	fraction := orDefault(p.JitterFraction, defaultJitterFraction)
	return percentText(fraction, func(read float64) bool { return read == fraction })
}

func limitText(d time.Duration) string {
	if d == 0 {
		return "none"
	}
	return d.String()
}

func (b *Budget) text() string {
	switch {
	case b == nil:
		return "none"
	case b.adaptive:
		return "adaptive"
	case b.earned == 0:
		return "0.00000001%" // text refuses 0%, and this rounds down to it
	}
	return percentText(float64(b.earned)/token, func(read float64) bool { return inTokenUnits(read) == b.earned })
}

// percentText returns the shortest percentage that reads back as the same share.
func percentText(share float64, same func(read float64) bool) (text string) {
	const exact = 17 // digits that tell any two float64s apart
	for digits := 1; digits <= exact; digits++ {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*share, 'g', digits, 64), 64)
		text = strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
		if same(percentage(text)) {
			return text
		}
	}
	// Some shares are no float64 divided by 100, so settle on one that is.
	if near := percentage(text); near != share && near > 0 {
		return percentText(near, func(read float64) bool { return read == near })
	}
	return text
}
