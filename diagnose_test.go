package retry_test

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

// These have the shapes of a driver's error and of gRPC's. The real ones are tried in the
// modules integration and retrygrpc.
type (
	sqlState   string
	grpcCode   uint32
	grpcStatus struct{ code grpcCode }
	applied    struct{ error }
)

func (s sqlState) Error() string           { return "SQLSTATE " + string(s) }
func (s sqlState) SQLState() string        { return string(s) }
func (c grpcCode) Error() string           { return fmt.Sprint("code ", uint32(c)) }
func (c grpcCode) GRPCStatus() *grpcStatus { return &grpcStatus{c} }
func (s *grpcStatus) Code() grpcCode       { return s.code }
func (applied) MayBeApplied() bool         { return true }
func (e applied) Unwrap() error            { return e.error }

var (
	errReset       = syscall.ECONNRESET
	errUnknownHost = &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}
)

// table returns the rows of the table in docs/errors.md whose first heading is given.
func table(t *testing.T, heading string) (rows [][]string) {
	_, text, _ := strings.Cut(string(must(os.ReadFile("docs/errors.md"))), "\n| "+heading+" |")
	text, _, _ = strings.Cut(text, "\n\n")
	for _, line := range strings.Split(text, "\n")[2:] {
		rows = append(rows, regexp.MustCompile(` ?\| ?`).Split(strings.ReplaceAll(strings.TrimSpace(line), "`", ""), -1)[1:])
	}
	if len(rows) == 0 {
		t.Fatalf("the table %q has no rows", heading)
	}
	return rows
}

// effects returns what follows from err under Recommended, in the words of the manual's table.
func effects(t *testing.T, err error) (retried, earns, signals string) {
	synctest.Test(t, func(t *testing.T) {
		p, s := recommended(), play(err, nil)
		p.Budget = halfSpent()
		_, _ = retry.Do(t.Context(), p, s.call)
		yes := map[bool]string{true: "Yes", false: "No"}
		retried, earns = yes[s.calls > 1], fmt.Sprintf("%.1f", p.Budget.Available()-50+float64(s.calls-1))

		serving, _ := retry.Serving(t.Context(), 1)
		_, err = retry.Do(serving, instant(), play(err).call)
		signals = yes[errors.Is(err, retry.ErrCallerRetrying)]
	})
	return retried, earns, signals
}

func TestTheManualsTableOfKinds(t *testing.T) {
	badCertificate := fetch(http.DefaultClient, serveTLS(t, nil, nil).URL)
	examples := map[string][]error{
		"KindUnknown":                   {errFlaky, io.EOF, fmt.Errorf("status 400: %s", "http2: client connection lost")},
		"KindUnknown, NotApplied":       {errUnknownHost, lookUp(t, 3), badCertificate},
		"KindAnswer":                    {statusError{404}, statusError{501}, grpcCode(5)},
		"KindTransient":                 {errReset, statusError{500}, driver.ErrBadConn, retry.Retryable(errFlaky), retry.Retryable(statusError{409})},
		"KindTransient, NotApplied":     {sqlState("40001")},
		"KindOverloaded":                {statusError{503}, context.DeadlineExceeded, grpcCode(14)},
		"KindOverloaded, NotApplied":    {sqlState("53300")},
		"KindThrottled":                 {statusError{429}, responding(403, "Retry-After", "1"), retry.After(grpcCode(8), second)},
		"KindOverloaded, will_not_pass": {grpcCode(4)},
		"KindThrottled, will_not_pass":  {grpcCode(8)},
	}
	rows := table(t, "Diagnosis")
	equal(t, "rows", len(rows), len(examples))
	for _, row := range rows {
		equal(t, row[0]+" has examples", len(examples[row[0]]) > 0, true)
		for _, err := range examples[row[0]] {
			d := retry.Diagnose(err)
			words := []string{"Kind" + strings.ToUpper(d.Kind.String()[:1]) + d.Kind.String()[1:], d.Veto, map[bool]string{true: "NotApplied"}[d.NotApplied]}
			retried, earns, signals := effects(t, err)
			got := []string{strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), ", "), retried, earns, signals}
			equal(t, err.Error(), got, []string{row[0], row[2], row[3], row[4]})
		}
	}
	equal(t, "nil", retry.Diagnose(nil), retry.Diagnosis{})
	equal(t, "Retryable(nil)", retry.Retryable(nil), nil)
}

