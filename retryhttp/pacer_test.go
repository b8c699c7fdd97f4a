package retryhttp_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func rateLimited() retry.Policy {
	p := retry.RateLimited()
	p.Logger = silent
	return p
}

// timeline plays the bases in turn, and then the last for ever. It notes the millisecond of each request.
func timeline(bases ...baseFunc) (baseFunc, *[]int64) {
	began, sent := time.Now(), new([]int64)
	return func(req *http.Request) (*http.Response, error) {
		*sent = append(*sent, time.Since(began).Milliseconds())
		return bases[min(len(*sent), len(bases))-1](req)
	}, sent
}

func statusOf(resp *http.Response, err error) int {
	defer must(resp, err).Body.Close()
	return resp.StatusCode
}

func TestEachHostHasAPacerOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base, sent := timeline(canned(429, http.Header{"Retry-After": {"30"}}), canned(200, nil))
		client := &http.Client{Transport: &retryhttp.Transport{Base: base, PolicyFor: retryhttp.PerHost(rateLimited)}}
		equal(t, "a POST, which is not repeated", statusOf(client.Post("http://busy.test", "", nil)), 429)
		for _, url := range []string{"http://idle.test", "http://busy.test", "http://busy.test", "http://idle.test"} {
			equal(t, url, statusOf(client.Get(url)), 200)
		}
		equal(t, "sent at", *sent, []int64{0, 0, 30_000, 30_250, 30_250})
	})
}

func TestARequestWithNoTurnInTimeIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base, sent := timeline(canned(429, http.Header{"Retry-After": {"30"}}))
		transport := &retryhttp.Transport{Base: base, Policy: rateLimited()}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		equal(t, "the refusal itself", statusOf(transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://busy.test", nil)))), 429)

		body := &trackedBody{Reader: strings.NewReader("data")}
		_, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodPost, "http://busy.test", body))) //nolint:bodyclose // there is no response
		matches(t, err, retry.ErrDeadline)
		equal(t, "it names the rate limit", strings.Contains(err.Error(), "rate limit"), true)
		equal(t, "permanent", retry.IsPermanent(err), false)
		equal(t, "closes of its body", body.closed.Load(), 1)
		equal(t, "sent at", *sent, []int64{0})
	})
}

func TestADecoratorAndTheTransportShareATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base, sent := timeline(canned(429, nil), canned(200, nil))
		p := rateLimited()
		client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: p}}
		for range 3 {
			equal(t, "error", retry.DoVoid(t.Context(), p, func(ctx context.Context) error {
				return must(client.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://busy.test", nil)))).Body.Close()
			}), nil)
		}
		equal(t, "sent at", *sent, []int64{0, 250, 500, 750})
	})
}

func TestEachRequestOfADownloadTakesOneTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		piece := func(code int, span string, length int64, body io.Reader) baseFunc {
			return func(req *http.Request) (*http.Response, error) {
				header := http.Header{"Etag": {`"1"`}}
				if span != "" {
					header.Set("Content-Range", span)
				}
				return &http.Response{StatusCode: code, Header: header, ContentLength: length, Body: io.NopCloser(body), Request: req}, nil
			}
		}
		cut := io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(io.ErrUnexpectedEOF))
		base, sent := timeline(canned(429, nil), piece(200, "", 4, cut), piece(206, "bytes 2-3/4", 2, strings.NewReader("cd")))
		p := rateLimited()
		p.Backoff = func(int) time.Duration { return 0 }
		resp := must((&http.Client{Transport: &retryhttp.Transport{Base: base, Policy: p, Resume: true}}).Get("http://busy.test"))
		defer resp.Body.Close()
		equal(t, "body", string(must(io.ReadAll(resp.Body))), "abcd")
		equal(t, "sent at", *sent, []int64{0, 250, 500})
	})
}
