package clients

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
)

func TestOpenAIsOwnRetriesObeyTheSignal(t *testing.T) {
	for failure, requests := range map[error]int64{syscall.ECONNREFUSED: 1, nil: 3} {
		s := serve(t, retryhttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = retry.DoVoid(r.Context(), recommended(), func(context.Context) error { return failure })
			reply(503, "{}", "Retry-After-Ms", "1")(w, r)
		})).ServeHTTP)
		_, _ = newOpenAI(s.URL, true).Models.Get(kit.Context(t), "model")
		kit.Want(t, "requests", s.requests.Load(), requests)
	}
}

func TestTheCountDoesNotBreakASignedRequest(t *testing.T) {
	// The server signs the headers that the request names again, as S3 does.
	s := serve(t, reply(503, ""), func(w http.ResponseWriter, r *http.Request) {
		_, names, _ := strings.Cut(r.Header.Get("Authorization"), "SignedHeaders=")
		names, _, _ = strings.Cut(names, ",")
		again := kit.Must(http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, nil))
		for name := range strings.SplitSeq(names, ";") {
			if name != "host" {
				again.Header.Set(name, r.Header.Get(name))
			}
		}
		at := kit.Must(time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")))
		err := v4.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: "id", SecretAccessKey: "secret"}, again, r.Header.Get("X-Amz-Content-Sha256"), "s3", "test", at)
		kit.Want(t, "error", err, nil)
		kit.Want(t, "signature", r.Header.Get("Authorization"), again.Header.Get("Authorization"))
		kit.Want(t, "count", r.Header.Get("Retry-Count"), "1")
		w.WriteHeader(http.StatusNoContent)
	})
	ctx := kit.Context(t)
	_, err := newS3(s.URL, false).DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: new("bucket"), Key: new("key")}, func(o *s3.Options) {
		o.HTTPClient = retryhttp.NewClient(recommended())
	})
	kit.Want(t, "error", err, nil)
}
