package retryotel_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/robustretry/retry/retryhttp"
)

func TestAnHTTPAnswerIsNotCountedAsA200Is(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(must(strconv.Atoi(r.URL.Path[1:])))
	}))
	defer server.Close()
	p, reader := observed()
	client := &http.Client{Transport: &retryhttp.Transport{Policy: p}, Timeout: time.Minute}
	for _, status := range []string{"200", "401", "501"} {
		must(client.Get(server.URL + "/" + status)).Body.Close()
	}
	equal(t, calls(reader), []string{
		"error.type=401,retry.name=get,retry.outcome=success,retry.reason=answer: 1",
		"error.type=501,retry.name=get,retry.outcome=success,retry.reason=answer: 1",
		"retry.name=get,retry.outcome=success: 1",
	})
}

// A proxy passes on whatever method its callers make up.
func TestUnknownHTTPMethodsShareOneSeries(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	p, reader := observed()
	p.Name = ""
	client := &http.Client{Transport: &retryhttp.Transport{Policy: p}, Timeout: time.Minute}
	methods := []string{"GET", "POST", "PROPFIND", "get"}
	for i := range 499 {
		methods = append(methods, "M"+strconv.Itoa(i))
	}
	for _, method := range methods {
		must(client.Do(must(http.NewRequestWithContext(t.Context(), method, server.URL, nil)))).Body.Close()
	}
	rest := " " + server.Listener.Addr().String() + ",retry.outcome=success: "
	equal(t, calls(reader), []string{
		"retry.name=GET" + rest + "1", "retry.name=POST" + rest + "1", "retry.name=PROPFIND" + rest + "1", "retry.name=_OTHER" + rest + "500",
	})
}
