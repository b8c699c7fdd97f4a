package clients_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
)

type completer = func(context.Context, openai.ChatCompletionNewParams, ...option.RequestOption) (*openai.ChatCompletion, error)

func decorated(url, key string) completer {
	client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey(key), option.WithMaxRetries(0))
	complete := retry.WrapFunc(client.Chat.Completions.New, retry.RateLimited())
	return complete
}

func underneath(url, key string) completer {
	policy := retry.RateLimited()
	policy.Diagnose = func(err error) retry.Diagnosis {
		return retry.Diagnosis{NotApplied: retry.Diagnose(err).Kind == retry.KindThrottled}
	}
	client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey(key), option.WithMaxRetries(0),
		option.WithHTTPClient(retryhttp.NewClient(policy)))
	return client.Chat.Completions.New
}

// A model fails with its statuses in turn, and then answers.
type model struct {
	statuses []int

	mu       sync.Mutex
	arrivals []time.Time
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.arrivals = append(m.arrivals, time.Now())
	w.Header().Set("Content-Type", "application/json")
	if n := len(m.arrivals); n <= len(m.statuses) {
		w.Header().Set("Retry-After-Ms", "300")
		w.WriteHeader(m.statuses[n-1])
		fmt.Fprint(w, `{"error": {"message": "later", "type": "requests", "code": "rate_limit_exceeded"}}`)
		return
	}
	fmt.Fprintf(w, `{"choices": [{"message": {"content": "%s %v"}}]}`, r.Method, strings.Contains(string(body), "ping"))
}

func (m *model) serve(t *testing.T, setUp func(url, key string) completer) (ask func() (string, error)) {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	complete := setUp(server.URL, "key")
	return func() (string, error) {
		ctx := kit.Context(t)
		reply, err := complete(ctx, openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("ping")}})
		if err != nil {
			return "", err
		}
		return reply.Choices[0].Message.Content, nil
	}
}

func TestOpenAIsRefusalsArePacedAndRepeated(t *testing.T) {
	for name, setUp := range map[string]func(url, key string) completer{"decorated": decorated, "underneath": underneath} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := &model{statuses: []int{429}}
			ask := m.serve(t, setUp)
			for range 2 {
				kit.Want(t, "the reply", kit.Must(ask()), "POST true")
			}
			kit.Want(t, "requests", len(m.arrivals), 3)
			kit.Want(t, "the retry waited for the hint", m.arrivals[1].Sub(m.arrivals[0]) >= 300*time.Millisecond, true)
			kit.Want(t, "the next call waited for its turn", m.arrivals[2].Sub(m.arrivals[0]) >= 550*time.Millisecond, true)
		})
	}
}

func TestOnlyTheDecoratorRepeatsAPostThatMayHaveBeenApplied(t *testing.T) {
	m := &model{statuses: []int{500}}
	_, err := m.serve(t, underneath)()
	kit.Want(t, "underneath", fmt.Sprint(len(m.arrivals), err != nil), "1 true")

	m = &model{statuses: []int{500}}
	_, err = m.serve(t, decorated)()
	kit.Want(t, "decorated", fmt.Sprint(len(m.arrivals), err != nil), "2 false")
}
