package retryotel_test

import (
	"context"
	"fmt"
	"log"
	"syscall"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryotel"
)

func ExampleNewObserver() {
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

	observer, err := retryotel.NewObserver(retryotel.WithMeterProvider(provider))
	if err != nil {
		log.Fatal(err)
	}
	policy := retry.Policy{Name: "ping", BaseDelay: 10 * time.Millisecond, Observer: observer}

	_ = retry.DoVoid(context.Background(), policy, failing(2, syscall.ECONNRESET))
	for _, line := range collect(reader)[1:3] {
		fmt.Println(line)
	}
	// Output:
	// retry.calls {call} retry.name=ping,retry.outcome=success: 1
	// retry.retries {retry} error.type=syscall.Errno,retry.name=ping: 2
}
