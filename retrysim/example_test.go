package retrysim_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysim"
)

func ExampleCompare() {
	ctx := context.Background()

	results, err := retrysim.Compare(ctx, retrysim.Outage{}, []retrysim.Candidate{
		{Name: "no budget", Policy: func() retry.Policy { return retry.Policy{} }},
		{Name: "budget", Policy: func() retry.Policy { return retry.Policy{Budget: retry.NewBudget(0.1, 100)} }},
	}, retrysim.Options{Runs: 1})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Printf("%s: %.1f attempts per call, recovered: %v\n", r.Name, r.AttemptsPerCall, r.Recovered)
	}
	// Output:
	// no budget: 3.7 attempts per call, recovered: false
	// budget: 1.0 attempts per call, recovered: true
}

func ExampleTune() {
	// A small service and a short run keep the search quick.
	service := retrysim.Outage{
		Rate: 3, Latency: 200 * time.Millisecond, Workers: 4, FailureRate: 0.2, Deadline: 3 * time.Second,
		Duration: 10 * time.Second, StallAt: 2 * time.Second, StallFor: time.Second,
	}
	results, err := retrysim.Tune(context.Background(), service, retrysim.Options{Runs: 1})
	if err != nil {
		log.Fatal(err)
	}
	best, err := retry.ParsePolicy(results[0].Name, retry.Recommended())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(best.MaxAttempts, "attempts")
	// Output: 4 attempts
}
