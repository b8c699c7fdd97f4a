package retrytest

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/google/go-cmp/cmp"
)

// An Option adjusts [Explore].
type Option func(*config)

type config struct {
	compare cmp.Options
	shown   map[Fault]error
	skips   []*regexp.Regexp
	pairs   bool
	reorder bool
	maxRuns int
}

func newConfig(opts []Option) config {
	c := config{
		compare: cmp.Options{cmp.Exporter(func(reflect.Type) bool { return true })},
		shown:   map[Fault]error{},
		maxRuns: 1000,
	}
	for _, opt := range opts {
		opt(&c)
	}
	return c
}

func (c *config) skipped(p plan) bool {
	return slices.ContainsFunc(c.skips, func(re *regexp.Regexp) bool { return re.MatchString(p.String()) })
}

// Compare says how to compare two states, for example without their serial ids. Unexported
// fields are compared unless opts ignore them.
func Compare(opts ...cmp.Option) Option {
	return func(c *config) { c.compare = append(c.compare, opts...) }
}

// WithError makes the fault f show as err, for a policy whose RetryIf knows only a client's
// own errors. An outage shows as [Refused] does, and a late request or a refused COMMIT as [LostReply].
// It panics if err is nil, or f is not one of the three constants.
func WithError(f Fault, err error) Option {
	if err == nil || f != Refused && f != LostReply && f != Aborted {
		panic(fmt.Errorf("retrytest: WithError(%q, %v): want Refused, LostReply or Aborted, and an error", f, err)) //nolint:errorlint // err may be nil
	}
	return func(c *config) { c.shown[f] = err }
}

// Skip leaves out the runs whose names, such as "bank.Charge@1=lost-reply", hold a match
// of the regular expression. It panics if that is invalid.
func Skip(pattern string) Option {
	re, err := regexp.Compile(pattern)
	if err != nil {
		panic(fmt.Errorf("retrytest: Skip: %w", err))
	}
	return func(c *config) { c.skips = append(c.skips, re) }
}

// Pairs follows each fault with each second one, in runs named "first+second". That reaches
// the code that only runs after a failure, such as a fallback or a refund.
func Pairs() Option { return func(c *config) { c.pairs = true } }

// Reorder adds the faults late1, late2 and so on. The caller sees a reset, and the request
// arrives just before the first, second or a further one of the later calls returns, retries included.
//
// A late function gets its arguments as they are by then, and not a copy. The function of a
// retry.Do, or one whose argument holds a stream, is never late, but a [Remote] inside it can be.
func Reorder() Option { return func(c *config) { c.reorder = true } }

// MaxRuns is how many runs with faults there may be, in place of 1,000. If more are needed,
// the test fails rather than leave some out. It panics if n is less than 1.
func MaxRuns(n int) Option {
	if n < 1 {
		panic(fmt.Errorf("retrytest: MaxRuns(%d): want 1 or more", n))
	}
	return func(c *config) { c.maxRuns = n }
}
