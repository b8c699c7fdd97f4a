package retrysim_test

import (
	"context"
	"fmt"
	"log"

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
