package clients

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
)

// A cutWriter hangs up after some bytes of a body.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= len(p); w.left < 0 {
		w.ResponseWriter.(http.Flusher).Flush()
		hangUp(nil, nil)
	}
	return n, err
}

func TestAnS3DownloadResumes(t *testing.T) {
	version := func(etag string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", etag)
			http.ServeContent(&cutWriter{w, 70_000}, r, "key", time.Time{}, strings.NewReader(upload))
		}
	}
	for last, wantBytes := range map[string]int{`"1"`: len(upload), `"2"`: 70_000} {
		client := newS3(serve(t, version(`"1"`), reply(503, ""), version(last)).URL, false)
		bucket, key, etag := new("bucket"), new("key"), new(`"1"`)

		download := retry.WrapReader(func(ctx context.Context, offset int64) (io.ReadCloser, error) {
			object, err := client.GetObject(ctx, &s3.GetObjectInput{
				Bucket: bucket, Key: key, IfMatch: etag, Range: new(fmt.Sprintf("bytes=%d-", offset)),
			})
			if err != nil {
				return nil, err
			}
			return object.Body, nil
		}, retry.Recommended())

		got, err := io.ReadAll(kit.Must(download(kit.Context(t), 0)))
		kit.Want(t, "bytes", string(got) == upload[:wantBytes], true)
		kit.Want(t, fmt.Sprint("succeeded, with ", err), err == nil, wantBytes == len(upload))
	}
}

func TestAnS3DownloadThatIsCutAfterItsLastByteEndsCleanly(t *testing.T) {
	client := newS3(serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, upload) // in chunks, so the client cannot know that this is all
		w.(http.Flusher).Flush()
		hangUp(w, r)
	}, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "key", time.Time{}, strings.NewReader(upload))
	}).URL, false)
	got, err := io.ReadAll(kit.Must(retry.WrapReader(func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key"), Range: new(fmt.Sprintf("bytes=%d-", offset))})
		if err != nil {
			return nil, err
		}
		return object.Body, nil
	}, recommended())(kit.Context(t), 0)))
	kit.Want(t, "error", err, nil)
	kit.Want(t, "bytes", string(got) == upload, true)
}

// inOrder checks that items are the numbers from 1 to n, and calls each after each.
func inOrder(t *testing.T, items iter.Seq2[int, error], n int, each func(int)) {
	last := 0
	for item, err := range items {
		if last++; err != nil || item != last {
			t.Fatalf("got %d and %v, want %d", item, err, last)
		}
		each(item)
	}
	kit.Want(t, "items", last, n)
}

func TestAGRPCStreamResumesAcrossARestart(t *testing.T) {
	const items = 100
	s := new(grpcService)
	s.stream = func(req *pb.StreamingOutputCallRequest, out pb.TestService_StreamingOutputCallServer) error {
		after := kit.Must(strconv.Atoi(string(req.Payload.Body)))
		for i := after + 1; i <= items; i++ {
			if i == 60 && after == 0 {
				return stallRPC(out.Context())
			}
			_ = out.Send(&pb.StreamingOutputCallResponse{Payload: &pb.Payload{Body: fmt.Append(nil, i)}})
		}
		return nil
	}
	addr, server := s.listen(t, "127.0.0.1:0")
	client := dial(t, addr)
	p := recommended()
	p.MaxAttempts, p.BaseDelay = 20, 100*time.Millisecond // the channel takes a second to dial again
	follow := retry.WrapSeq(func(ctx context.Context, after int) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			stream, err := client.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: fmt.Append(nil, after)}})
			for err == nil {
				var message *pb.StreamingOutputCallResponse
				message, err = stream.Recv()
				if err == io.EOF || err == nil && !yield(kit.Must(strconv.Atoi(string(message.Payload.Body))), nil) {
					return
				}
			}
			yield(0, err)
		}
	}, func(last int) int { return last }, p)

	inOrder(t, follow(kit.Context(t), 0), items, func(item int) {
		if item == 30 {
			server.Stop()
			s.listen(t, addr)
		}
	})
	kit.Want(t, "streams", s.requests.Load(), 2)
}

func postJSON[T any](ctx context.Context, url, body string) (v T, err error) {
	resp, err := http.DefaultClient.Do(kit.Must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))))
	if err != nil {
		return v, err
	}
	defer resp.Body.Close()
	if err := retryhttp.Check(resp); err != nil {
		return v, err
	}
	err = json.NewDecoder(resp.Body).Decode(&v)
	return v, err
}

func TestAPagedListingResumes(t *testing.T) {
	const items = 30
	page := func(w http.ResponseWriter, r *http.Request) {
		ids := []int{}
		for id := kit.Must(strconv.Atoi(r.URL.RawQuery)) + 1; id <= items && len(ids) < 4; id++ {
			ids = append(ids, id)
		}
		_ = json.NewEncoder(w).Encode(ids)
	}
	cut := func(w http.ResponseWriter, r *http.Request) { page(&cutWriter{w, 4}, r) }
	s := serve(t, slices.Repeat([]http.HandlerFunc{reply(503, ""), cut, hangUp, page}, 9)...)
	list := retry.WrapSeq(func(ctx context.Context, after int) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for more := true; more; {
				ids, err := postJSON[[]int](ctx, fmt.Sprint(s.URL, "?", after), "")
				more = (err == nil || yield(0, err)) && len(ids) > 0
				for i := 0; more && i < len(ids); i++ {
					after, more = ids[i], yield(ids[i], nil)
				}
			}
		}
	}, func(last int) int { return last }, recommended())
	inOrder(t, list(kit.Context(t), 0), items, func(int) {})
}

// The server answers as Elasticsearch's bulk API does: 200, with a status for each item.
func TestAPartialBulkRequestIsSentAgain(t *testing.T) {
	type item struct{ Index struct{ Status int } }
	type bulk struct{ Items []item }
	var mu sync.Mutex
	indexed := map[string]int{}
	s := serve(t, reply(503, ""), func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var answer bulk
		for i, document := range strings.Fields(string(kit.Must(io.ReadAll(r.Body)))) {
			var it item
			switch {
			case document == "malformed":
				it.Index.Status = 400
			case i >= 2: // the queue is full
				it.Index.Status = 429
			default:
				it.Index.Status = 201
				indexed[document]++
			}
			answer.Items = append(answer.Items, it)
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
	index := retry.WrapBatch(func(ctx context.Context, documents []string) (results []retry.Result[int], _ error) {
		answer, err := postJSON[bulk](ctx, s.URL, strings.Join(documents, "\n"))
		for _, it := range answer.Items {
			result := retry.Result[int]{Value: it.Index.Status}
			if result.Value >= 400 {
				result.Err = &retryhttp.StatusError{StatusCode: result.Value}
			}
			results = append(results, result)
		}
		return results, err
	}, recommended())

	results, err := index(kit.Context(t), strings.Fields("a b c malformed d e f g h i j k"))
	kit.Want(t, "indexed", fmt.Sprint(indexed), "map[a:1 b:1 c:1 d:1 e:1 f:1 g:1 h:1 i:1 j:1 k:1]")
	kit.Want(t, "the malformed one", results[3].Value, 400)
	kit.Want(t, "error", fmt.Sprint(err, retry.IsPermanent(err)), "1 of 12 items failed: status 400 Bad Request true")
}
