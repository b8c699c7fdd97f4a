package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry/internal/policytext"
)

// A value is a flag that can also say what it is set to, as text that it would accept.
// It says nothing if the setting plays no part.
type value struct {
	set  func(text string) error
	show func() string
}

func (v value) Set(text string) error {
	return v.set(strings.Join(strings.Fields(strings.ToLower(text)), " "))
}

// String is empty so that -h shows no default but the one in the flag's own words.
func (value) String() string { return "" }

// setter returns a flag's function, which stores forZero in place of zero, and
// refuses whatever is then not above zero.
func setter[T int | float64 | time.Duration](p *T, parse func(string) (T, error), forZero T) func(string) error {
	return func(text string) (err error) {
		if strings.Contains(text, ",") {
			return errors.New("it has a comma; write 1000 for a thousand, and decimals with a point")
		}
		*p, err = parse(text)
		if *p == 0 {
			*p = forZero
		}
		switch {
		case err != nil || *p > 0:
			return err
		case forZero > 0:
			return errors.New("want zero or more")
		default:
			return errors.New("want more than zero")
		}
	}
}

// orNone makes a flag's function store none for the word "none" and its like.
func orNone[T float64 | time.Duration](p *T, none T, set func(string) error) func(string) error {
	return func(text string) error {
		if policytext.IsNone(text) {
			*p = none
			return nil
		}
		return set(text)
	}
}

// parseNumber reads 1000, 1e3, 1_000 or 1k.
func parseNumber(text string) (float64, error) {
	text = strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	if thousands, ok := strings.CutSuffix(text, "k"); ok {
		text = thousands + "e3"
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errors.New("want a number in plain digits")
	}
	return n, nil
}

func parseCount(text string) (int, error) {
	n, err := parseNumber(text)
	if err == nil && (n != math.Trunc(n) || math.Abs(n) > math.MaxInt32) {
		err = errors.New("want a whole number under two billion")
	}
	return int(n), err
}

// parseSeed reads "08" as eight, where package flag would refuse it as bad octal.
func parseSeed(text string) (uint64, error) {
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		seed, err = strconv.ParseUint(text, 0, 64)
	}
	if err != nil {
		return 0, errors.New("want a whole number from 0, in plain digits")
	}
	return seed, nil
}

// parseRate reads 200, 200/s, 200 rps, 600/min or 100/10s as a number a second.
func parseRate(text string) (float64, error) {
	text = strings.NewReplacer(" per ", "/", "rps", "/s", "qps", "/s", "rpm", "/m", "req/", "/").Replace(text)
	number, unit, hasUnit := strings.Cut(text, "/")
	n, err := parseNumber(number)
	period := time.Second
	if err == nil && hasUnit {
		unit = strings.TrimSpace(unit)
		if !strings.ContainsAny(unit, "0123456789") {
			unit = "1" + unit
		}
		period, err = policytext.Duration(unit)
	}
	if err != nil || period <= 0 {
		return 0, errors.New("want a rate such as 200, 200/s or 600/min")
	}
	return n / period.Seconds(), nil
}

func parseChance(text string) (float64, error) {
	text, percent := strings.CutSuffix(text, "%")
	chance, err := parseNumber(text)
	if percent {
		chance /= 100
	}
	if err == nil && chance > 1 {
		err = errors.New("want at most 1, or 100%")
	}
	return chance, err
}

// leastChance stands for zero in a field where zero means "default".
const leastChance = math.SmallestNonzeroFloat64

// showNumber returns the shortest text that reads back as n.
func showNumber(n float64) string {
	if n == leastChance {
		return "0"
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

var quantile = regexp.MustCompile(`p(\d+)\s*[=:]`)

// parseLatency reads "40ms" or "p50=40ms,p99=400ms".
func parseLatency(text string, forZero time.Duration) (p50, p99 time.Duration, err error) {
	names, values := quantile.FindAllStringSubmatch(text, -1), quantile.Split(text, -1)
	if len(names) == 0 {
		err = setter(&p50, policytext.Duration, forZero)(text)
		return p50, 0, err
	}
	errForm := errors.New("want one time such as 40ms, or both of p50=40ms,p99=400ms")
	if len(names) != 2 || strings.TrimSpace(values[0]) != "" {
		return 0, 0, errForm
	}
	for i, name := range names {
		field := map[string]*time.Duration{"50": &p50, "99": &p99}[name[1]]
		if field == nil || *field != 0 {
			return 0, 0, errForm
		}
		if err := setter(field, policytext.Duration, 0)(strings.Trim(values[i+1], " \t,;")); err != nil {
			return 0, 0, fmt.Errorf("p%s: %w", name[1], err)
		}
	}
	return p50, p99, nil
}
