package clients

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/minio/minio-go/v7"
	"github.com/openai/openai-go/v3"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

var upload = strings.Repeat("0123456789", 50_000)

// storing keeps a request's body, if it arrives whole.
func storing(stored *atomic.Pointer[string]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			hangUp(w, r)
		}
		stored.Store(new(string(body)))
		reply(200, "{}")(w, r)
	}
}

type putFunc = func(context.Context, *s3.PutObjectInput) (*s3.PutObjectOutput, error)

func putTo(url string) putFunc {
	return func(ctx context.Context, in *s3.PutObjectInput) (*s3.PutObjectOutput, error) {
		return newS3(url, false).PutObject(ctx, in)
	}
}

func inputOf(body io.Reader) *s3.PutObjectInput {
	return &s3.PutObjectInput{Bucket: new("bucket"), Key: new("key"), Body: body}
}

func TestAnUploadArrivesWholeOrFails(t *testing.T) {
	name := filepath.Join(t.TempDir(), "upload.txt")
	kit.Want(t, "error", os.WriteFile(name, []byte(upload), 0o600), nil)
	ctx := kit.Context(t)
	for sdk, put := range map[string]func(url string, body io.Reader) error{
		"aws-sdk-go-v2": func(url string, body io.Reader) error {
			client := newS3(url, false)
			putObject := retry.WrapFunc(client.PutObject, retry.Recommended())
			return errOf(putObject(ctx, &s3.PutObjectInput{Bucket: new("bucket"), Key: new("key"), Body: body}))
		},
		"through Wrap1": func(url string, body io.Reader) error {
			return errOf(retry.Wrap1(putTo(url), recommended())(ctx, inputOf(body)))
		},
		"through WrapInput": func(url string, body io.Reader) error {
			return errOf(retry.WrapInput(putTo(url), recommended())(ctx, inputOf(body)))
		},
		"through Middleware1": func(url string, body io.Reader) error {
			return errOf(retry.Middleware1[putFunc](recommended())(putTo(url))(ctx, inputOf(body)))
		},
		"through Wrap2": func(url string, body io.Reader) error {
			return errOf(retry.Wrap2(func(ctx context.Context, url string, in *s3.PutObjectInput) (*s3.PutObjectOutput, error) {
				return putTo(url)(ctx, in)
			}, recommended())(ctx, url, inputOf(body)))
		},
		"through WrapVoid1": func(url string, body io.Reader) error {
			return retry.WrapVoid1(func(ctx context.Context, in s3.PutObjectInput) error { return errOf(putTo(url)(ctx, &in)) }, recommended())(ctx, *inputOf(body))
		},
		"through WrapVoid2": func(url string, body io.Reader) error {
			return retry.WrapVoid2(func(ctx context.Context, url string, in *s3.PutObjectInput) error {
				return errOf(putTo(url)(ctx, in))
			}, recommended())(ctx, url, inputOf(body))
		},
		"through WrapBatch": func(url string, body io.Reader) error {
			return errOf(retry.WrapBatch(func(ctx context.Context, in []*s3.PutObjectInput) ([]retry.Result[*s3.PutObjectOutput], error) {
				out, err := putTo(url)(ctx, in[0])
				return []retry.Result[*s3.PutObjectOutput]{{Value: out, Err: err}}, nil
			}, recommended())(ctx, []*s3.PutObjectInput{inputOf(body)}))
		},
		"minio-go": func(url string, body io.Reader) error {
			putObject := retry.WrapFunc(newMinio(url, false).PutObject, recommended())
			return errOf(putObject(ctx, "bucket", "key", body, int64(len(upload)), minio.PutObjectOptions{DisableContentSha256: true}))
		},
		"openai-go": func(url string, body io.Reader) error {
			return errOf(retry.WrapFunc(newOpenAI(url, false).Files.New, recommended())(ctx, openai.FileNewParams{File: body}))
		},
	} {
		file := kit.Must(os.Open(name))
		defer file.Close()
		for body, replayable := range map[io.Reader]bool{
			file: true, strings.NewReader(upload): true, bytes.NewBufferString(upload): false, io.MultiReader(strings.NewReader(upload)): false,
		} {
			var stored atomic.Pointer[string]
			err := put(serve(t, reply(503, "{}"), storing(&stored)).URL, body)
			whole := stored.Load() != nil && strings.Contains(*stored.Load(), upload)
			if whole != replayable || (err == nil) != replayable || !whole && stored.Load() != nil {
				t.Errorf("%s with a %T: whole is %v, and the error is %v", sdk, body, whole, err)
			}
		}
	}
}
