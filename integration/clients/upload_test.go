package clients

import (
	"bytes"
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

func TestAnUploadArrivesWholeOrFails(t *testing.T) {
	name := filepath.Join(t.TempDir(), "upload.txt")
	want(t, "error", os.WriteFile(name, []byte(upload), 0o600), nil)
	ctx := t.Context()
	for sdk, put := range map[string]func(url string, body io.Reader) error{
		"aws-sdk-go-v2": func(url string, body io.Reader) error {
			client := newS3(url, false)
			putObject := retry.WrapFunc(client.PutObject, retry.Recommended())
			return errOf(putObject(ctx, &s3.PutObjectInput{Bucket: new("bucket"), Key: new("key"), Body: body}))
		},
		"minio-go": func(url string, body io.Reader) error {
			putObject := retry.WrapFunc(newMinio(url, false).PutObject, recommended())
			return errOf(putObject(ctx, "bucket", "key", body, int64(len(upload)), minio.PutObjectOptions{DisableContentSha256: true}))
		},
		"openai-go": func(url string, body io.Reader) error {
			return errOf(retry.WrapFunc(newOpenAI(url, false).Files.New, recommended())(ctx, openai.FileNewParams{File: body}))
		},
	} {
		file := must(os.Open(name))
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
