package outage

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
)

// A site answers every request with one status, or hangs up if that is 0.
type site struct {
	*httptest.Server
	requests atomic.Int64
	stored   atomic.Pointer[string]
}

func newSite(t *testing.T, status int) *site {
	s := new(site)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		s.stored.Store(new(string(body)))
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func TestAnUploadFailsOverFromOneSDKToAnother(t *testing.T) {
	primary, standby, upload := newSite(t, http.StatusServiceUnavailable), newSite(t, http.StatusOK), strings.Repeat("0123456789", 50_000)
	amazon := s3.New(s3.Options{BaseEndpoint: &primary.URL, Region: "test", UsePathStyle: true, Retryer: aws.NopRetryer{}, Credentials: aws.AnonymousCredentials{}})
	own := kit.Must(minio.New(standby.Listener.Addr().String(), &minio.Options{Region: "test", MaxRetries: 1, Creds: credentials.NewStaticV4("id", "secret", "")}))

	p := retry.Recommended()
	p.Logger, p.BaseDelay = kit.Silent, 1<<40 // so that the primary's rest outlasts the test
	p.MaxDelay = p.BaseDelay
	put := retry.Failover1(p, func(ctx context.Context, body io.Reader) (string, error) {
		_, err := amazon.PutObject(ctx, &s3.PutObjectInput{Bucket: new("bucket"), Key: new("key"), Body: body})
		return "primary", err
	}, func(ctx context.Context, body io.Reader) (string, error) {
		_, err := own.PutObject(ctx, "bucket", "key", body, int64(len(upload)), minio.PutObjectOptions{DisableContentSha256: true})
		return "standby", err
	})
	for range 10 {
		kit.Want(t, "who took it", kit.Must(put(kit.Context(t), strings.NewReader(upload))), "standby")
		kit.Want(t, "it is whole", *standby.stored.Swap(nil) == upload, true)
	}
	kit.Want(t, "the primary's requests", primary.requests.Load(), 3)
}

func TestAPostGoesToTheStandbyOnlyIfItNeverLeft(t *testing.T) {
	client := retryhttp.NewClient(quick(retry.Recommended()))
	postTo := func(s *site) retry.Func[int] {
		return func(ctx context.Context) (int, error) {
			resp, err := client.Do(kit.Must(http.NewRequestWithContext(ctx, http.MethodPost, s.URL, strings.NewReader("charge"))))
			if err != nil {
				return 0, err
			}
			defer resp.Body.Close()
			return resp.StatusCode, retryhttp.Check(resp)
		}
	}
	closed := newSite(t, 0)
	closed.Close()
	for primary, want := range map[*site]int64{newSite(t, 0): 0, newSite(t, http.StatusBadGateway): 0, closed: 1} {
		standby := newSite(t, http.StatusOK)
		_, err := retry.Failover(quick(retry.Recommended()), postTo(primary), postTo(standby))(kit.Context(t))
		kit.Want(t, "the standby's requests", standby.requests.Load(), want)
		kit.Want(t, "requests in all", primary.requests.Load()+standby.requests.Load(), 1)
		kit.Want(t, "the veto", retry.Diagnose(err).Veto == "may_be_applied", want == 0)
	}
}
