package retry_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

// stopMark has the shape of retrygrpc's error for a pushback of -1.
type stopMark struct{ error }

func (e stopMark) Unwrap() error      { return e.error }
func (stopMark) Is(target error) bool { return target == retry.ErrServerStop }

func persistent() retry.Policy {
	p := retry.Forever()
	p.Logger = silent
	return p
}

func TestAConsumerOutlastsAnHoursOutage(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			p, back := persistent(), time.Now().Add(time.Hour)
			p.Rand = rand.New(rand.NewPCG(seed, 0)).Float64
			err := retry.DoVoid(t.Context(), p, retry.WrapVoid(func(ctxT) error {
				if time.Now().Before(back) {
					return statusError{503}
				}
				return nil
			}, recommended()))
			equal(t, "error", err, nil)
			equal(t, "back within 30 s", time.Since(back) <= 30*second, true)
		})
	}
}

func TestWhatEndsAPersistentCall(t *testing.T) {
	grpcStop := stopMark{retry.Permanent(grpcCode(14))}
	equal(t, "gRPC's stop is permanent", retry.IsPermanent(grpcStop), true)
	for outlasts, errs := range map[bool][]error{true: {
		io.EOF, grpcStop, &retry.Error{Reason: retry.ErrServerStop, Err: grpcStop},
		responding(503, "X-Should-Retry", "false"), fmt.Errorf("busy: %w", retry.ErrServerStop),
		&retry.Error{Reason: retry.ErrBudget, Err: errReset}, attemptsError{errReset, 3},
	}, false: {
		statusError{401}, errFlaky, retry.Permanent(errReset), retry.Permanent(io.EOF), applied{errReset}, grpcCode(8),
		retry.Permanent(grpcStop), stopMark{retry.Permanent(retry.Permanent(grpcCode(14)))}, verdictError{errReset, false},
	}} {
		for _, err := range errs {
			for _, retryIf := range []retry.Classifier{retry.IsRetryable, retry.And(retry.IsRetryable, retry.Not(retry.IsExhausted))} {
				bubble(t, err.Error(), func(t *testing.T) {
					p, want := persistent(), err
					p.RetryIf = retryIf
					if outlasts {
						want = nil
					}
					_, got := retry.Do(t.Context(), p, play(err, nil).call)
					equal(t, "error", got, want)
				})
			}
		}
	}
	bubble(t, "its context", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		start := time.Now()
		time.AfterFunc(time.Hour, cancel)
		_, err := retry.Do(ctx, persistent(), play(errReset).call)
		matches(t, err, context.Canceled)
		equal(t, "time", time.Since(start), time.Hour)
	})
}

func TestAPersistentCallCutsALongHintShort(t *testing.T) {
	wait, stop := retry.Forever().Next(retry.Failure{Err: responding(429, "Retry-After", "86400"), Attempt: 1})
	equal(t, "stop", stop, nil)
	equal(t, "wait", wait, time.Hour)
}

func TestAPersistentCallTakesNoPartInTheSignals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, respond := retry.Serving(t.Context(), 2)
		s, counts := play(errReset, responding(503, "X-Should-Retry", "false"), statusError{401}), ""
		_, _ = retry.Do(ctx, persistent(), func(ctx ctxT) (int, error) {
			counts += fmt.Sprint(retry.RemoteRetries(ctx))
			return s.call(ctx)
		})
		equal(t, "counts", counts, "222")
		equal(t, "the caller is told", respond(), false)
	})
}

func TestAPersistentCallsMemoryIsFlat(t *testing.T) {
	p, failures := persistent(), 0
	p.Backoff = instant().Backoff
	inner := recommended()
	inner.Backoff = p.Backoff
	var early, late int64
	_ = retry.DoVoid(t.Context(), p, retry.WrapVoid(func(ctxT) error {
		switch failures++; failures {
		case 2:
			early = heap()
		case 1_000_000:
			late = heap()
			return nil
		}
		return errReset
	}, inner))
	if late == 0 || late-early > 64<<10 {
		t.Errorf("the heap went from %d to %d bytes", early, late)
	}
}