func TestTheManualsTableOfReasons(t *testing.T) {
	type call struct {
		err    error
		change func(*retry.Policy)
		ctx    func(ctxT) (ctxT, func())
	}
	within := func(d time.Duration) func(ctxT) (ctxT, func()) {
		return func(ctx ctxT) (ctxT, func()) { return context.WithTimeout(ctx, d) }
	}
	calls := map[string]call{
		"server_stop":    {err: responding(503, "X-Should-Retry", "false")},
		"may_be_applied": {err: applied{errReset}},
		"used_up":        {err: errReset},
		"permanent":      {err: retry.Retryable(retry.Permanent(errReset))},
		"exhausted":      {err: &retry.Error{Reason: retry.ErrAttempts, Err: errReset}},
		"client_retried": {err: attemptsError{errReset, 2}},
		"not_retryable":  {err: verdictError{errReset, false}},
		"will_not_pass":  {err: grpcCode(8)},
		"too_large":      {err: errors.Join(errReset, selfish{})},
		"retries_off":    {err: errReset, change: func(p *retry.Policy) { p.MaxAttempts = 1 }},
		"answer":         {err: statusError{404}},
		"unknown":        {err: errFlaky},
		"retry_if":       {err: errReset, change: func(p *retry.Policy) { p.RetryIf = retry.Is(errFlaky) }},
		"attempts":       {err: errReset},
		"retry_after":    {err: retry.After(errReset, time.Hour)},
		"elapsed":        {err: errReset, change: func(p *retry.Policy) { p.MaxElapsed = 1 }},
		"deadline":       {err: errReset, ctx: within(second + ms)},
		"budget":         {err: errReset, change: func(p *retry.Policy) { p.Budget = emptyBudget() }},
		"caller_retrying": {err: errReset, change: func(p *retry.Policy) { p.Budget = nil }, ctx: func(ctx ctxT) (ctxT, func()) {
			ctx, _ = retry.Serving(ctx, 1)
			return ctx, func() {}
		}},
		"deadline_exceeded": {err: errReset, ctx: within(ms)},
		"canceled": {err: errReset, ctx: func(ctx ctxT) (ctxT, func()) {
			ctx, cancel := context.WithCancel(ctx)
			time.AfterFunc(ms, cancel)
			return ctx, cancel
		}},
	}
	rows := table(t, "Reason")
	equal(t, "rows", len(rows), len(calls))
	for _, row := range rows {
		bubble(t, row[0], func(t *testing.T) {
			c, p, ctx := calls[row[0]], recommended(), t.Context()
			var logs strings.Builder
			p.Logger = slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
			events := record(&p)
			if c.change != nil {
				c.change(&p)
			}
			if c.ctx != nil {
				var cancel func()
				ctx, cancel = c.ctx(ctx)
				defer cancel()
			}
			var body io.Reader
			if row[0] == "used_up" {
				body = io.MultiReader()
			}
			err := retry.WrapVoid1(func(ctxT, io.Reader) error { time.Sleep(second); return c.err }, p)(ctx, body)

			last := (*events)[len(*events)-1]
			equal(t, "the event's reason", last.Reason, row[0])
			equal(t, "the event's limit", last.MaxAttempts, cmp.Or(p.MaxAttempts, 4))
			_, gaveUp := err.(*retry.Error)
			gaveUp = gaveUp && err != c.err
			equal(t, "an *Error", gaveUp, strings.Contains(row[2], "*Error"))
			if !gaveUp {
				equal(t, "log lines", strings.Count(logs.String(), `msg="not retrying"`), 1)
				mentions(t, logs.String(), "reason="+row[0])
			}
		})
	}
}

