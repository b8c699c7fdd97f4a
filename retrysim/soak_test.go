//go:build soak

package retrysim_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/quota"
	"github.com/robustretry/retry/retryhttp"
	"github.com/robustretry/retry/retrysim"
)

var realOutage = retrysim.Outage{
	Rate: 200, Duration: 40 * time.Second, Latency: 20 * time.Millisecond, LatencyP99: 100 * time.Millisecond, Workers: 8,
	Queue: 400, StallAt: 5 * time.Second, StallFor: 4 * time.Second,
}

// realServer is the outage's server, on real time.
func realServer(t *testing.T, s retrysim.Outage, start time.Time) *httptest.Server {
	var limit sync.Mutex
	bucket := quota.Bucket{Rate: s.RateLimit, Burst: max(s.RateLimit, 1)}
	overQuota := func() time.Duration {
		limit.Lock()
		defer limit.Unlock()
		if s.RateLimit == 0 {
			return 0
		}
		return quota.RetryAfter(bucket.Admit(time.Since(start), 1))
	}

	queue := make(chan chan int, s.Queue-s.Workers)
	var workers sync.WaitGroup
	for worker := range s.Workers {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			sigma := math.Log(float64(s.LatencyP99)/float64(s.Latency)) / 2.326
			var overslept time.Duration
			for done := range queue {
				began := time.Since(start)
				end := began + time.Duration(float64(s.Latency)*math.Exp(sigma*random.NormFloat64())) - overslept
				if end > s.StallAt && began < s.StallAt+s.StallFor {
					end += s.StallAt + s.StallFor - max(began, s.StallAt)
				}
				time.Sleep(end - began)
				overslept = time.Since(start) - end
				if random.Float64() < s.FailureRate {
					done <- http.StatusInternalServerError
				} else {
					done <- http.StatusOK
				}
			}
		})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if hint := overQuota(); hint > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(hint.Seconds()))
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		done := make(chan int)
		select {
		case queue <- done:
			w.WriteHeader(<-done)
		default:
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(func() { server.Close(); close(queue); workers.Wait() })
	return server
}

// measure returns the share of calls that succeed.
func measure(t *testing.T, s retrysim.Outage, p retry.Policy) float64 {
	start := time.Now()
	url := realServer(t, s, start).URL
	p.Logger = slog.New(slog.DiscardHandler)
	client := &http.Client{Timeout: cmp.Or(s.Deadline, time.Minute), Transport: &retryhttp.Transport{Base: &http.Transport{MaxIdleConnsPerHost: s.Queue}, Policy: p}}
	defer client.CloseIdleConnections()

	var calls sync.WaitGroup
	var made, succeeded atomic.Int64
	random := rand.New(rand.NewPCG(2, 2))
	for at := time.Duration(0); at < s.Duration; at += time.Duration(random.ExpFloat64() / s.Rate * 1e9) {
		time.Sleep(at - time.Since(start))
		made.Add(1)
		calls.Go(func() {
			if resp, err := client.Get(url); err == nil && retryhttp.Check(resp) == nil {
				succeeded.Add(1)
				_ = resp.Body.Close()
			}
		})
	}
	calls.Wait()
	return float64(succeeded.Load()) / float64(made.Load())
}

func TestAnOutageOnRealSocketsIsAsPredicted(t *testing.T) {
	for _, text := range []string{"attempts=1", "attempts=4 base=100ms jitter=20% budget=none", recommended} {
		checkPrediction(t, realOutage, compare(t, realOutage, retrysim.Options{Runs: 20}, text+" timeout=500ms")[0])
	}
}

// checkPrediction runs a result's policy text as a user would paste it.
func checkPrediction(t *testing.T, s retrysim.Outage, predicted retrysim.Result) {
	p, err := retry.ParsePolicy(predicted.Name, retry.Recommended())
	if err != nil {
		t.Error(err)
		return
	}
	measured := measure(t, s, p)
	t.Logf("%s: %.1f%% predicted, %.1f%% measured", predicted.Name, 100*predicted.SuccessRate, 100*measured)
	near(t, predicted, "the measured success rate", measured, predicted.SuccessRate, 0.03)
}

func TestTunesAdviceHoldsOnRealSockets(t *testing.T) {
	const ms, second = time.Millisecond, time.Second
	for name, s := range map[string]retrysim.Outage{
		"quick and busy": {Rate: 150, Latency: 20 * ms, LatencyP99: 100 * ms, Workers: 8, Queue: 100, StallFor: 4 * second, Deadline: 10 * second},
		"slow and flaky": {Rate: 60, Latency: 500 * ms, LatencyP99: 8 * second, Workers: 200, Queue: 400, StallFor: 2 * second, FailureRate: 0.3, Deadline: 5 * second},
		"with a quota":   {Rate: 70, Latency: 50 * ms, LatencyP99: 200 * ms, Workers: 20, Queue: 400, StallFor: second, RateLimit: 50},
	} {
		t.Run(name, func(t *testing.T) {
			s.Duration, s.StallAt = 40*second, 5*second
			results, err := retrysim.Tune(t.Context(), s, retrysim.Options{})
			if err != nil {
				t.Fatal(err)
			}
			// The two mostly sleep, so they can run side by side, each against a server of its own.
			var both sync.WaitGroup
			for i, r := range results {
				if i == 0 || r.Tuning.Baseline == "Recommended" {
					both.Go(func() { checkPrediction(t, s, r) })
				}
			}
			both.Wait()
		})
	}
}
