// Package subtest lets our own tests watch a test fail, by running it in a process of its own.
package subtest

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const childVariable = "RETRY_SUBTEST_CHILD"

// A Result is what a test printed, under -v unless a flag says otherwise.
type Result struct {
	t      *testing.T
	Output string
}

// Run runs body as the test t of another process, with more flags of the test binary.
// In that process it does not return, so each call in one test must have the same body.
func Run(t *testing.T, body func(*testing.T), flags ...string) Result {
	t.Helper()
	if os.Getenv(childVariable) != "" {
		body(t)
		t.SkipNow()
	}
	only := "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{only, "-test.v", "-test.timeout=2m"}, flags...)...)
	cmd.Env = append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() > 1 || strings.Contains(string(out), "DATA RACE") {
		t.Fatalf("%v\n%s", err, out)
	}
	return Result{t, string(out)}
}

// Runs returns the sorted names of the subtests with a verdict, such as "FAIL".
func (r Result) Runs(verdict string) (names []string) {
	line := regexp.MustCompile("--- " + verdict + ": " + regexp.QuoteMeta(r.t.Name()) + `/(\S+)`)
	for _, match := range line.FindAllStringSubmatch(r.Output, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return names
}

// Failed checks that the test failed, that exactly the given subtests did, and returns r.
func (r Result) Failed(runs ...string) Result {
	r.t.Helper()
	slices.Sort(runs)
	if got := r.Runs("FAIL"); !slices.Equal(got, runs) || !strings.Contains(r.Output, "--- FAIL: "+r.t.Name()+" ") {
		r.t.Errorf("the runs %q failed, want %q and the test itself:\n%s", got, runs, r.Output)
	}
	return r
}

// Says checks that the output holds each text.
func (r Result) Says(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Output, text) {
			r.t.Errorf("the output lacks %q:\n%s", text, r.Output)
		}
	}
}
