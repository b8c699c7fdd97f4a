package retryotel_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryotel"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func observed() (retry.Policy, *sdkmetric.ManualReader) {
	reader := sdkmetric.NewManualReader()
	return retry.Policy{
		Name: "get", MaxAttempts: 3, Jitter: retry.NoJitter, Logger: slog.New(slog.DiscardHandler),
		Observer: must(retryotel.NewObserver(retryotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))),
	}, reader
}

// collect returns every data point as a line, sorted.
func collect(reader *sdkmetric.ManualReader) (lines []string) {
	var data metricdata.ResourceMetrics
	must(0, reader.Collect(context.Background(), &data))
	for _, m := range data.ScopeMetrics[0].Metrics {
		add := func(attrs attribute.Set, value string) {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", m.Name, m.Unit, attrs.Encoded(attribute.DefaultEncoder()), value))
		}
		switch points := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range points.DataPoints {
				add(p.Attributes, fmt.Sprint(p.Value))
			}
		case metricdata.Gauge[float64]:
			for _, p := range points.DataPoints {
				add(p.Attributes, fmt.Sprint(p.Value))
			}
		case metricdata.Histogram[float64]:
			for _, p := range points.DataPoints {
				add(p.Attributes, fmt.Sprintf("%d, sum %v, buckets from %v", p.Count, p.Sum, p.Bounds[0]))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func failing(times int, err error) func(context.Context) error {
	return func(ctx context.Context) error {
		if retry.Retries(ctx) < times {
			return err
		}
		return nil
	}
}

type typed struct{}

func (typed) Error() string     { return "secret" }
func (typed) ErrorType() string { return "quota" }

func TestMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, reader := observed()
		for _, f := range []func(context.Context) error{
			failing(0, nil),
			failing(1, retry.After(fmt.Errorf("secret: %w", syscall.ECONNRESET), 0)),
			failing(9, typed{}),
			failing(9, retry.Permanent((*fs.PathError)(nil))),
		} {
			_ = retry.DoVoid(t.Context(), p, f)
		}
		equal(t, collect(reader), []string{
			"retry.call.duration s error.type=*fs.PathError,retry.name=get,retry.outcome=failure: 1, sum 0, buckets from 0.005",
			"retry.call.duration s error.type=quota,retry.name=get,retry.outcome=give_up: 1, sum 3, buckets from 0.005",
			"retry.call.duration s retry.name=get,retry.outcome=success: 2, sum 1, buckets from 0.005",
			"retry.calls {call} error.type=*fs.PathError,retry.name=get,retry.outcome=failure,retry.reason=permanent: 1",
			"retry.calls {call} error.type=quota,retry.name=get,retry.outcome=give_up,retry.reason=attempts: 1",
			"retry.calls {call} retry.name=get,retry.outcome=success: 2",
			"retry.retries {retry} error.type=quota,retry.name=get: 2",
			"retry.retries {retry} error.type=syscall.Errno,retry.name=get: 1",
			"retry.wait.duration s retry.name=get: 3, sum 4, buckets from 0.005",
		})
	})
}

func TestReasons(t *testing.T) {
	reset := syscall.ECONNRESET
	for want, call := range map[string]func(context.Context, *retry.Policy) (context.Context, error){
		"give_up,retry.reason=retry_after": func(ctx context.Context, _ *retry.Policy) (context.Context, error) {
			return ctx, retry.After(reset, time.Hour)
		},
		"give_up,retry.reason=elapsed": func(ctx context.Context, p *retry.Policy) (context.Context, error) {
			p.MaxElapsed = time.Millisecond
			return ctx, reset
		},
		"give_up,retry.reason=caller_retrying": func(ctx context.Context, _ *retry.Policy) (context.Context, error) {
			ctx, _ = retry.Serving(ctx, 1)
			return ctx, reset
		},
		"give_up,retry.reason=server_stop": func(ctx context.Context, _ *retry.Policy) (context.Context, error) {
			return ctx, retry.ErrServerStop
		},
		"failure,retry.reason=unknown": func(ctx context.Context, p *retry.Policy) (context.Context, error) {
			p.RetryIf = retry.IsRetryable
			return ctx, typed{}
		},
		"failure,retry.reason=retries_off": func(ctx context.Context, p *retry.Policy) (context.Context, error) {
			p.MaxAttempts = 1
			return ctx, reset
		},
	} {
		p, reader := observed()
		ctx, err := call(t.Context(), &p)
		_ = retry.DoVoid(ctx, p, failing(9, err))
		_, got, _ := strings.Cut(calls(reader)[0], "retry.outcome=")
		equal(t, got, want+": 1")
	}
}

