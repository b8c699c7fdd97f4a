package retrytest

import (
	"flag"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"testing"
)

// This file is what Explore needs of package testing: subtests, their output, and the flag -run.

// subtest is t.Run, with advice in place of its panic inside a synctest bubble.
func subtest(t *testing.T, name string, f func(*testing.T)) bool {
	t.Helper()
	defer func() {
		t.Helper()
		if v := recover(); v != nil {
			t.Fatalf("retrytest: %v. Explore needs subtests, so call synctest.Test inside the scenario.", v)
		}
	}()
	return t.Run(name, f)
}

// fail is t.Errorf without a file and a line, which would be ours and not the user's.
func fail(t *testing.T, format string, args ...any) {
	fmt.Fprintln(t.Output(), strings.TrimSpace(fmt.Sprintf(format, args...)))
	t.Fail()
}

// tell ends the output of a run that has failed.
func tell(t *testing.T, p plan, r *run) {
	for i, s := range p {
		fate := "The run never came to it."
		for _, fault := range r.faults {
			switch {
			case fault.step != i:
			case fault.retried:
				fate = "It was retried."
			case fault.reason != "":
				fate = fmt.Sprintf("The policy gave up (reason: %s).", fault.reason)
			default:
				fate = "It was not retried."
			}
		}
		fmt.Fprintf(t.Output(), "Fault: %s. %s\n", s.describe(), fate)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	fmt.Fprintf(t.Output(), "Replay: go test -run '%s'\n", strings.ReplaceAll(pattern, "'", `'\''`))
}

func runFlag() string { return flag.Lookup("test.run").Value.String() }

// failsFast reports whether no subtest will run after one has failed.
func failsFast() bool { return flag.Lookup("test.failfast").Value.String() == "true" }

// isAskedFor reports whether the flag -run spells out text.
func isAskedFor(text string) bool {
	return strings.Contains(strings.NewReplacer(`\`, "", "[+]", "+").Replace(runFlag()), text)
}

// namesThatMatch returns names for a subtest, one of which the flag -run lets through.
//
// Only a subtest has cleanups of its own, so the runs with no fault must be subtests even
// when -run asks for one other run. It matches a name level by level, and lets through all below its
// last level. So it accepts "<a match of its last levels>/name".
func namesThatMatch(name string) (names []string) {
	levels := strings.Split(runFlag(), "/")
	for i := len(levels) - 1; i > 0; i-- {
		if re, err := syntax.Parse(levels[i], syntax.Perl); err == nil {
			name = aMatch(re.Simplify()) + "/" + name
			names = append(names, name)
		}
	}
	return names
}

// aMatch returns a short text that re matches.
func aMatch(re *syntax.Regexp) (text string) {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		for r := '!'; r <= '~'; r++ {
			if ok, _ := regexp.MatchString(re.String(), string(r)); ok {
				return string(r)
			}
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "."
	case syntax.OpAlternate, syntax.OpCapture, syntax.OpPlus:
		return aMatch(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			text += aMatch(sub)
		}
	}
	return text
}
