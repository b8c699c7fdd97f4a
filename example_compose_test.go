package retry_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry"
)

func ExampleChain() {
	type Lookup func(context.Context, string) (int, error)
	announce := func(next Lookup) Lookup {
		return func(ctx context.Context, sku string) (int, error) {
			fmt.Println("attempt", retry.Retries(ctx)+1)
			return next(ctx, sku)
		}
	}
	retries := retry.Middleware1[Lookup](retry.Policy{Name: "price", BaseDelay: time.Millisecond})

	price := retry.Chain(retries, announce)(fetchPrice)
	fmt.Println(price(context.Background(), "tea"))
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
	// 250 <nil>
}

func ExampleHedge() {
	var stuck atomic.Bool
	read := func(ctx context.Context) (string, error) {
		if stuck.CompareAndSwap(false, true) { // one replica never answers
			<-ctx.Done()
			return "", ctx.Err()
		}
		return "an answer", nil
	}

	read = retry.Hedge(read, retry.Hedging[string]{
		After:  20 * time.Millisecond,
		Budget: retry.NewBudget(0.05, 20),
	})
	fmt.Println(read(context.Background()))
	// Output: an answer <nil>
}

func ExampleParsePolicy() {
	flags := flag.NewFlagSet("app", flag.ExitOnError)

	defaults := retry.Policy{RetryIf: retry.IsTransient, BaseDelay: 100 * time.Millisecond}
	policy, err := retry.ParsePolicy(os.Getenv("BILLING_RETRY"), defaults)
	if err != nil {
		log.Fatalf("BILLING_RETRY: %v", err)
	}
	flags.Func("retry", "retry policy, such as 'attempts=5 jitter=full'", func(text string) (err error) {
		policy, err = retry.ParsePolicy(text, policy)
		return err
	})

	_ = flags.Parse([]string{"-retry", "attempts=5 jitter=full"})
	fmt.Println(policy.MaxAttempts, policy.BaseDelay, policy.Jitter)
	// Output: 5 100ms FullJitter
}

func ExamplePolicy_Next() {
	type job struct {
		attempts int
		created  time.Time
		lastWait time.Duration
	}
	policy := retry.Policy{Name: "send-email", MaxAttempts: 3, BaseDelay: time.Minute, MaxDelay: time.Hour, Jitter: retry.NoJitter}
	enqueue := func(_ job, wait time.Duration) { fmt.Println("again in", wait) }
	deadLetter := func(_ job, err error) { fmt.Println(err) }

	onFailure := func(j job, err error) {
		j.attempts++
		wait, stop := policy.Next(retry.Failure{
			Err: err, Attempt: j.attempts, Elapsed: max(time.Since(j.created), 0), LastWait: j.lastWait,
		})
		if stop != nil {
			deadLetter(j, stop)
			return
		}
		j.lastWait = wait
		enqueue(j, wait)
	}

	for attempts := range 3 {
		onFailure(job{attempts: attempts, created: time.Now()}, os.ErrDeadlineExceeded)
	}
	// Output:
	// again in 1m0s
	// again in 2m0s
	// send-email: gave up after 3 attempts (no attempts left): i/o timeout
}
