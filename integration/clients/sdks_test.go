package clients

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-github/v93/github"
	"github.com/minio/minio-go/v7"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

func newS3(url string, ownRetries bool) *s3.Client {
	options := s3.Options{
		BaseEndpoint: &url, Region: "test", UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "id", SecretAccessKey: "secret"}, nil
		}),
	}
	if ownRetries {
		options.Retryer = awsretry.NewStandard(func(o *awsretry.StandardOptions) { o.MaxBackoff = time.Millisecond })
	}
	return s3.New(options)
}

func newMinio(url string, ownRetries bool) *minio.Client {
	options := minio.Options{Region: "test", MaxRetries: 1}
	if ownRetries {
		minio.DefaultRetryUnit, options.MaxRetries = time.Microsecond, 0
	}
	return kit.Must(minio.New(strings.TrimPrefix(url, "http://"), &options))
}

func newOpenAI(url string, ownRetries bool) *openai.Client {
	options := []option.RequestOption{option.WithBaseURL(url), option.WithAPIKey("key")}
	if !ownRetries {
		options = append(options, option.WithMaxRetries(0))
	}
	return new(openai.NewClient(options...))
}

func newKubernetes(url string) *corev1.CoreV1Client {
	return kit.Must(corev1.NewForConfig(&rest.Config{Host: url, QPS: -1}))
}

type call = func(context.Context) error

// The first clients of docs/clients.md. The packages below this one have the rest.
var sdks = map[string]struct {
	connect func(url string, ownRetries bool) call
	ok      http.HandlerFunc
	hinted  bool  // its error carries the server's hint
	total   int64 // requests for an endless 503, with its own retries on
}{
	"aws-sdk-go-v2": {func(url string, own bool) call {
		client := newS3(url, own)
		return func(ctx context.Context) error {
			return errOf(client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: new("bucket"), Key: new("key")}))
		}
	}, reply(204, ""), true, 3},

	"minio-go": {func(url string, own bool) call {
		client := newMinio(url, own)
		return func(ctx context.Context) error {
			return errOf(client.StatObject(ctx, "bucket", "key", minio.StatObjectOptions{}))
		}
	}, reply(200, "", "Last-Modified", "Sun, 06 Nov 1994 08:49:00 GMT", "Content-Length", "0"), false, 40},

	"go-github": {func(url string, _ bool) call {
		client := kit.Must(github.NewClient(github.WithURLs(new(url+"/"), nil)))
		return func(ctx context.Context) error { _, _, err := client.Users.Get(ctx, "someone"); return err }
	}, reply(200, "{}"), true, 4},

	"openai-go": {func(url string, own bool) call {
		client := newOpenAI(url, own)
		return func(ctx context.Context) error { return errOf(client.Models.Get(ctx, "model")) }
	}, reply(200, "{}"), true, 3},

	"x/oauth2": {func(url string, own bool) call {
		config := clientcredentials.Config{TokenURL: url, AuthStyle: oauth2.AuthStyleInHeader}
		if own {
			config.AuthStyle = oauth2.AuthStyleAutoDetect
		}
		return func(ctx context.Context) error { return errOf(config.Token(ctx)) }
	}, reply(200, `{"access_token": "t"}`), true, 8},

	"client-go": {func(url string, own bool) call {
		client := newKubernetes(url)
		return func(ctx context.Context) error {
			if own {
				return errOf(client.Pods("default").Get(ctx, "pod", metav1.GetOptions{}))
			}
			return client.RESTClient().Get().Resource("pods").MaxRetries(0).Do(ctx).Error()
		}
	}, reply(200, "{}"), true, 44},
}

