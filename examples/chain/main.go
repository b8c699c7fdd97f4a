// Chain starts five services in a row above a database, kills the database, and
// shows how many requests one click sends to each: without retryhttp.Handler, and
// with it.
package main

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

const services = 5

func run(out io.Writer) error {
	without, err := click(false)
	if err != nil {
		return err
	}
	with, err := click(true)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Requests for one click, with four attempts in each service:")
	fmt.Fprintf(out, "%-14s %15s %12s\n", "", "without signals", "with signals")
	for i := range services {
		fmt.Fprintf(out, "service %-6d %15d %12d\n", i+1, without[i].Load(), with[i].Load())
	}
	fmt.Fprintf(out, "%-14s %15d %12d\n", "dead database", without[services].Load(), with[services].Load())
	return nil
}

// click makes one request to the top of a new chain, and returns the requests that
// each hop saw, from the top down.
func click(signals bool) ([]atomic.Int64, error) {
	seen := make([]atomic.Int64, services+1)
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable) // the database is dead
	})
	var url string
	for i := services; i >= 0; i-- {
		server := httptest.NewServer(counting(&seen[i], handler))
		defer server.Close()
		url = server.URL
		handler = calling(url)
		if signals {
			handler = retryhttp.Handler(handler)
		}
	}
	resp, err := (&http.Client{Timeout: time.Minute}).Get(url)
	if err != nil {
		return nil, err
	}
	return seen, resp.Body.Close()
}

func counting(n *atomic.Int64, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.Add(1)
		next.ServeHTTP(w, r)
	})
}

// calling returns a service that depends on the one at url. It has no budget, so
// that the table shows the signals alone.
func calling(url string) http.Handler {
	client := retryhttp.NewClient(retry.Policy{BaseDelay: 10 * time.Microsecond, Logger: slog.New(slog.DiscardHandler)})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, url, nil) // the context carries the signals
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		resp, err := client.Do(req)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		w.WriteHeader(resp.StatusCode)
	})
}
