package clients

import (
	"context"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retryhttp"
)

// retryingAnyMethod is for a server to which every request is harmless to repeat.
func retryingAnyMethod(policy retry.Policy) *http.Client {
	return &http.Client{Transport: &retryhttp.Transport{Policy: policy, Idempotent: func(*http.Request) bool { return true }}}
}

func authorized(ctx context.Context, config *clientcredentials.Config, forTokens, forAPI retry.Policy) *http.Client {
	tokens := config.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, retryingAnyMethod(forTokens)))
	return &http.Client{Transport: &oauth2.Transport{Source: tokens, Base: &retryhttp.Transport{Policy: forAPI}}}
}

func TestOAuth2OverRetryHTTP(t *testing.T) {
	token, busy, ok := reply(200, `{"access_token": "t"}`), reply(503, ""), reply(200, "")
	for name, c := range map[string]struct {
		method      string
		tokens, api []http.HandlerFunc
		want        [2]int64
		veto        string
	}{
		"a token on the third try": {"POST", []http.HandlerFunc{busy, hangUp, token}, []http.HandlerFunc{ok}, [2]int64{3, 1}, ""},
		"no token":                 {"POST", []http.HandlerFunc{busy}, []http.HandlerFunc{ok}, [2]int64{4, 0}, ""},
		"a GET is retried":         {"GET", []http.HandlerFunc{token}, []http.HandlerFunc{busy, ok}, [2]int64{1, 2}, ""},
		"a POST is not":            {"POST", []http.HandlerFunc{token}, []http.HandlerFunc{hangUp}, [2]int64{1, 1}, "may_be_applied"},
	} {
		tokens, api := serve(t, c.tokens...), serve(t, c.api...)
		config := &clientcredentials.Config{TokenURL: tokens.URL, AuthStyle: oauth2.AuthStyleInHeader}
		resp, err := authorized(kit.Context(t), config, recommended(), recommended()).Do(kit.Must(http.NewRequestWithContext(kit.Context(t), c.method, api.URL, nil)))
		if err == nil {
			err = retryhttp.Check(resp)
			_ = resp.Body.Close()
		}
		kit.Want(t, name+": requests", [2]int64{tokens.requests.Load(), api.requests.Load()}, c.want)
		kit.Want(t, name+": failed", err != nil, c.veto != "" || c.want[1] == 0)
		kit.Want(t, name+": veto", retry.Diagnose(err).Veto, c.veto)
	}
}

func TestOpenAIOverRetryHTTP(t *testing.T) {
	gateway := reply(503, `{"error": "the model is loading"}`)
	complete := func(url string, options ...option.RequestOption) error {
		return errOf(newOpenAI(url, false).Chat.Completions.New(kit.Context(t), openai.ChatCompletionNewParams{Model: "model"}, options...))
	}
	kit.Want(t, "the SDK has dropped the status", retry.Diagnose(complete(serve(t, gateway).URL)).Kind, retry.KindUnknown)

	s := serve(t, gateway, reply(200, "{}"))
	kit.Check(t, complete(s.URL, option.WithHTTPClient(retryingAnyMethod(recommended()))))
	kit.Want(t, "requests", s.requests.Load(), 2)
}
