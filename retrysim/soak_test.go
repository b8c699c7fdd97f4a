//go:build soak

package retrysim_test

import (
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
	"github.com/robustretry/retry/retryhttp"
	"github.com/robustretry/retry/retrysim"
)

var realOutage = retrysim.Outage{
	Rate: 200, Duration: 40 * time.Second, Latency: 20 * time.Millisecond, LatencyP99: 100 * time.Millisecond, Workers: 8,
	Queue: 400, StallAt: 5 * time.Second, StallFor: 4 * time.Second, Timeout: 500 * time.Millisecond,
}

// realServer is the outage's server, on real time.
func realServer(t *testing.T, s retrysim.Outage, start time.Time) *httptest.Server {
	queue := make(chan chan struct{}, s.Queue-s.Workers)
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
				close(done)
			}
		})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		done := make(chan struct{})
		select {
		case queue <- done:
			<-done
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
	p.AttemptTimeout, p.Logger = s.Timeout, slog.New(slog.DiscardHandler)
	client := &http.Client{Transport: &retryhttp.Transport{Base: &http.Transport{MaxIdleConnsPerHost: s.Queue}, Policy: p}}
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
	for _, c := range candidates("attempts=1", "attempts=4 base=100ms", recommended) {
		predicted := compare(t, realOutage, retrysim.Options{Runs: 20}, c.Name)[0]
		measured := measure(t, realOutage, c.Policy())
		t.Logf("%s: %.1f%% predicted, %.1f%% measured", c.Name, 100*predicted.SuccessRate, 100*measured)
		near(t, predicted, "the measured success rate", measured, predicted.SuccessRate, 0.03)
	}
}
