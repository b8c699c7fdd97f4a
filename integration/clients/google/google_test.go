// Package google_test tries Google's REST clients.
package google_test

import (
	"context"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/tasks/v1"
	"google.golang.org/genai"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

func limited(delay string) http.HandlerFunc {
	return stage.Reply(429, `{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [
		{"@type": "type.googleapis.com/google.rpc.Help"},
		{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": `+delay+`}]}}`)
}

var common = []stage.Case{
	stage.Is("503", stage.Reply(503, `{"error": {"code": 503, "status": "UNAVAILABLE"}}`), stage.Overloaded),
	stage.Is("a proxy's 502", stage.Reply(502, "<html>"), stage.Transient),
	stage.Is("404", stage.Reply(404, `{"error": {"code": 404, "status": "NOT_FOUND"}}`), stage.Answer),
	stage.Is("RetryInfo", limited(`"7.5s"`), stage.After(7500*time.Millisecond)),
	stage.Is("a negative delay", limited(`"-7s"`), stage.Throttled),
	stage.Is("a delay of the wrong type", limited(`[null]`), stage.Throttled),
	stage.Is("a megabyte of delay", limited(`"`+strings.Repeat("x", 1<<20)+`"`), stage.Throttled),
	stage.Is("a delay of centuries", limited(`"315576000000s"`), stage.After(math.MaxInt32*time.Second)),
}

func TestGenAI(t *testing.T) {
	models := func(url string) *genai.Models {
		return kit.Must(genai.NewClient(kit.Context(t), &genai.ClientConfig{
			APIKey: "key", Backend: genai.BackendGeminiAPI, HTTPClient: new(http.Client), HTTPOptions: genai.HTTPOptions{BaseURL: url},
		})).Models
	}
	stage.Try(t, func(ctx context.Context, url string) error {
		return stage.ErrOf(models(url).GenerateContent(ctx, "model", genai.Text("hello"), nil))
	}, common...)

	generate := retry.WrapFunc(models(stage.Serve(t, common[0].Reply, stage.Reply(200, "{}")).URL).GenerateContent, stage.Quick())
	kit.Check(t, stage.ErrOf(generate(kit.Context(t), "model", genai.Text("hello"), nil)))
}

func TestAGeneratedAPI(t *testing.T) {
	forbidden := func(reasons ...string) http.HandlerFunc {
		return stage.Reply(403, `{"error": {"code": 403, "errors": [{"reason": "`+strings.Join(reasons, `"}, {"reason": "`)+`"}]}}`)
	}
	stage.Try(t, func(ctx context.Context, url string) error {
		service := kit.Must(tasks.NewService(ctx, option.WithEndpoint(url), option.WithHTTPClient(new(http.Client))))
		return stage.ErrOf(service.Tasklists.Get("list").Context(ctx).Do())
	}, append(common,
		stage.Is("rateLimitExceeded", forbidden("rateLimitExceeded"), stage.Throttled),
		stage.Is("userRateLimitExceeded", forbidden("other", "userRateLimitExceeded"), stage.Throttled),
		stage.Is("dailyLimitExceeded", forbidden("dailyLimitExceeded", "rateLimitExceeded"), stage.Spent),
		stage.Is("forbidden", forbidden("forbidden"), stage.Answer))...)
}

// The REST clients of cloud.google.com/go make their errors in these two steps.
func TestGax(t *testing.T) {
	for _, wrap := range []bool{true, false} {
		stage.Try(t, func(ctx context.Context, url string) error {
			resp := kit.Must(http.DefaultClient.Do(kit.Must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))))
			defer resp.Body.Close()
			err, _ := apierror.ParseError(googleapi.CheckResponse(resp), wrap)
			return err
		}, common...)
	}
}
