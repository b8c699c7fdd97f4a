//go:build servers && unix

package otel_test

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/retryotel"
)

func TestAPostgresServersStateIsTheErrorType(t *testing.T) {
	box := sandbox.New(t)
	box.Run("initdb", "--pgdata=data", "--username=test", "--auth=trust", "--no-sync", "--locale=C", "--encoding=UTF8")
	box.Start(syscall.SIGINT, "postgres", "-D", "data", "-h", "127.0.0.1", "-p", box.Port, "-k", box.Dir, "-F")
	conn := kit.Must(retry.Wrap1(pgconn.Connect, kit.Patient(nil))(kit.Context(t), "postgres://test@"+box.Addr()+"/postgres?sslmode=disable"))
	defer conn.Close(t.Context())

	for statement, want := range map[string]string{
		"SELECT 1/0": "error.type=22012,retry.name=query,retry.outcome=failure,retry.reason=answer",
		"DO 'BEGIN RAISE serialization_failure; END'": "error.type=40001,retry.name=query,retry.outcome=give_up,retry.reason=attempts",
	} {
		reader, p := metric.NewManualReader(), kit.Patient(retry.IsRetryable)
		p.Name, p.MaxAttempts = "query", 2
		p.Observer = kit.Must(retryotel.NewObserver(retryotel.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))))
		_ = retry.DoVoid(kit.Context(t), p, func(ctx context.Context) error { return conn.Exec(ctx, statement).Close() })

		var data metricdata.ResourceMetrics
		kit.Check(t, reader.Collect(t.Context(), &data))
		calls := data.ScopeMetrics[0].Metrics[0].Data.(metricdata.Sum[int64])
		var got []string
		for _, a := range calls.DataPoints[0].Attributes.ToSlice() {
			got = append(got, string(a.Key)+"="+a.Value.AsString())
		}
		kit.Want(t, statement, strings.Join(got, ","), want)
	}
}