func TestRecommendedAroundRealSDKs(t *testing.T) {
	for name, sdk := range sdks {
		t.Run(name, func(t *testing.T) {
			try := func(what string, own bool, requests int64, succeeds bool, handlers ...http.HandlerFunc) {
				s := serve(t, handlers...)
				err := retry.WrapVoid(sdk.connect(s.URL, own), recommended())(kit.Context(t))
				if s.requests.Load() != requests || (err == nil) != succeeds {
					t.Errorf("%s: %d requests, want %d; the error is %v", what, s.requests.Load(), requests, err)
				}
			}
			busy := reply(503, "", "Retry-After", "0", "Retry-After-Ms", "1")
			try("503, 429", false, 3, true, reply(503, ""), reply(429, ""), sdk.ok)
			try("a dropped connection", false, 2, true, hangUp, sdk.ok)
			try("404", false, 1, false, reply(404, ""))
			try("401", false, 1, false, reply(401, ""))
			try("an endless 503", false, 4, false, busy)
			try("an endless 503, with its own retries", true, sdk.total, false, busy)

			wait := firstWait(t, sdk.connect(serve(t, reply(429, "", "Retry-After", "7")).URL, false))
			kit.Want(t, fmt.Sprint("a wait of ", wait, " obeys the hint"), wait >= 7*time.Second, sdk.hinted)
		})
	}
}

func TestWhatSomeSDKsSayInTheirOwnWay(t *testing.T) {
	connect := func(name string, h http.HandlerFunc) call { return sdks[name].connect(serve(t, h).URL, false) }

	reset := strconv.FormatInt(time.Now().Add(30*time.Second).Unix(), 10)
	for name, limited := range map[string]http.HandlerFunc{
		"primary":   reply(403, "{}", "X-RateLimit-Remaining", "0", "X-RateLimit-Limit", "60", "X-RateLimit-Reset", reset),
		"secondary": reply(403, `{"documentation_url": "/#secondary-rate-limits"}`, "Retry-After", "30"),
	} {
		get := connect("go-github", limited)
		kit.Want(t, "GitHub's "+name+" limit", firstWait(t, get) > 20*time.Second, true)
		kit.Want(t, "the same, refused by the client without a request", firstWait(t, get) > 20*time.Second, true)
	}

	for code, retryable := range map[string]bool{"ThrottlingException": true, "RequestTimeout": true, "InvalidArgument": false} {
		err := connect("aws-sdk-go-v2", reply(400, "<Error><Code>"+code+"</Code></Error>"))(kit.Context(t))
		kit.Want(t, "AWS's "+code, retry.IsRetryable(err), retryable)
	}
	kit.Want(t, "OpenAI's veto", retry.IsRetryable(connect("openai-go", reply(503, "{}", "X-Should-Retry", "false"))(kit.Context(t))), false)
	quoting := reply(400, `{"message": "http2: server sent GOAWAY"}`)
	kit.Want(t, "a 400 that quotes a lost connection", retry.IsRetryable(connect("go-github", quoting)(kit.Context(t))), false)
}

// awsUnavailable returns AWS's own error for a 503, five wrappers deep.
func awsUnavailable(t testing.TB) error {
	err := sdks["aws-sdk-go-v2"].connect(serve(t, reply(503, "{}")).URL, false)(kit.Context(t))
	for range 5 {
		err = fmt.Errorf("wrapped: %w", err)
	}
	return err
}

func TestReadingAnSDKsErrorAllocatesNothing(t *testing.T) {
	err := awsUnavailable(t)
	kit.Want(t, "allocations", testing.AllocsPerRun(100, func() { retry.IsRetryable(err) }), 0)
}

func BenchmarkOneRetryOfAnSDKsError(b *testing.B) {
	failure, attempts := awsUnavailable(b), 0
	p := recommended()
	p.Backoff, p.Budget = func(int) time.Duration { return 0 }, retry.NewAdaptiveBudget(1<<30)
	call := retry.WrapVoid(func(context.Context) error {
		attempts++
		if attempts%2 == 1 {
			return failure
		}
		return nil
	}, p)
	b.Run("impl=aws-sdk-go-v2", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := call(b.Context()); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkIsRetryable(b *testing.B) {
	for name, sdk := range sdks {
		err := sdk.connect(serve(b, reply(503, "{}")).URL, false)(b.Context())
		for range 5 {
			err = fmt.Errorf("wrapped: %w", err)
		}
		b.Run("impl="+strings.TrimPrefix(name, "x/"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !retry.IsRetryable(err) {
					b.Fatal(err)
				}
			}
		})
	}
}
