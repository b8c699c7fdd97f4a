// Retrysim shows what retry policies will do to a service.
//
// Usage:
//
//	retrysim tune [flags]
//	retrysim score [flags] POLICY...
//	retrysim SCENARIO [flags] POLICY...
//	retrysim schedule [-json] POLICY...
//
// The scenarios are outage, flaky, overload, chain, herd and contention. Each policy
// is one argument: the text of [retry.ParsePolicy], which may follow the word "recommended"
// or "ratelimited". Run "retrysim COMMAND -h" for the flags. The exit status is 2 for bad
// input or a run that is too large, and 130 after an interrupt.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/robustretry/retry/retrysim"
)

const usage = `usage: retrysim COMMAND [flags] POLICY...

  tune        which policy is best for my service? It takes outage's flags
  score       each policy through every scenario, with a verdict. It takes them too

  outage      a busy server stalls: does it recover?
  flaky       attempts fail at random: what do retries buy?
  overload    a server sheds a surge with hints: how much work is useful?
  chain       services in a row: how many requests reach the bottom?
  herd        clients fail together: how high are the waves?
  contention  clients race to update one row: how much work is wasted?
  schedule    no simulation: each retry's shortest and longest wait

Each policy is one argument, such as 'attempts=4 base=100ms budget=adaptive', recommended,
ratelimited or 'recommended timeout=3s'. With none given, it compares a few typical ones.
"retrysim COMMAND -h" lists the flags.`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	status := exitStatus(run(ctx, os.Args[1:], os.Stdout, os.Stderr), os.Stderr)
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

// run writes results to out, and warnings and progress to stderr.
func run(ctx context.Context, args []string, out, stderr io.Writer) error {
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
	if name == "tune" && len(texts) > 0 {
		return fmt.Errorf("tune takes no policy, but got %.200q; outage compares policies of your own", texts[0])
	}
	if len(texts) == 0 {
		texts = cmd.typicalPolicies()
	}
	candidates, err := parsePolicies(texts)
	if err != nil {
		return err
	}
	switch name {
	case "schedule":
		return cmd.schedule(ctx, candidates, out)
	case "score":
		return cmd.score(ctx, candidates, out, stderr)
	}
	return cmd.simulate(ctx, candidates, out, stderr)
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

func (c *command) simulate(ctx context.Context, candidates []retrysim.Candidate, out, stderr io.Writer) (err error) {
	var results []retrysim.Result
	erase := c.showProgress(stderr)
	if c.name == "tune" {
		results, err = retrysim.Tune(ctx, *c.scenario.(*retrysim.Outage), c.options)
	} else {
		results, err = retrysim.Compare(ctx, c.scenario, candidates, c.options)
	}
	erase()
	if err != nil {
		return err
	}
	for _, note := range notes(results) {
		fmt.Fprintln(stderr, "retrysim: note:", note)
	}

	if c.json {
		err = writeJSON(out, c.records(results))
	} else {
		err = c.writeTable(out, results)
	}
	if err != nil || c.svg == "" {
		return err
	}
	// The chart comes last, so that a bad path does not lose the results.
	var chart bytes.Buffer
	if err := c.writeChart(&chart, results); err != nil {
		return err
	}
	if err := replaceFile(c.svg, chart.Bytes()); err != nil {
		return fmt.Errorf("-svg: %w", err)
	}
	return nil
}

func (c *command) score(ctx context.Context, candidates []retrysim.Candidate, out, stderr io.Writer) (err error) {
	var grades []retrysim.Grade
	erase := c.showProgress(stderr)
	if service := *c.scenario.(*retrysim.Outage); service == (retrysim.Outage{}) {
		grades, err = retrysim.Score(ctx, candidates, c.options)
	} else {
		grades, err = retrysim.ScoreService(ctx, service, candidates, c.options)
	}
	erase()
	switch {
	case err != nil:
		return err
	case c.json:
		return writeJSON(out, c.gradeRecords(grades))
	}
	return c.writeGrades(out, grades)
}

// showProgress makes the work show its progress, if stderr is a terminal.
func (c *command) showProgress(stderr io.Writer) (erase func()) {
	terminal := io.Discard
	if file, ok := stderr.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			terminal = file
		}
	}
	c.options.Progress, erase = progressLine(terminal)
	return erase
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
