package retry_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"log"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing/iotest"
	"time"

	"github.com/robustretry/retry"
)

// fetchPrice stands for a remote call. It fails twice and then answers.
func fetchPrice(ctx context.Context, sku string) (int, error) {
	if retry.Retries(ctx) < 2 {
		return 0, fmt.Errorf("price of %s: %w", sku, syscall.ECONNRESET)
	}
	return 250, nil
}

func Example() {
	ctx := context.Background()

	price := retry.Wrap1(fetchPrice, retry.Recommended())
	cents, err := price(ctx, "tea") // the same signature as fetchPrice
	fmt.Println(cents, err)
	// Output: 250 <nil>
}

func ExampleWrap() {
	ping := retry.Wrap(func(ctx context.Context) (string, error) {
		if retry.Retries(ctx) == 0 {
			return "", io.ErrUnexpectedEOF
		}
		return "pong", nil
	}, retry.Policy{
		Name:      "ping",
		BaseDelay: time.Millisecond,
		Jitter:    retry.NoJitter,
		Logger:    slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime})),
	})
	fmt.Println(ping(context.Background()))
	// Output:
	// level=WARN msg=retrying name=ping attempt=1 max_attempts=4 delay=1ms error="unexpected EOF" error_type=*errors.errorString
	// pong <nil>
}

func ExampleWrapFunc() {
	total := func(ctx context.Context, skus ...string) (cents, items int, err error) {
		each, err := fetchPrice(ctx, skus[0])
		return each * len(skus), len(skus), err
	}
	total = retry.WrapFunc(total, retry.Policy{BaseDelay: time.Millisecond})
	fmt.Println(total(context.Background(), "tea", "tea"))
	// Output: 500 2 <nil>
}

func ExampleDo() {
	p := retry.Policy{BaseDelay: time.Millisecond}
	cents, err := retry.Do(context.Background(), p, func(ctx context.Context) (int, error) {
		return fetchPrice(ctx, "tea")
	})
	fmt.Println(cents, err)
	// Output: 250 <nil>
}

func ExampleError() {
	p := retry.Policy{Name: "upload", BaseDelay: time.Millisecond}
	err := retry.DoVoid(context.Background(), p, func(context.Context) error { return io.ErrUnexpectedEOF })
	fmt.Println(err)
	fmt.Println(errors.Is(err, retry.ErrAttempts), errors.Is(err, io.ErrUnexpectedEOF))
	// Output:
	// upload: gave up after 4 attempts (no attempts left): unexpected EOF
	// true true
}

func ExampleClassifier() {
	errLocked := errors.New("row is locked")

	retryIf := retry.Or(
		retry.IsRetryable,
		retry.And(retry.Is(errLocked), retry.Not(retry.IsExhausted)),
	)
	fmt.Println(retryIf(errLocked), retryIf(syscall.ECONNREFUSED), retryIf(os.ErrNotExist))
	// Output: true true false
}

func ExamplePermanent() {
	attempts := 0
	err := retry.DoVoid(context.Background(), retry.Policy{}, func(context.Context) error {
		attempts++
		return retry.Permanent(errors.New("card declined"))
	})
	fmt.Println(attempts, err)
	// Output: 1 card declined
}

func ExampleAfter() {
	p := retry.Policy{Jitter: retry.NoJitter}
	err := retry.After(errors.New("rate limited"), 30*time.Second)
	fmt.Println(p.Next(retry.Failure{Err: err, Attempt: 1}))
	// Output: 30s <nil>
}

func ExampleBudget() {
	p := retry.Policy{BaseDelay: time.Millisecond, Budget: retry.NewBudget(0.1, 5)}
	attempts := 0
	deadServer := retry.WrapVoid(func(context.Context) error { attempts++; return syscall.ECONNREFUSED }, p)
	for range 10 {
		_ = deadServer(context.Background())
	}
	fmt.Println("10 calls made", attempts, "attempts")
	// Output: 10 calls made 15 attempts
}

func ExampleEvent() {
	p := retry.Policy{BaseDelay: time.Millisecond}
	p.Observer = func(_ context.Context, e retry.Event) { fmt.Println(e.Name, e.Attempt, e.Kind) }
	_, _ = retry.Wrap1(fetchPrice, p)(context.Background(), "tea")
	// Output:
	// retry_test.fetchPrice 1 retry
	// retry_test.fetchPrice 2 retry
	// retry_test.fetchPrice 3 success
}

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
	policy, err := retry.ParsePolicy("attempts=5 timeout=2s", retry.Recommended())
	fmt.Println(policy.MaxAttempts, policy.BaseDelay, policy.AttemptTimeout, err)
	// Output: 5 100ms 2s <nil>
}

