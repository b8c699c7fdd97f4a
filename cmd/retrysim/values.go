package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// setter returns a flag's function, which stores forZero in place of zero, and
// refuses whatever is then not above zero.
func setter[T int | float64 | time.Duration](p *T, parse func(string) (T, error), forZero T) func(string) error {
	return func(text string) (err error) {
		*p, err = parse(strings.ToLower(strings.TrimSpace(text)))
		if numErr, ok := errors.AsType[*strconv.NumError](err); ok {
			return fmt.Errorf("%w; want plain digits, and a point only where decimals make sense", numErr.Err)
		}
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

func parseNumber(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func parseChance(text string) (float64, error) {
	text, percent := strings.CutSuffix(text, "%")
	chance, err := parseNumber(strings.TrimSpace(text))
	if percent {
		chance /= 100
	}
	if err == nil && chance > 1 {
		err = errors.New("want at most 1, or 100%")
	}
	return chance, err
}

// parseDuration allows a space between a number and its unit.
func parseDuration(text string) (time.Duration, error) {
	return time.ParseDuration(beforeUnit.ReplaceAllString(text, "$1"))
}

var (
	beforeUnit = regexp.MustCompile(`\s+([a-zµ])`)
	quantile   = regexp.MustCompile(`p(\d+)\s*[=:]`)
)

// parseLatency reads "40ms" or "p50=40ms,p99=400ms".
func parseLatency(text string) (p50, p99 time.Duration, err error) {
	text = strings.ToLower(text)
	names, values := quantile.FindAllStringSubmatch(text, -1), quantile.Split(text, -1)
	if len(names) == 0 {
		err = setter(&p50, parseDuration, 0)(text)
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
		if err := setter(field, parseDuration, 0)(strings.Trim(values[i+1], " \t,;")); err != nil {
			return 0, 0, fmt.Errorf("p%s: %w", name[1], err)
		}
	}
	return p50, p99, nil
}
