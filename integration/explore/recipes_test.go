package explore_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
	"github.com/robustretry/retry/retrytest"
)

// This file explores the recipes of docs/resuming.md.

func TestTheResumedDownload(t *testing.T) {
	file := strings.Repeat("0123456789", 1000)
	requests := map[string]int32{}
	retrytest.Explore(t, func(t *testing.T, ctx context.Context) (string, error) {
		var served atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			served.Add(1)
			w.Header().Set("ETag", `"1"`)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(file))
		}))
		defer server.Close()
		client := &http.Client{Timeout: time.Minute, Transport: &retryhttp.Transport{Policy: retry.Recommended(), Resume: true, StallTimeout: 30 * time.Second}}
		resp, err := client.Do(kit.Must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/file", nil)))
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		if err := retryhttp.Check(resp); err != nil {
			return "", err
		}
		body, err := io.ReadAll(resp.Body)
		if err == nil {
			requests[path.Base(t.Name())] = served.Load()
		}
		return string(body), err
	}, retrytest.Pairs())
	kit.Want(t, "requests after a cut", requests["GET_file@1=lost-reply"], 2)
	kit.Want(t, "requests after a cut and a lost reply", requests["GET_file@1=lost-reply+GET_file@2=lost-reply"], 3)
}

// A batch whose reply is lost is sent again whole, so each item must be harmless to repeat.
func TestTheBatch(t *testing.T) {
	twins(t, func(_ *testing.T, ctx context.Context, mended bool) (queue []string, err error) {
		throttled := map[string]bool{}
		sendMessages := func(_ context.Context, messages []string) ([]retry.Result[int], error) {
			results := make([]retry.Result[int], len(messages))
			for i, message := range messages {
				switch {
				case message == "b" && !throttled[message]:
					throttled[message], results[i].Err = true, syscall.ECONNRESET
				case !mended || !slices.Contains(queue, message):
					queue = append(queue, message)
				}
			}
			return results, nil
		}
		_, err = retry.WrapBatch(sendMessages, named("send", retry.Recommended()))(ctx, []string{"a", "b", "c"})
		slices.Sort(queue)
		return queue, err
	}, []string{"send@1=lost-reply", "send@2=lost-reply", "send@all=lost-reply"})
}
