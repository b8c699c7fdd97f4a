// Package models_test tries the clients of language models.
package models_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

func TestAnthropic(t *testing.T) {
	body := func(word string) string {
		return `{"type": "error", "error": {"type": "` + word + `", "message": "no"}}`
	}
	inStream := func(word string) http.HandlerFunc {
		return stage.Reply(200, "event: error\ndata: "+body(word)+"\n\n", "Content-Type", "text/event-stream")
	}
	stage.Try(t, func(ctx context.Context, url string) error {
		// A service that is made alone looks for no credentials.
		messages := anthropic.NewMessageService(option.WithBaseURL(url), option.WithAPIKey("key"), option.WithMaxRetries(0))
		stream := messages.NewStreaming(ctx, anthropic.MessageNewParams{Model: "model", MaxTokens: 1})
		defer stream.Close()
		stream.Next()
		return stream.Err()
	},
		stage.Is("529", stage.Reply(529, body("overloaded_error")), stage.Overloaded),
		stage.Is("429", stage.Reply(429, body("rate_limit_error"), "Retry-After", "7"), stage.After(7*time.Second)),
		stage.Is("404", stage.Reply(404, body("not_found_error")), stage.Answer),
		stage.Is("overload in a stream", inStream("overloaded_error"), stage.Overloaded),
		stage.Is("a rate limit in a stream", inStream("rate_limit_error"), stage.Throttled),
		stage.Is("a bad request in a stream", inStream("invalid_request_error"), stage.Unknown))

	s := stage.Serve(t, stage.Reply(529, body("overloaded_error")), stage.Reply(200, "{}"))
	messages := anthropic.NewMessageService(option.WithBaseURL(s.URL), option.WithAPIKey("key"), option.WithMaxRetries(0))
	kit.Check(t, stage.ErrOf(retry.WrapFunc(messages.New, stage.Quick())(kit.Context(t), anthropic.MessageNewParams{
		Model: "model", MaxTokens: 1, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hello"))},
	})))
}
