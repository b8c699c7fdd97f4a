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
	ctx := context.Background()

	results, err := retrysim.Tune(ctx, retrysim.Outage{
		Rate: 200, Latency: 40 * time.Millisecond, LatencyP99: 400 * time.Millisecond, Workers: 16, Deadline: 3 * time.Second,
	}, retrysim.Options{})
	if err != nil {
		log.Fatal(err)
	}
	policy, err := retry.ParsePolicy(results[0].Name, retry.Recommended())
	fmt.Println(policy, err)
}