// calls returns the data points of retry.calls.
func calls(reader *sdkmetric.ManualReader) (points []string) {
	for _, line := range collect(reader) {
		if point, ok := strings.CutPrefix(line, "retry.calls {call} "); ok {
			points = append(points, point)
		}
	}
	return points
}

func TestAnEventBuiltByHandGetsItsReason(t *testing.T) {
	for want, reason := range map[string]error{
		"retry_after": retry.ErrRetryAfter, "elapsed": retry.ErrElapsed, "deadline": retry.ErrDeadline, "budget": retry.ErrBudget,
		"caller_retrying": retry.ErrCallerRetrying, "server_stop": retry.ErrServerStop,
		"deadline_exceeded": context.DeadlineExceeded,
		"canceled":          fmt.Errorf("%w: %w", context.Canceled, retry.ErrAttempts), // a sibling's failure as the cause
	} {
		p, reader := observed()
		p.Observer(t.Context(), retry.Event{Kind: retry.EventGiveUp, Err: &retry.Error{Reason: reason, Err: syscall.EPIPE}})
		equal(t, collect(reader)[1], "retry.calls {call} error.type=syscall.Errno,retry.name=,retry.outcome=give_up,retry.reason="+want+": 1")
	}
}

func TestErrorTypeLooksThroughWrappers(t *testing.T) {
	for want, err := range map[string]error{
		"context.deadlineExceededError": fmt.Errorf("%w: %w", context.DeadlineExceeded, syscall.EPIPE),
		"syscall.Errno":                 errors.Join(syscall.EPIPE, (*fs.PathError)(nil)),
		"*retry.Error":                  (*retry.Error)(nil),
		"_OTHER":                        &retry.Error{},
	} {
		p, reader := observed()
		p.Observer(t.Context(), retry.Event{Kind: retry.EventFailure, Err: err})
		equal(t, collect(reader)[1], "retry.calls {call} error.type="+want+",retry.name=,retry.outcome=failure: 1")
	}
}

func TestARecoveredCallLeavesEventsButNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := observed()
		spans := tracetest.NewSpanRecorder()
		ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("").Start(t.Context(), "request")
		must(0, retry.DoVoid(ctx, p, failing(2, typed{})))
		span.End()

		var events []string
		for _, e := range spans.Ended()[0].Events() {
			attrs := attribute.NewSet(e.Attributes...)
			events = append(events, e.Name+" "+attrs.Encoded(attribute.DefaultEncoder()))
		}
		equal(t, events, []string{
			"retry error.type=quota,retry.attempt=1,retry.name=get,retry.wait.duration=1",
			"retry error.type=quota,retry.attempt=2,retry.name=get,retry.wait.duration=2",
		})
		equal(t, spans.Ended()[0].Status().Code, codes.Unset)
		equal(t, len(spans.Ended()[0].Attributes()), 0)
	})
}

func TestTheGlobalProviderIsTheDefault(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	must(retryotel.NewObserver())(t.Context(), retry.Event{Kind: retry.EventSuccess, Name: "get", Elapsed: time.Second})
	equal(t, collect(reader)[1], "retry.calls {call} retry.name=get,retry.outcome=success: 1")
}

type (
	refusingProvider struct{ noop.MeterProvider }
	refusingMeter    struct{ noop.Meter }
)

func (refusingProvider) Meter(string, ...metric.MeterOption) metric.Meter { return refusingMeter{} }

func (refusingMeter) Int64Counter(string, ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	return nil, errors.ErrUnsupported
}

func TestARefusedInstrumentIsAnError(t *testing.T) {
	_, err := retryotel.NewObserver(retryotel.WithMeterProvider(refusingProvider{}))
	equal(t, errors.Is(err, errors.ErrUnsupported), true)
}

func TestTheScopeNamesItsSchema(t *testing.T) {
	p, reader := observed()
	must(0, retry.DoVoid(t.Context(), p, failing(0, nil)))
	var data metricdata.ResourceMetrics
	must(0, reader.Collect(t.Context(), &data))
	equal(t, data.ScopeMetrics[0].Scope.SchemaURL, "https://opentelemetry.io/schemas/1.45.0")
}

func TestThePacersRateIsAGauge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, reader := observed()
		p.Pacer = retry.NewPacer()
		rateAfter := func(f func(context.Context) error) []string {
			must(0, retry.DoVoid(t.Context(), p, f))
			return slices.DeleteFunc(collect(reader), func(line string) bool { return !strings.Contains(line, "pacer") })
		}
		equal(t, rateAfter(failing(1, retry.After(typed{}, time.Second))), []string{"retry.pacer.rate {attempt}/s retry.name=get: 4"})
		time.Sleep(3 * time.Minute)
		equal(t, rateAfter(failing(0, nil)), []string{"retry.pacer.rate {attempt}/s retry.name=get: 0"})
	})
}
