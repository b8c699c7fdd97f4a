package retry

import (
	"fmt"
	"strings"
	"time"
)

// faults collects what is wrong with some settings, so that one message can
// name it all. It allocates nothing while there are none.
type faults []string

const badAttempts = "MaxAttempts is %d, want 1 or more, Unlimited, or 0 for the default"

func (f *faults) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f *faults) ifNegative(field string, d time.Duration) {
	if d < 0 {
		f.negative(field, d)
	}
}

// negative is apart from ifNegative so that the check inlines: Do validates
// on every call.
//
//go:noinline
func (f *faults) negative(field string, d time.Duration) {
	f.add("%s is %v, want 0 or more", field, d)
}

func (f *faults) ifUnmade(b *Budget) {
	if b != nil && b.burst == 0 {
		f.add("Budget is a zero Budget, want one from NewBudget, or nil")
	}
}

func (f *faults) err(what string) error {
	if len(*f) == 0 {
		return nil
	}
	return fmt.Errorf("retry: invalid %s: %s", what, strings.Join(*f, "; "))
}

// within reports whether lo ≤ x ≤ hi, which NaN never is.
func within(x, lo, hi float64) bool { return lo <= x && x <= hi }

// mustPass panics on a failed check. It is for misuse that shows at start-up.
func mustPass(err error) {
	if err != nil {
		panic(err)
	}
}