func TestAServersStopWithRetriesOff(t *testing.T) {
	off, header := retry.Policy{MaxAttempts: 1, Logger: silent}, responding(503, "X-Should-Retry", "false")
	_, err := retry.Do(t.Context(), off, play(header).call)
	equal(t, "a header's comes back untouched", err, header)
	_, err = retry.Do(t.Context(), off, play(fmt.Errorf("%w", retry.ErrServerStop)).call)
	equal(t, "another protocol's", gaveUp(t, err).Reason, retry.ErrServerStop)
}

func TestOnlyPermanentAndAServersStopBindEveryRetryIf(t *testing.T) {
	for err, calls := range map[error]int{
		retry.Permanent(errReset): 1, responding(503, "X-Should-Retry", "false"): 1,
		&retry.Error{Reason: retry.ErrAttempts, Err: errReset}: 4, verdictError{errReset, false}: 4, grpcCode(8): 4,
		responding(429, "Retry-After", "3600"): 4, // the zero policy reads no header
	} {
		s := play(err)
		_, _ = retry.Do(t.Context(), instant(), s.call)
		equal(t, err.Error(), s.calls, calls)
	}
}

func TestARefusedDialUnderAnHTTPClientProvesNothing(t *testing.T) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = l.Close()
	_, dial := net.Dial("tcp", l.Addr().String())
	equal(t, "a dial", retry.Diagnose(dial), retry.Diagnosis{Kind: retry.KindTransient, NotApplied: true})
	equal(t, "a request", retry.Diagnose(fetch(http.DefaultClient, "http://"+l.Addr().String())), retry.Diagnosis{Kind: retry.KindTransient})
	equal(t, "the last of several", retry.Diagnose(&retry.Error{Attempts: 2, Reason: retry.ErrAttempts, Err: dial}).NotApplied, false)
}

// unwrapCounter counts the walks that pass through it.
type unwrapCounter struct {
	error
	walks *int
}

func (e unwrapCounter) Unwrap() error { *e.walks++; return e.error }

func TestAFailureIsWalkedOnce(t *testing.T) {
	for _, cause := range []error{responding(503, "Retry-After", "1"), statusError{404}, errors.Join(errReset, errFlaky)} {
		synctest.Test(t, func(t *testing.T) {
			walks, p := 0, recommended()
			p.Budget = halfSpent()
			logTo(&p)
			ctx, _ := retry.Serving(t.Context(), 0)
			s := play(unwrapCounter{cause, &walks})
			_, _ = retry.Do(ctx, p, s.call)
			equal(t, "walks", walks, s.calls)
		})
	}
}

func TestAMarkAtTheBottomOfAVeryDeepTreeCounts(t *testing.T) {
	err := retry.Permanent(errReset)
	for range 40_000 {
		err = errors.Join(err, errReset)
	}
	s := play(err)
	_, _ = retry.Do(t.Context(), instant(), s.call)
	equal(t, "calls", s.calls, 1)
}

// thicket is a join that holds itself many times over.
type thicket []error

func (thicket) Error() string     { return "thicket" }
func (e thicket) Unwrap() []error { return e }

func TestATreeThatCannotBeWalkedIsVetoed(t *testing.T) {
	wide := make(thicket, 1000)
	for i := range wide {
		wide[i] = wide
	}
	for _, err := range []error{selfish{}, forking{}, endless{}, wide, thicket(slices.Repeat([]error{errReset}, 1<<21))} {
		equal(t, "veto", retry.Diagnose(errors.Join(errReset, err)).Veto, "too_large")
	}
	equal(t, "methods that panic", retry.Diagnose(panicking{}), retry.Diagnosis{})
}

func TestDiagnoseAllocatesNothing(t *testing.T) {
	err := fmt.Errorf("x: %w", errors.Join(responding(503, "Retry-After", "1"), errReset))
	equal(t, "allocations", testing.AllocsPerRun(100, func() { retry.Diagnose(err) }), 0)
}

func TestAKilledSubprocessHasTimedOut(t *testing.T) {
	p, attempts := recommended(), 0
	p.AttemptTimeout, p.MaxAttempts, p.BaseDelay = 200*ms, 2, ms
	err := retry.DoVoid(t.Context(), p, func(ctx ctxT) error {
		attempts++
		return exec.CommandContext(ctx, "sleep", "60").Run()
	})
	equal(t, "attempts", attempts, 2)
	matches(t, err, context.DeadlineExceeded)
	equal(t, "its own error", retry.As[*exec.ExitError]()(err), true)
}

