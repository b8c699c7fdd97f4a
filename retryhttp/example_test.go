package retryhttp_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// busyFor starts a server that answers 503 to the first n requests.
func busyFor(n int64) (*httptest.Server, *atomic.Int64) {
	var requests atomic.Int64
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) <= n {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})), &requests
}

func ExampleNewClient() {
	server, requests := busyFor(2)
	defer server.Close()

	client := retryhttp.NewClient(retry.Recommended())
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Print(err)
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", requests.Load(), "requests")
	// Output: 200 OK after 3 requests
}

func ExampleTransport() {
	server, requests := busyFor(1)
	defer server.Close()

	client := &http.Client{Transport: &retryhttp.Transport{
		Policy:            retry.Policy{BaseDelay: 10 * time.Millisecond},
		AddIdempotencyKey: true, // this server honours the key, so a POST may be repeated
	}}
	resp, err := client.Post(server.URL, "text/plain", nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", requests.Load(), "requests")
	// Output: 200 OK after 2 requests
}

func ExampleCheck() {
	server, requests := busyFor(100)
	defer server.Close()
	client := retryhttp.NewClient(retry.Policy{BaseDelay: time.Millisecond})

	ping := retry.WrapVoid(func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.Check(resp)
	}, retry.Recommended())

	err := ping(context.Background())
	fmt.Println(retry.IsExhausted(err), requests.Load())
	// Output: true 4
}

func ExamplePerHost() {
	server := httptest.NewServer(reply(http.StatusOK, "hello"))
	defer server.Close()

	client := &http.Client{Transport: &retryhttp.Transport{PolicyFor: retryhttp.PerHost(retry.Recommended)}}
	fmt.Println(text(client.Get(server.URL)))
	// Output: 200 hello
}

func ExampleTransport_resume() {
	server := httptest.NewServer(cutAfter(4000, whole)) // every connection breaks after 4,000 bytes
	defer server.Close()

	client := &http.Client{Transport: &retryhttp.Transport{
		Policy:       retry.Recommended(),
		Resume:       true,
		StallTimeout: 30 * time.Second,
	}}
	resp := must(client.Get(server.URL))
	defer resp.Body.Close()
	fmt.Println(io.Copy(io.Discard, resp.Body))
	// Output: 10000 <nil>
}
