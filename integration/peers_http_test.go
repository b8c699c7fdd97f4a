package integration

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// instantOK answers with no network, so that only the overhead is left.
type instantOK struct{}

func (instantOK) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
}

// A GET that succeeds at once, through a whole client.
func BenchmarkPeersHTTP(b *testing.B) {
	req := must(http.NewRequestWithContext(b.Context(), http.MethodGet, "http://localhost/", nil))
	bench := func(name string, do func(*http.Request) (*http.Response, error)) {
		b.Run("impl="+name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = must(do(req)).Body.Close()
			}
		})
	}
	ours := func(p retry.Policy) *http.Client {
		return &http.Client{Transport: &retryhttp.Transport{Base: instantOK{}, Policy: p}}
	}
	plain := &http.Client{Transport: instantOK{}}
	theirs := retryablehttp.NewClient()
	theirs.HTTPClient, theirs.Logger = plain, nil
	prepared := must(retryablehttp.FromRequest(req))

	bench("plain", plain.Do)
	bench("retryhttp", ours(retry.Policy{}).Do)
	bench("retryhttp+AttemptTimeout", ours(retry.Policy{AttemptTimeout: time.Minute}).Do)
	bench("retryablehttp.StandardClient", theirs.StandardClient().Do)
	bench("retryablehttp.Client", func(*http.Request) (*http.Response, error) { return theirs.Do(prepared) })
}
