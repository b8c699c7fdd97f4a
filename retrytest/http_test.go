package retrytest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
	"github.com/robustretry/retry/retrytest"
)

// serve returns a function that sends a request to a server which counts those with the right body.
func serve(t *testing.T) (send func(ctx context.Context, method, path string) error, arrived *atomic.Int32) {
	arrived = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == "body" {
			arrived.Add(1)
		}
	}))
	t.Cleanup(server.Close)
	p := retry.Recommended()
	p.Logger = slog.New(slog.DiscardHandler)
	client := retryhttp.NewClient(p)
	client.Timeout = time.Minute
	return func(ctx context.Context, method, path string) error {
		req, _ := http.NewRequestWithContext(ctx, method, server.URL+path, strings.NewReader("body"))
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.Check(resp)
	}, arrived
}

func TestTheTransportTreatsFaultsAsRealOnes(t *testing.T) {
	type end struct {
		Arrived int32
		Failed  bool
	}
	for method, want := range map[string]map[string]end{
		"PUT":  {"refused": {1, false}, "lost-reply": {2, false}, "down": {0, true}, "503": {0, true}, "late1": {2, false}},
		"POST": {"refused": {1, false}, "lost-reply": {1, true}, "down": {0, true}, "503": {0, true}, "late1": {0, true}},
	} {
		t.Run(method, func(t *testing.T) {
			got := map[string]end{}
			retrytest.Explore(t, func(t *testing.T, ctx context.Context) (bool, error) {
				send, arrived := serve(t)
				err := send(ctx, method, "/")
				if fault, ok := strings.CutPrefix(path.Base(t.Name()), method+"@1="); ok {
					got[fault] = end{arrived.Load(), err != nil}
				}
				return true, err
			}, retrytest.Reorder())
			equal(t, "how each run ended", got, want)
		})
	}
}

func TestARequestIsNamedWithoutItsHostOrIDs(t *testing.T) {
	send, _ := serve(t)
	runs := runsOf(t, func(ctx context.Context) error {
		cart := "/v1/carts/" + rand.Text()[:8]
		if send(ctx, "PUT", cart+"/items/17?token=secret") != nil {
			return errors.Join(send(ctx, "DELETE", cart), send(ctx, "PUT", "/refunds/"+rand.Text()))
		}
		return nil
	}, retrytest.Pairs(), retrytest.Skip(`lost|503|@2|\+.*down`))
	const first = "PUT_v1_carts_ID_items_ID@1="
	equal(t, "runs", runs, []string{first + "refused", first + "down", first + "down+DELETE_v1_carts_ID@1=refused", first + "down+PUT_refunds_ID@1=refused"})
}

func TestAScriptOverHTTP(t *testing.T) {
	send, arrived := serve(t)
	ctx, script := retrytest.New(t)
	script.Fail("PUT /a", &retryhttp.StatusError{StatusCode: 429, Header: http.Header{"Retry-After": {"20"}}}, 1)
	script.Fail("POST_a", syscall.ECONNRESET, 1)
	equal(t, "the PUT's error", send(ctx, "PUT", "/a"), nil)
	equal(t, "it waited for the hint", script.Waits()[0].Seconds() >= 20, true)
	equal(t, "a POST that was reset is permanent", retry.IsPermanent(send(ctx, "POST", "/a")), true)
	equal(t, "arrived, and attempts by path and by host", []int{int(arrived.Load()), script.Attempts("/a"), script.Attempts("127.0.0.1")}, []int{1, 3, 3})
}
