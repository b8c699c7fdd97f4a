// Package retryotel reports retries to OpenTelemetry, as metrics and span events.
//
//	Metric               Unit         Attributes
//	retry.calls          {call}       retry.name, retry.outcome, error.type, retry.reason
//	retry.retries        {retry}      retry.name, error.type
//	retry.call.duration  s            retry.name, retry.outcome, error.type
//	retry.wait.duration  s            retry.name
//	retry.pacer.rate     {attempt}/s  retry.name
//
// retry.outcome is success, failure (an error that was not retried) or give_up.
// error.type is [retry.Event.ErrorType], as in the log, and retry.reason is
// [retry.Event.Reason], which says why there was no retry. A success has neither, unless it
// is an answer such as HTTP's 404: then error.type is the status, and retry.reason is answer.
// No attribute holds an error's text.
//
// retry.pacer.rate is a gauge of [retry.Pacer.Rate] at the latest event of a policy with a pacer.
package retryotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/robustretry/retry"
)

const scope = "github.com/robustretry/retry/retryotel"

// An Option adjusts [NewObserver].
type Option func(*config)

type config struct{ provider metric.MeterProvider }

// WithMeterProvider sets where the metrics go. Without it, or with nil, they go
// to the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) { c.provider = provider }
}

// NewObserver returns a function for [retry.Policy.Observer], which any number of
// policies may share. It fails only if the provider refuses an instrument.
//
// Besides the metrics, for each retry it adds the event "retry" to the caller's
// span, with retry.name, retry.attempt, retry.wait.duration and error.type. It
// never sets a span's status, so a call that recovers leaves no mark of failure.
func NewObserver(opts ...Option) (func(context.Context, retry.Event), error) {
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	if c.provider == nil {
		c.provider = otel.GetMeterProvider()
	}
	meter := c.provider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	// The SDK's own buckets are for milliseconds.
	buckets := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

	var o observer
	var errs [5]error
	o.calls, errs[0] = meter.Int64Counter("retry.calls", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that have ended, however many attempts they made."))
	o.retries, errs[1] = meter.Int64Counter("retry.retries", metric.WithUnit("{retry}"),
		metric.WithDescription("Failed attempts after which a retry was scheduled."))
	o.callDuration, errs[2] = meter.Float64Histogram("retry.call.duration", metric.WithUnit("s"), buckets,
		metric.WithDescription("Duration of calls, with all their attempts and waits."))
	o.waitDuration, errs[3] = meter.Float64Histogram("retry.wait.duration", metric.WithUnit("s"), buckets,
		metric.WithDescription("Duration of the waits scheduled before retries."))
	o.rate, errs[4] = meter.Float64Gauge("retry.pacer.rate", metric.WithUnit("{attempt}/s"),
		metric.WithDescription("Attempts a second that the pacer allows, or 0 while it is not pacing."))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return o.observe, nil
}

type observer struct {
	calls, retries             metric.Int64Counter
	callDuration, waitDuration metric.Float64Histogram
	rate                       metric.Float64Gauge
}

func (o *observer) observe(ctx context.Context, e retry.Event) {
	name := attribute.String("retry.name", e.Name)
	if e.Pacer != nil {
		o.rate.Record(ctx, e.Pacer.Rate(), metric.WithAttributes(name))
	}
	if e.Kind == retry.EventRetry {
		failure := semconv.ErrorTypeKey.String(e.ErrorType())
		o.retries.Add(ctx, 1, metric.WithAttributes(name, failure))
		o.waitDuration.Record(ctx, e.Delay.Seconds(), metric.WithAttributes(name))
		trace.SpanFromContext(ctx).AddEvent("retry", trace.WithAttributes(
			name, attribute.Int("retry.attempt", e.Attempt), attribute.Float64("retry.wait.duration", e.Delay.Seconds()), failure))
		return
	}

	attrs := []attribute.KeyValue{name, attribute.String("retry.outcome", e.Kind.String())}
	if e.Err != nil {
		attrs = append(attrs, semconv.ErrorTypeKey.String(e.ErrorType()))
	}
	o.callDuration.Record(ctx, e.Elapsed.Seconds(), metric.WithAttributes(attrs...))
	if gaveUp, ok := e.Err.(*retry.Error); ok && e.Kind == retry.EventGiveUp && e.Reason == "" {
		e.Reason = reason(gaveUp.Reason)
	}
	if e.Reason != "" {
		attrs = append(attrs, attribute.String("retry.reason", e.Reason))
	}
	o.calls.Add(ctx, 1, metric.WithAttributes(attrs...))
}

// reason is the Reason of an event that has none, such as one that a user of Policy.Next has built.
func reason(err error) string {
	switch err {
	case retry.ErrAttempts:
		return "attempts"
	case retry.ErrRetryAfter:
		return "retry_after"
	case retry.ErrElapsed:
		return "elapsed"
	case retry.ErrDeadline:
		return "deadline"
	case retry.ErrBudget:
		return "budget"
	case retry.ErrCallerRetrying:
		return "caller_retrying"
	case retry.ErrServerStop:
		return "server_stop"
	}
	if retry.Is(context.Canceled)(err) {
		return "canceled"
	}
	return "deadline_exceeded"
}
