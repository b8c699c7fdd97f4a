package policytext

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// IsNone reports whether a value turns its setting off. "false" is among the words because
// some YAML libraries turn "off" and "no" into it.
func IsNone(value string) bool {
	return slices.Contains([]string{"none", "off", "no", "false", "disabled"}, value)
}

// Percentage returns "10%" as 0.1. It reports false for anything but a finite
// percentage of zero or more.
func Percentage(value string) (share float64, ok bool) {
	number, marked := strings.CutSuffix(value, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if marked && err == nil && 0 <= n && n <= math.MaxFloat64 {
		return n / 100, true
	}
	return 0, false
}

// The causes for which Duration refuses a value.
var (
	ErrNoUnit  = errors.New("the unit is missing")
	ErrSeveral = errors.New("that is several durations")

	errSyntax = errors.New("want a time such as 100ms, 1m30s or 5min, under 290 years")
)

// Duration reads a value in lower case as [time.ParseDuration] does. It also takes units
// that are spelled out, days, and spaces around a unit, as in "1 hour 30 min".
func Duration(value string) (time.Duration, error) {
	if n, err := strconv.ParseFloat(value, 64); err == nil && n != 0 {
		return 0, ErrNoUnit
	}
	sign, rest := cutWhile(value, func(r rune) bool { return r == '+' || r == '-' })
	if rest == "0" {
		return 0, nil
	}
	if rest == "" || len(sign) > 1 {
		return 0, errSyntax
	}
	var sum, previous time.Duration
	for rest != "" {
		var number, name string
		number, rest = cutWhile(rest, func(r rune) bool { return r == '.' || unicode.IsDigit(r) })
		name, rest = cutWhile(rest, unicode.IsLetter)
		part, unit := inUnits(number, name)
		if unit == 0 || part > math.MaxInt64-sum {
			return 0, errSyntax
		}
		// The parts of one duration go from larger units to smaller, so "100ms 1s" is a list.
		// Without spaces it is Go's own syntax for a sum.
		if previous != 0 && unit >= previous && strings.Contains(value, " ") {
			return 0, ErrSeveral
		}
		sum, previous = sum+part, unit
	}
	if sign == "-" {
		return -sum, nil
	}
	return sum, nil
}

// cutWhile returns the longest start of text whose runes all match, and what follows
// that and any spaces.
func cutWhile(text string, matches func(rune) bool) (start, rest string) {
	rest = strings.TrimLeftFunc(text, matches)
	return text[:len(text)-len(rest)], strings.TrimLeft(rest, " ")
}

// inUnits returns a number of the named unit, and that unit, which is zero if either is bad.
func inUnits(number, name string) (d, unit time.Duration) {
	times := time.Duration(1)
	switch name {
	case "msec", "msecs", "millis", "millisecond", "milliseconds":
		name = "ms"
	case "sec", "secs", "second", "seconds":
		name = "s"
	case "min", "mins", "minute", "minutes":
		name = "m"
	case "hr", "hrs", "hour", "hours":
		name = "h"
	case "d", "day", "days":
		name, times = "h", 24
	}
	d, err := time.ParseDuration(number + name)
	if err != nil || d > math.MaxInt64/times {
		return 0, 0
	}
	unit, _ = time.ParseDuration("1" + name)
	return times * d, times * unit
}
