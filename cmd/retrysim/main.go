// Retrysim shows what retry policies will do to a service.
//
// Usage:
//
//	retrysim SCENARIO [flags] POLICY...
//	retrysim schedule POLICY...
//
// The scenarios are outage, flaky, herd and contention. Each policy is one
// argument, in the text of [retry.ParsePolicy]. Run "retrysim SCENARIO -h" for
// the flags. The exit status is 2 for bad input or a run that is too large, and
// 130 after an interrupt.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysim"
)

const usage = `usage: retrysim SCENARIO [flags] POLICY...

  outage      a busy server stalls: does it recover?
  flaky       attempts fail at random: what do retries buy?
  herd        clients fail together: how high are the waves?
  contention  clients race to update one row: how much work is wasted?
  schedule    no simulation: each retry's shortest and longest wait

Each policy is one argument, such as 'attempts=4 base=100ms jitter=full budget=10%'.
With no policy given, it compares a few typical ones.
"retrysim SCENARIO -h" lists the flags.`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	terminal := io.Discard
	if info, err := os.Stderr.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		terminal = os.Stderr
	}
	status := exitStatus(run(ctx, os.Args[1:], os.Stdout, terminal), os.Stderr)
	stop()
	os.Exit(status)
}

func exitStatus(err error, stderr io.Writer) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, "retrysim: interrupted")
		return 130
	default:
		fmt.Fprintln(stderr, "retrysim:", strings.TrimPrefix(err.Error(), "retrysim: "))
		return 2
	}
}

// run writes results to out, and progress to terminal.
func run(ctx context.Context, args []string, out, terminal io.Writer) error {
	if len(args) == 0 {
		return fmt.Errorf("no scenario given\n%s", usage)
	}
	name := strings.ToLower(args[0])
	if word := strings.TrimLeft(name, "-"); word == "h" || word == "help" {
		_, err := fmt.Fprintln(out, usage)
		return err
	}

	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	cmd, err := newCommand(name, flags)
	if err != nil {
		return err
	}
	texts, err := parseAnywhere(flags, args[1:])
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(out, "usage: retrysim %s [flags] POLICY...\n", name)
		flags.SetOutput(out)
		flags.PrintDefaults()
		return nil
	} else if err != nil {
		return fmt.Errorf("%w (see retrysim %s -h)", err, name)
	}
	if len(texts) == 0 {
		texts = cmd.policies
	}
	candidates, err := parsePolicies(texts)
	if err != nil {
		return err
	}
	if cmd.scenario == nil {
		return writeSchedules(out, candidates)
	}
	return cmd.simulate(ctx, candidates, out, terminal)
}

// parseAnywhere parses flags on either side of the other arguments, and returns those.
func parseAnywhere(flags *flag.FlagSet, args []string) (rest []string, err error) {
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return rest, err
		}
		rest, args = append(rest, flags.Arg(0)), flags.Args()[1:]
	}
}

func parsePolicies(texts []string) ([]retrysim.Candidate, error) {
	var candidates []retrysim.Candidate
	for _, text := range texts {
		p, err := retry.ParsePolicy(text, retry.Policy{})
		if err != nil {
			return nil, fmt.Errorf("policy %.200q: %w", text, err)
		}
		candidates = append(candidates, retrysim.Candidate{Name: text, Policy: func() retry.Policy {
			if p.Budget == nil {
				return p
			}
			fresh, _ := retry.ParsePolicy(text, retry.Policy{}) // for a new bucket
			return fresh
		}})
	}
	return candidates, nil
}

func (c *command) simulate(ctx context.Context, candidates []retrysim.Candidate, out, terminal io.Writer) error {
	var erase func()
	c.options.Progress, erase = progressLine(terminal)
	results, err := retrysim.Compare(ctx, c.scenario, candidates, c.options)
	erase()
	if err != nil {
		return err
	}

	_, recovers := c.scenario.(*retrysim.Outage)
	if c.json {
		err = writeJSON(out, results)
	} else {
		err = writeTable(out, results, recovers)
	}
	if err != nil || c.svg == "" {
		return err
	}
	// The chart comes last, so that a bad path does not lose the results.
	var chart strings.Builder
	if err := writeChart(&chart, c.name, results, recovers); err != nil {
		return err
	}
	if err := os.WriteFile(c.svg, []byte(chart.String()), 0o666); err != nil {
		return fmt.Errorf("-svg: %w", err)
	}
	return nil
}

// progressLine returns functions that update and erase one line of a terminal.
// Short work shows nothing.
func progressLine(terminal io.Writer) (update func(float64), erase func()) {
	const interval = 300 * time.Millisecond
	last, width := time.Now(), 0
	update = func(done float64) {
		if time.Since(last) >= interval {
			width, _ = fmt.Fprintf(terminal, "\rsimulating: %3.0f%%", 100*done)
			last = time.Now()
		}
	}
	return update, func() {
		if width > 0 {
			fmt.Fprintf(terminal, "\r%*s\r", width+len("^C"), "")
		}
	}
}
