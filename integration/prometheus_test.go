package integration

import (
	"io"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryotel"
)

func TestAPrometheusScrape(t *testing.T) {
	registry := prometheus.NewRegistry()
	provider := metric.NewMeterProvider(metric.WithReader(must(exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo()))))
	p := patient(nil)
	p.Name, p.MaxAttempts, p.Observer = "quote", 3, must(retryotel.NewObserver(retryotel.WithMeterProvider(provider)))
	quote := retry.Wrap((&backend{failures: 4}).quote, p)
	_, _ = quote(t.Context())
	must(quote(t.Context()))

	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer server.Close()
	resp := must(server.Client().Get(server.URL))
	defer resp.Body.Close()
	page := string(must(io.ReadAll(resp.Body)))
	for _, line := range []string{
		`retry_calls_total{retry_name="quote",retry_outcome="success"} 1`,
		`retry_calls_total{error_type="syscall.Errno",retry_name="quote",retry_outcome="give_up",retry_reason="attempts"} 1`,
		`retry_retries_total{error_type="syscall.Errno",retry_name="quote"} 3`,
		`retry_call_duration_seconds_count{retry_name="quote",retry_outcome="success"} 1`,
		`retry_wait_duration_seconds_bucket{retry_name="quote",le="0.005"} 3`,
	} {
		if !strings.Contains(page, line+"\n") {
			t.Errorf("want %s in:\n%s", line, page)
		}
	}
}
