package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// direct reaches the server with no socket, so that the test can run on virtual time.
type direct struct{ http.Handler }

func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, req)
	time.Sleep(time.Millisecond)
	return w.Result(), nil
}

func TestOnlyRateLimitedGetsEveryCallThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failedUnder := func(p retry.Policy) int64 {
			p.Logger = slog.New(slog.DiscardHandler)
			return work(&http.Client{Transport: &retryhttp.Transport{Base: direct{newAPI()}, Policy: p}}, "http://api.test")
		}
		if plain, paced := failedUnder(retry.Recommended()), failedUnder(retry.RateLimited()); plain < calls/4 || paced != 0 {
			t.Errorf("%d calls failed under Recommended and %d under RateLimited; want many and none", plain, paced)
		}
	})
}
