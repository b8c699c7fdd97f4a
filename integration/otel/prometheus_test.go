package otel_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryotel"
)

func TestAPrometheusScrape(t *testing.T) {
	registry := prometheus.NewRegistry()
	provider := metric.NewMeterProvider(metric.WithReader(kit.Must(exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo()))))
	p := kit.Patient(nil)
	p.Name, p.MaxAttempts, p.Observer = "quote", 3, kit.Must(retryotel.NewObserver(retryotel.WithMeterProvider(provider)))
	p.Pacer = retry.NewPacer()
	calls := 0
	quote := retry.Wrap(func(context.Context) (int, error) {
		if calls++; calls <= 4 {
			return 0, syscall.ECONNRESET
		}
		return 42, nil
	}, p)
	_, _ = quote(t.Context())
	kit.Must(quote(t.Context()))

	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer server.Close()
	resp := kit.Must(server.Client().Do(kit.Must(http.NewRequestWithContext(kit.Context(t), http.MethodGet, server.URL, nil))))
	defer resp.Body.Close()
	page := string(kit.Must(io.ReadAll(resp.Body)))
	for _, line := range []string{
		`retry_calls_total{retry_name="quote",retry_outcome="success"} 1`,
		`retry_calls_total{error_type="syscall.Errno",retry_name="quote",retry_outcome="give_up",retry_reason="attempts"} 1`,
		`retry_retries_total{error_type="syscall.Errno",retry_name="quote"} 3`,
		`retry_call_duration_seconds_count{retry_name="quote",retry_outcome="success"} 1`,
		`retry_wait_duration_seconds_bucket{retry_name="quote",le="0.005"} 3`,
		`retry_pacer_rate_per_second{retry_name="quote"} 0`,
	} {
		if !strings.Contains(page, line+"\n") {
			t.Errorf("want %s in:\n%s", line, page)
		}
	}
}