func ExampleSettings() {
	flags, file := flag.NewFlagSet("app", flag.ExitOnError), []byte(`{"retry": {"attempts": 5, "timeout": "2s"}}`)
	args := []string{"-retry", "attempts=6"}

	var config struct{ Retry retry.Settings }
	if err := json.Unmarshal(file, &config); err != nil {
		log.Fatal(err)
	}
	flags.Var(&config.Retry, "retry", "retry policy, such as 'attempts=5 timeout=2s'")
	_ = flags.Parse(args)
	policy, err := config.Retry.Apply(retry.Recommended())

	fmt.Println(policy.MaxAttempts, policy.AttemptTimeout, err)
	// Output: 6 2s <nil>
}

func ExamplePolicy_String() {
	fmt.Println(retry.Recommended())
	// Output: attempts=4 base=100ms max=10s multiplier=2 jitter=full timeout=none elapsed=none budget=adaptive burst=100 # RetryIf retry.IsRetryable, RetryAfter set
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

func ExampleWrapReader() {
	const text = "a long download"
	open := func(_ context.Context, offset int64) (io.ReadCloser, error) {
		if offset == 0 { // the first connection breaks
			return io.NopCloser(io.MultiReader(strings.NewReader(text[:6]), iotest.ErrReader(syscall.ECONNRESET))), nil
		}
		return io.NopCloser(strings.NewReader(text[offset:])), nil
	}

	body, err := retry.WrapReader(open, retry.Recommended())(context.Background(), 0)
	if err != nil {
		log.Fatal(err)
	}
	defer body.Close()
	_, _ = io.Copy(os.Stdout, body)
	// Output: a long download
}

func ExampleWrapSeq() {
	type Order struct{ ID int }
	ctx := context.Background()
	// listOrders yields the orders after an ID. Its connection breaks after each one.
	listOrders := func(_ context.Context, afterID int) iter.Seq2[Order, error] {
		return func(yield func(Order, error) bool) {
			if afterID < 3 && yield(Order{afterID + 1}, nil) {
				yield(Order{}, syscall.ECONNRESET)
			}
		}
	}

	orders := retry.WrapSeq(listOrders, func(last Order) int { return last.ID }, retry.Recommended())
	for order, err := range orders(ctx, 0) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(order.ID)
	}
	// Output:
	// 1
	// 2
	// 3
}

func ExampleWrapBatch() {
	ctx := context.Background()
	// sendMessages loses the second message of each batch.
	sendMessages := func(_ context.Context, messages []string) ([]retry.Result[int], error) {
		fmt.Println("sending", messages)
		results := make([]retry.Result[int], len(messages))
		if len(results) > 1 {
			results[1].Err = syscall.ECONNRESET
		}
		return results, nil
	}

	send := retry.WrapBatch(sendMessages, retry.Recommended())
	results, err := send(ctx, []string{"a", "b", "c"})
	fmt.Println(len(results), err)
	// Output:
	// sending [a b c]
	// sending [b]
	// 3 <nil>
}

func ExampleProgress() {
	ctx, migrated := context.Background(), 0
	migrateSome := func(context.Context) (int, error) { // ten rows, and then a failure
		if migrated += 10; migrated < 60 {
			return 10, syscall.ECONNRESET
		}
		return 10, nil
	}

	err := retry.DoVoid(ctx, retry.Recommended(), func(ctx context.Context) error {
		rows, err := migrateSome(ctx)
		if rows > 0 {
			return retry.Progress(err)
		}
		return err
	})
	fmt.Println(migrated, err)
	// Output: 60 <nil>
}

type priceClient struct{}

func (priceClient) Price(ctx context.Context, sku string) (int, error) { return fetchPrice(ctx, sku) }

func ExampleRecommended() {
	ctx, client := context.Background(), priceClient{}

	price := retry.Wrap1(client.Price, retry.Recommended())
	cents, err := price(ctx, "tea") // the same signature as client.Price

	fmt.Println(cents, err)
	// Output: 250 <nil>
}

func ExampleRateLimited() {
	policy := retry.RateLimited() // one for each quota, shared by all the workers
	price := retry.Wrap1(func(ctx context.Context, _ string) (int, error) {
		if retry.Retries(ctx) == 0 {
			return 0, retry.After(retry.Retryable(errors.New("too many requests")), 10*time.Millisecond)
		}
		return 250, nil
	}, policy)

	fmt.Println(policy.Pacer.Rate(), "is no limit")
	fmt.Println(price(context.Background(), "tea"))
	fmt.Println(policy.Pacer.Rate(), "attempts a second, to begin with")
	// Output:
	// 0 is no limit
	// 250 <nil>
	// 4 attempts a second, to begin with
}
