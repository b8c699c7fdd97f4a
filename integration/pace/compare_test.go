//go:build soak

package pace_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/internal/quota"
)

func TestMain(m *testing.M) {
	slog.SetDefault(kit.Silent)
	m.Run()
}

const workers = 50

type call = func(context.Context) error

var contestants = []struct {
	name string
	wrap func(f call, perSecond float64) call
}{
	{"`RateLimited`", func(f call, _ float64) call { return retry.WrapVoid(f, retry.RateLimited()) }},
	{"AWS's adaptive mode", awsAdaptive},
	{"`x/time/rate`, told the limit", func(f call, perSecond float64) call {
		limiter := rate.NewLimiter(rate.Limit(perSecond), 1)
		return retry.WrapVoid(func(ctx context.Context) error {
			if err := limiter.Wait(ctx); err != nil {
				return err
			}
			return f(ctx)
		}, retry.Recommended())
	}},
	{"`Recommended`", func(f call, _ float64) call { return retry.WrapVoid(f, retry.Recommended()) }},
}

// awsAdaptive runs f in the SDK's own loop. Like RateLimited it gets 20 attempts, and pays
// nothing for the retry of a refusal.
func awsAdaptive(f call, _ float64) call {
	loop := awsretry.NewAttemptMiddleware(awsretry.NewAdaptiveMode(func(o *awsretry.AdaptiveModeOptions) {
		o.StandardOptions = append(o.StandardOptions, func(o *awsretry.StandardOptions) { o.MaxAttempts, o.RateLimiter = 20, ratelimit.None })
	}), smithyhttp.RequestCloner)
	send := middleware.FinalizeHandlerFunc(func(ctx context.Context, _ middleware.FinalizeInput) (middleware.FinalizeOutput, middleware.Metadata, error) {
		return middleware.FinalizeOutput{}, middleware.Metadata{}, f(ctx)
	})
	return func(ctx context.Context) error {
		_, _, err := loop.HandleFinalize(ticking{ctx}, middleware.FinalizeInput{Request: smithyhttp.NewStackRequest()}, send)
		return err
	}
}

// ticking lets a millisecond pass in each of the SDK's waits. It polls for a token with waits that
// can round to nothing, and on virtual time such a loop would never end.
type ticking struct{ context.Context }

func (t ticking) Done() <-chan struct{} {
	time.Sleep(time.Millisecond)
	return t.Context.Done()
}

type service struct {
	name      string
	perSecond float64
	limit     func() quota.Limit
	successes int                               // at which the run ends
	hint      func(time.Duration) time.Duration // nil for none
	noise     float64                           // the share of requests that are refused at random
}

func smallBucket() quota.Limit { return &quota.Bucket{Rate: 10, Burst: 10} }

var services = []service{
	{name: "10 a second, in a bucket of 10", perSecond: 10, limit: smallBucket, successes: 5000},
	{name: "The same, with `Retry-After`", perSecond: 10, limit: smallBucket, successes: 5000, hint: quota.RetryAfter},
	{name: "600 in each minute, with `Retry-After`", perSecond: 10, successes: 9000, hint: quota.RetryAfter,
		limit: func() quota.Limit { return &quota.Window{Quota: 600, Period: time.Minute} }},
	{name: "100 in any minute", perSecond: 100.0 / 60, successes: 2000,
		limit: func() quota.Limit { return &quota.Sliding{Quota: 100, Period: time.Minute} }},
	{name: "The bucket, and 5% of requests get a 429 at random", perSecond: 10, limit: smallBucket, successes: 5000, noise: 0.05},
	{name: "The bucket, always with `Retry-After: 60`", perSecond: 10, limit: smallBucket, successes: 15000,
		hint: func(time.Duration) time.Duration { return time.Minute }},
}

// A run is one contestant's pool against one service.
type run struct {
	service
	began time.Time

	mu                        sync.Mutex
	random                    *rand.Rand
	server                    quota.Limit
	accepted, refused, failed int
	took                      time.Duration // until the last success that counts
}

func (r *run) request(context.Context) error {
	latency, err := r.judge()
	time.Sleep(latency)
	return err
}

func (r *run) judge() (latency time.Duration, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	latency = 50*time.Millisecond + time.Duration(r.random.Int64N(int64(100*time.Millisecond)))
	if r.accepted == r.successes {
		return latency, nil
	}
	header := http.Header{}
	if r.random.Float64() >= r.noise {
		wait := r.server.Admit(time.Since(r.began), 1)
		if wait == 0 {
			r.accepted, r.took = r.accepted+1, time.Since(r.began)
			return latency, nil
		}
		if r.hint != nil {
			header.Set("Retry-After", strconv.Itoa(int(r.hint(wait).Seconds())))
			header.Set("X-Amz-Retry-After", strconv.FormatInt(r.hint(wait).Milliseconds(), 10))
		}
	}
	r.refused++
	return latency / 5, &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: &http.Response{StatusCode: http.StatusTooManyRequests, Header: header}},
		Err:      &smithy.GenericAPIError{Code: "TooManyRequestsException"},
	}
}

// goesOn takes a call's outcome, and reports whether the run needs more calls.
func (r *run) goesOn(err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.failed++
	}
	return r.accepted < r.successes
}

// leastTime is how long the run takes if each request is sent at the first moment that the limit allows.
func (s service) leastTime() (now time.Duration) {
	limit := s.limit()
	for range s.successes {
		for wait := limit.Admit(now, 1); wait > 0; wait = limit.Admit(now, 1) {
			now += wait
		}
	}
	return now
}

// It is a test and not a benchmark because it runs on virtual time, where the machine does not
// matter. With -v it prints the table of the manual: quota used, requests refused and calls failed.
func TestRateLimitedBesideOtherWaysToKeepToAQuota(t *testing.T) {
	table := "| Limit |"
	for _, c := range contestants {
		table += " " + c.name + " |"
	}
	table += "\n|---|---|---|---|---|"
	for _, s := range services {
		table += "\n| " + s.name + " |"
		for i, c := range contestants {
			synctest.Test(t, func(t *testing.T) {
				r := &run{service: s, began: time.Now(), random: rand.New(rand.NewPCG(1, 2)), server: s.limit()}
				f := c.wrap(r.request, s.perSecond)
				var wg sync.WaitGroup
				for range workers {
					wg.Go(func() {
						for more := true; more; {
							more = r.goesOn(f(t.Context()))
						}
					})
				}
				wg.Wait()
				share := func(n int) float64 { return 100 * float64(n) / float64(n+r.accepted) }
				table += fmt.Sprintf(" %.0f / %.1f / %.1f |", 100*s.leastTime().Seconds()/r.took.Seconds(), share(r.refused), share(r.failed))
				if i == 0 && (r.failed > 0 || share(r.refused) > 5+200*s.noise) {
					t.Errorf("%s: under RateLimited %d calls failed and %.1f%% of requests were refused", s.name, r.failed, share(r.refused))
				}
			})
		}
	}
	t.Log("\n" + table)
}