func TestAnAnswerAfterTheTimeoutIsStillAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := retry.DoVoid(t.Context(), timed(), func(ctxT) error { time.Sleep(minute); return statusError{404} })
		equal(t, "error", err, error(statusError{404}))
	})
}

// teaching returns a policy that knows errFlaky as d.
func teaching(d retry.Diagnosis) retry.Policy {
	p := recommended()
	p.Jitter, p.Budget = retry.NoJitter, halfSpent()
	p.Diagnose = func(err error) retry.Diagnosis {
		if errors.Is(err, errFlaky) {
			return d
		}
		return retry.Diagnosis{}
	}
	return p
}

func TestAPolicyLearnsAClientsErrors(t *testing.T) {
	limited := retry.Diagnosis{Kind: retry.KindThrottled, RetryAfter: 5 * second}
	bubble(t, "the hint and the budget follow", func(t *testing.T) {
		p, start := teaching(limited), time.Now()
		must(retry.Do(t.Context(), p, play(errFlaky, nil).call))
		equal(t, "waited", time.Since(start), 5*second)
		equal(t, "tokens", p.Budget.Available(), 50.1)
	})
	bubble(t, "the signals follow, and the caller gets the error bare", func(t *testing.T) {
		ctx, _ := retry.Serving(t.Context(), 1)
		_, err := retry.Do(ctx, teaching(limited), play(errFlaky).call)
		equal(t, "error", *gaveUp(t, err), retry.Error{Name: gaveUp(t, err).Name, Attempts: 1, Reason: retry.ErrCallerRetrying, Err: errFlaky})
	})
	bubble(t, "so do Next, and the stock classifiers inside others", func(t *testing.T) {
		for _, c := range []retry.Classifier{retry.Or(retry.Is(errOther), retry.IsRetryable), retry.And(retry.IsTransient, retry.Is(errFlaky))} {
			p := teaching(retry.Diagnosis{Kind: retry.KindTransient, RetryAfter: second})
			p.RetryIf, p.RetryAfter = c, nil
			wait, stop := p.Next(retry.Failure{Err: errFlaky, Attempt: 1})
			equal(t, "stop", stop, nil)
			equal(t, "wait", wait, second)
		}
	})
	bubble(t, "nested policies do not multiply", func(t *testing.T) {
		p, s := teaching(limited), play(errFlaky)
		_, _ = retry.Wrap(retry.Wrap(s.call, p), p)(t.Context())
		equal(t, "calls", s.calls, 4)
	})
	bubble(t, "it overrides a kind, and adds a veto but lifts none", func(t *testing.T) {
		for reason, c := range map[string]struct {
			d   retry.Diagnosis
			err error
		}{
			"answer":        {retry.Diagnosis{Kind: retry.KindAnswer}, errors.Join(errFlaky, errReset)},
			"will_not_pass": {retry.Diagnosis{Veto: "will_not_pass"}, errors.Join(errFlaky, errReset)},
			"no_credit":     {retry.Diagnosis{Kind: retry.KindThrottled, Veto: "no_credit"}, errFlaky},
			"permanent":     {limited, retry.Permanent(errFlaky)},
			"unknown":       {limited, errOther},
		} {
			p := teaching(c.d)
			events := record(&p)
			_, err := retry.Do(t.Context(), p, play(c.err).call)
			equal(t, "error", err, c.err)
			equal(t, "reason", (*events)[0].Reason, reason)
		}
	})
}

// The wordings of net/http and of drivers are parsed out of an error's text.
func FuzzErrorText(f *testing.F) {
	f.Add(`malformed HTTP response "HTTP/1"`)
	f.Add("http2: client connection lost")
	f.Fuzz(func(t *testing.T, text string) {
		retry.Diagnose(errors.New(text))
		if quoted := fmt.Errorf("status 400: %s", text); retry.IsRetryable(quoted) {
			t.Errorf("%q is retried", quoted)
		}
	})
}
