package peers_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
)

// instantOK answers with no network, so that only the overhead is left.
type instantOK struct{}

func (instantOK) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
}

// A GET that succeeds at once, through a whole client, over a Base of another type.
// retryhttp then needs a context of its own to end a body that stalls.
func BenchmarkPeersHTTPOverOtherBase(b *testing.B) { raceHTTP(b, instantOK{}) }

// The same over net/http's own transport, which here hands the request to the stub.
func BenchmarkPeersHTTP(b *testing.B) {
	base := new(http.Transport)
	base.RegisterProtocol("http", instantOK{})
	raceHTTP(b, base)
}

func raceHTTP(b *testing.B, base http.RoundTripper) {
	req := kit.Must(http.NewRequestWithContext(b.Context(), http.MethodGet, "http://localhost/", nil))
	bench := func(name string, do func(*http.Request) (*http.Response, error)) {
		b.Run("impl="+name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = kit.Must(do(req)).Body.Close()
			}
		})
	}
	ours := func(timeout time.Duration) *http.Client {
		p := retry.Recommended()
		p.AttemptTimeout = timeout
		return &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: p}}
	}
	plain := &http.Client{Transport: base}
	theirs := retryablehttp.NewClient()
	theirs.HTTPClient, theirs.Logger = plain, nil
	prepared := kit.Must(retryablehttp.FromRequest(req))

	bench("plain", plain.Do)
	bench("retryhttp", ours(0).Do)
	bench("retryhttp+AttemptTimeout", ours(time.Minute).Do)
	bench("retryablehttp.StandardClient", theirs.StandardClient().Do)
	bench("retryablehttp.Client", func(*http.Request) (*http.Response, error) { return theirs.Do(prepared) })
}
