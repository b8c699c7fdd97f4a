// Quota has 50 workers make 500 calls to a local server that allows 50 requests a second:
// first under retry.Recommended, and then under retry.RateLimited. It takes about 15 seconds.
package main

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/quota"
	"github.com/robustretry/retry/retryhttp"
)

const (
	workers   = 50
	calls     = 500
	perSecond = 50
)

func main() {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // or each retry would log a warning

	fmt.Printf("%d workers make %d calls to a server that allows %d requests a second.\n", workers, calls, perSecond)
	fmt.Printf("%-12s %12s %9s %8s %8s\n", "", "calls failed", "requests", "refused", "seconds")

	show("Recommended", retryhttp.NewClient(retry.Recommended()))

	client := retryhttp.NewClient(retry.RateLimited())
	show("RateLimited", client)
}

func show(name string, client *http.Client) {
	api := newAPI()
	server := httptest.NewServer(api)
	defer server.Close()
	client.Timeout = time.Minute
	failed := work(client, server.URL)
	fmt.Printf("%-12s %12d %9d %8d %8.1f\n", name, failed, api.requests, api.refused, time.Since(api.began).Seconds())
}

// work makes all the calls, and returns how many failed.
func work(client *http.Client, url string) int64 {
	var begun, failed atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for begun.Add(1) <= calls {
				if !get(client, url) {
					failed.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return failed.Load()
}

func get(client *http.Client, url string) (ok bool) {
	resp, err := client.Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}

// An api answers 429 to the requests that are over its quota. It never says what that is.
type api struct {
	began time.Time

	mu                sync.Mutex
	limit             quota.Bucket
	requests, refused int
}

func newAPI() *api {
	return &api{began: time.Now(), limit: quota.Bucket{Rate: perSecond, Burst: perSecond}}
}

func (a *api) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests++
	if a.limit.Admit(time.Since(a.began), 1) > 0 {
		a.refused++
		w.WriteHeader(http.StatusTooManyRequests)
	}
}
