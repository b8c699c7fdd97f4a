package rpc_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/twitchtv/twirp"
	"github.com/twitchtv/twirp/example"

	"github.com/robustretry/retry/integration/internal/stage"
)

func twirpCall(ctx context.Context, url string) error {
	return stage.ErrOf(example.NewHaberdasherProtobufClient(url, http.DefaultClient).MakeHat(ctx, &example.Size{Inches: 7}))
}

func TestTwirp(t *testing.T) {
	fails := func(code twirp.ErrorCode) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _ = twirp.WriteError(w, code.Error("no hat")) }
	}
	stage.Try(t, twirpCall,
		stage.Is("unavailable", fails(twirp.Unavailable), stage.Overloaded),
		stage.Is("resource_exhausted", fails(twirp.ResourceExhausted), stage.Spent),
		stage.Is("not_found", fails(twirp.NotFound), stage.Answer),
		stage.Is("internal", fails(twirp.Internal), stage.Answer),
		stage.Is("malformed", fails(twirp.Malformed), stage.Answer),
		stage.Is("data_loss", fails(twirp.DataLoss), stage.Answer),
		stage.Is("unknown", fails(twirp.Unknown), stage.Unknown),
		stage.Is("a proxy's 429", stage.Reply(429, "<html>"), stage.Throttled),
		stage.Is("a proxy's 503", stage.Reply(503, "<html>"), stage.Overloaded),
		stage.Is("a proxy's 404", stage.Reply(404, "<html>"), stage.Answer),
		stage.Is("a dropped connection", stage.HangUp, stage.Transient))
}
