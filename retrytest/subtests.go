package retrytest

import (
	"flag"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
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

// spelledOut returns the flag -run without its anchors and escapes.
func spelledOut() string {
	return strings.NewReplacer(`\`, "", "[+]", "+", "^", "", "$", "").Replace(runFlag())
}

// isAskedFor reports whether the flag -run spells out text.
func isAskedFor(text string) bool { return strings.Contains(spelledOut(), text) }

// isReplayOf reports whether the flag -run spells out the name of t, and then what looks like a run's.
// Any other pattern may be meant for another test, or for a subtest that is not a run.
func isReplayOf(t *testing.T) bool {
	run, ok := strings.CutPrefix(spelledOut(), t.Name()+"/")
	return ok && strings.Contains(run, "@") && !strings.Contains(run, "/")
}

// A selection is the runs with faults of all the explorations in one test.
type selection struct {
	planned []string
	ran     int // those that -run and -skip have let through
}

var selections sync.Map // from *testing.T to *selection, until that test ends

// requireARun keeps t from passing if the flags let no run with a fault through.
// It waits for the end of t, since they may ask for a run of a later Explore.
func requireARun(t *testing.T, planned []string, ran int) {
	t.Helper()
	entry, known := selections.LoadOrStore(t, new(selection))
	s, _ := entry.(*selection)
	s.planned, s.ran = append(s.planned, planned...), s.ran+ran
	if known {
		return
	}
	t.Cleanup(func() {
		t.Helper()
		selections.Delete(t)
		switch {
		case s.ran > 0:
		case isReplayOf(t):
			t.Errorf("retrytest: the flags -run and -skip match no run of this test, so nothing was replayed. "+
				"A change to the code can rename a run or remove it. Run the whole test, or one of:\n%s", strings.Join(s.planned, "\n"))
		default:
			t.Skip("retrytest: the flags -run and -skip leave no run with a fault")
		}
	})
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
