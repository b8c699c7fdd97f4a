package clients

import (
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	_ "github.com/mattn/go-sqlite3"
	_ "github.com/moby/moby/client" // keeps it in go.mod, for retrygen to load
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrysql"
)

var (
	_ Querier                   = (*RetryingQuerier)(nil)
	_ pb.TestServiceClient      = (*RetryingService)(nil)
	_ s3.ListObjectsV2APIClient = (*RetryingS3)(nil)
	_ s3.HeadObjectAPIClient    = (*RetryingS3)(nil)
)

// retrygen returns the generator's report, and the file that it wrote.
func retrygen(t *testing.T, args string) (report, file string) {
	file = filepath.Join(t.TempDir(), "out.go")
	out, err := exec.Command("go", append(strings.Fields("tool retrygen "+args), "-o", file)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, out)
	}
	return string(out), file
}

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	lines := regexp.MustCompile(`go:generate go tool retrygen (.*)`).FindAllSubmatch(kit.Must(os.ReadFile("querier.go")), -1)
	for i, name := range []string{"retrying_querier.go", "retrying_s3.go", "retrying_service.go"} {
		_, fresh := retrygen(t, string(lines[i][1]))
		kit.Want(t, name+" is current", string(kit.Must(os.ReadFile(name))) == string(kit.Must(os.ReadFile(fresh))), true)
	}
}

func TestLargeInterfacesCompile(t *testing.T) {
	checks := filepath.Join(t.TempDir(), "checks.go")
	overlay := map[string]string{kit.Must(filepath.Abs("checks.go")): checks}
	reports := map[string]string{}
	for name, typ := range map[string]string{
		"docker": "github.com/moby/moby/client.APIClient",
		"pods":   "k8s.io/client-go/kubernetes/typed/core/v1.PodInterface",
		"redis":  "github.com/redis/go-redis/v9.Cmdable",
	} {
		reports[name], overlay[kit.Must(filepath.Abs(name+"_gen.go"))] = retrygen(t, "-only * -type "+typ)
	}
	kit.Want(t, "error", os.WriteFile(checks, []byte(`package clients
		import ("github.com/moby/moby/client"; "github.com/redis/go-redis/v9"; v1 "k8s.io/client-go/kubernetes/typed/core/v1")
		var _ client.APIClient = (*RetryingAPIClient)(nil)
		var _ v1.PodInterface = (*RetryingPodInterface)(nil)
		var _ redis.Cmdable = (*RetryingCmdable)(nil)`), 0o600), nil)
	config := filepath.Join(t.TempDir(), "overlay.json")
	kit.Want(t, "error", os.WriteFile(config, kit.Must(json.Marshal(map[string]any{"Replace": overlay})), 0o600), nil)
	if out, err := exec.Command("go", "vet", "-overlay", config).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}

	for name, patterns := range map[string][]string{
		"docker": {`ContainerInspect +is retried\n`, `ContainerLogs +is retried\n`, `ImagePull +passes through, because it takes func.* in the field PrivilegeFunc`},
		"pods":   {`Get +is retried\n`, `List +is retried\n`, `Watch +is retried\n`},
		"redis":  {`retries \d of the \d\d\d methods`, `\d\d\d of the methods keep their error inside their result`},
	} {
		for _, pattern := range patterns {
			kit.Want(t, name+": "+pattern, regexp.MustCompile(pattern).MatchString(reports[name]), true)
		}
	}
}

// timed is a policy whose AttemptTimeout passes before the result of outlast.
func timed() retry.Policy {
	p := recommended()
	p.AttemptTimeout = 500 * time.Millisecond
	return p
}

func outlast() { <-time.After(2 * timed().AttemptTimeout) }

func TestAGeneratedS3Client(t *testing.T) {
	ctx, bucket, key := kit.Context(t), new("bucket"), new("key")
	var stored atomic.Pointer[string]
	client := NewRetryingS3(newS3(serve(t, reply(503, ""), storing(&stored)).URL, false), recommended())
	kit.Must(client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader(upload)}))
	kit.Want(t, "the upload is whole", *stored.Load() == upload, true)

	s := serve(t, reply(503, ""), func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		outlast()
		_, _ = io.WriteString(w, "late")
	}, reply(503, ""))
	client = NewRetryingS3(newS3(s.URL, false), timed())
	object := kit.Must(client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key}))
	defer object.Body.Close()
	kit.Want(t, "the download", string(kit.Must(io.ReadAll(object.Body))), "late")

	_, _ = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	kit.Want(t, "requests, with one for the write that was not chosen", s.requests.Load(), 3)
}

func TestAGeneratedGRPCWrapper(t *testing.T) {
	s := &grpcService{steps: []call{failWith(codes.Unavailable), stallRPC, failWith(codes.OK)}}
	s.stream = func(_ *pb.StreamingOutputCallRequest, out pb.TestService_StreamingOutputCallServer) error {
		outlast()
		return out.Send(new(pb.StreamingOutputCallResponse))
	}
	client := NewRetryingService(s.client(t), timed())
	kit.Must(client.UnaryCall(kit.Context(t), new(pb.SimpleRequest)))
	kit.Want(t, "requests", s.requests.Load(), 3)
	kit.Want(t, "the late message", errOf(kit.Must(client.StreamingOutputCall(kit.Context(t), new(pb.StreamingOutputCallRequest))).Recv()), nil)
}

func TestAGeneratedQuerierOverSQLite(t *testing.T) {
	db := kit.Must(sql.Open("sqlite3", filepath.Join(t.TempDir(), "db")+"?_busy_timeout=0"))
	defer db.Close()
	kit.Must(db.Exec("CREATE TABLE users (id, name); INSERT INTO users VALUES (1, 'one')"))
	locker := kit.Must(db.Conn(kit.Context(t)))
	defer locker.Close()
	kit.Must(locker.ExecContext(kit.Context(t), "BEGIN EXCLUSIVE"))

	var retried []string
	p := retrysql.Recommended()
	p.Logger, p.Observer = recommended().Logger, func(ctx context.Context, e retry.Event) {
		if e.Kind == retry.EventRetry {
			retried = append(retried, e.Name)
			kit.Must(locker.ExecContext(ctx, "ROLLBACK"))
		}
	}
	queries := NewRetryingQuerier(&Queries{db}, p)
	kit.Want(t, "the write fails at once", retrysql.IsRetryable(errOf(queries.CreateUser(kit.Context(t), User{ID: 2}))), true)
	kit.Want(t, "the read", kit.Must(queries.GetUser(kit.Context(t), 1)).Name.String, "one")
	kit.Want(t, "retried", strings.Join(retried, " "), "clients.Querier.GetUser")
}
