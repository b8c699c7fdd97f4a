package clients

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-github/v93/github"
	"github.com/minio/minio-go/v7"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

func TestOpenAIsQuotaIsNotItsRateLimit(t *testing.T) {
	stage.Try(t, func(ctx context.Context, url string) error { return sdks["openai-go"].connect(url, false)(ctx) },
		stage.Is("a spent quota", reply(429, `{"error": {"type": "insufficient_quota", "code": "insufficient_quota"}}`), stage.Spent),
		stage.Is("with no code", reply(429, `{"error": {"type": "insufficient_quota", "code": null}}`), stage.Spent),
		stage.Is("a rate limit", reply(429, `{"error": {"type": "requests", "code": "rate_limit_exceeded"}}`), stage.Throttled),
		stage.Is("the word in a message", reply(400, `{"error": {"message": "rate_limit_exceeded"}}`), stage.Answer))
}

func TestMinioHasTheCodesOfAWS(t *testing.T) {
	code := func(word string) string { return "<Error><Code>" + word + "</Code></Error>" }
	stage.Try(t, func(ctx context.Context, url string) error {
		return newMinio(url, false).RemoveObject(ctx, "bucket", "key", minio.RemoveObjectOptions{})
	},
		stage.Is("RequestTimeout", reply(400, code("RequestTimeout")), stage.Transient),
		stage.Is("SlowDown", reply(503, code("SlowDown")), stage.Throttled),
		stage.Is("SlowDownWrite", reply(503, code("SlowDownWrite")), stage.Throttled),
		stage.Is("InvalidArgument", reply(400, code("InvalidArgument")), stage.Answer))
}

func TestGitHubsSecondaryLimitLastsAMinute(t *testing.T) {
	const body = `{"documentation_url": "/#secondary-rate-limits"}`
	reset := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	withPrimary := reply(403, body, "X-RateLimit-Remaining", "9", "X-RateLimit-Reset", reset)
	stage.Try(t, func(ctx context.Context, url string) error { return sdks["go-github"].connect(url, false)(ctx) },
		stage.Is("403", reply(403, body), stage.After(time.Minute)),
		stage.Is("429", reply(429, body), stage.After(time.Minute)),
		stage.Is("beside the primary quota's reset", withPrimary, stage.After(time.Minute)),
		stage.Is("with Retry-After", reply(403, body, "Retry-After", "7"), stage.After(7*time.Second)))

	// Without this option the client itself refuses every call until the primary quota's reset.
	client := kit.Must(github.NewClient(github.WithURLs(new(serve(t, withPrimary).URL+"/"), nil),
		github.WithMaxSecondaryRateLimitRetryAfterDuration(time.Minute)))
	get := func(ctx context.Context) error { _, _, err := client.Users.Get(ctx, "someone"); return err }
	for _, who := range []string{"the server", "the client"} {
		kit.Want(t, "a refusal by "+who+" is waited out", firstWait(t, get) > 50*time.Second, true)
	}
}

func TestAWSsExpiredTokenIsFinal(t *testing.T) {
	stage.Try(t, func(ctx context.Context, url string) error { return sdks["aws-sdk-go-v2"].connect(url, false)(ctx) },
		stage.Is("ExpiredToken", reply(400, "<Error><Code>ExpiredToken</Code></Error>"), stage.Answer))
}

func TestAWSHasSpentItsOwnQuotaOfRetries(t *testing.T) {
	s := serve(t, reply(503, ""))
	err := errOf(newS3(s.URL, true).DeleteObject(kit.Context(t), &s3.DeleteObjectInput{Bucket: new("bucket"), Key: new("key")}, func(o *s3.Options) {
		o.Retryer = awsretry.NewStandard(func(o *awsretry.StandardOptions) { o.RateLimiter = ratelimit.NewTokenRateLimit(1) })
	}))
	kit.Want(t, "the veto on "+err.Error(), retry.Diagnose(err).Veto, "client_retried")
}
