// Package saas_test tries the clients of five services that have nothing in common, each with
// overload, a rate limit, a dropped connection and a "not found".
package saas_test

import (
	"context"
	"net/http"
	"net/url"
	"testing"
	"time"

	telegram "github.com/go-telegram-bot-api/telegram-bot-api/v5"
	vault "github.com/hashicorp/vault/api"
	influxdb "github.com/influxdata/influxdb-client-go/v2"
	"github.com/meilisearch/meilisearch-go"
	twilio "github.com/twilio/twilio-go/client"

	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

var dropped = stage.Is("a dropped connection", stage.HangUp, stage.Transient)

func TestVault(t *testing.T) {
	stage.Try(t, func(ctx context.Context, url string) error {
		client := kit.Must(vault.NewClient(&vault.Config{Address: url, MaxRetries: 0, HttpClient: new(http.Client)}))
		client.SetToken("token")
		return stage.ErrOf(client.Sys().ListMountsWithContext(ctx))
	},
		stage.Is("sealed", stage.Reply(503, `{"errors": ["Vault is sealed"]}`), stage.Overloaded),
		stage.Is("a rate limit, whose hint the client drops", stage.Reply(429, `{"errors": ["rate limit quota exceeded"]}`, "Retry-After", "7"), stage.Throttled),
		stage.Is("not found", stage.Reply(404, `{"errors": []}`), stage.Answer),
		dropped)
}

func TestTwilio(t *testing.T) {
	get := func(header map[string]any) func(context.Context, string) error {
		return func(_ context.Context, address string) error {
			client := &twilio.Client{Credentials: twilio.NewCredentials("id", "secret")}
			resp, err := client.SendRequest(http.MethodGet, address, url.Values{}, header)
			if err == nil {
				err = resp.Body.Close()
			}
			return err
		}
	}
	stage.Try(t, get(nil),
		stage.Is("503", stage.Reply(503, `{"code": 20503, "status": 503}`), stage.Overloaded),
		stage.Is("a rate limit, whose hint the client drops", stage.Reply(429, `{"code": 20429, "status": 429}`, "Retry-After", "7"), stage.Throttled),
		stage.Is("not found", stage.Reply(404, `{"code": 20404, "status": 404}`), stage.Answer),
		dropped)
	stage.Try(t, get(map[string]any{"X-Twilio-ApiVersion": "v1.0"}),
		stage.Is("the newer form of error", stage.Reply(503, `{"code": 20503, "httpStatusCode": 503}`), stage.Overloaded))
}

func TestInfluxDB(t *testing.T) {
	stage.Try(t, func(ctx context.Context, url string) error {
		client := influxdb.NewClientWithOptions(url, "token", influxdb.DefaultOptions().SetLogLevel(0))
		defer client.Close()
		return client.WriteAPIBlocking("org", "bucket").WriteRecord(ctx, "cpu load=1 1")
	},
		stage.Is("503", stage.Reply(503, `{"code": "unavailable", "message": "busy"}`), stage.Overloaded),
		stage.Is("a rate limit", stage.Reply(429, `{"code": "too many requests", "message": "slow"}`, "Retry-After", "7"), stage.After(7*time.Second)),
		stage.Is("not found", stage.Reply(404, `{"code": "not found", "message": "no bucket"}`), stage.Answer),
		dropped)
}

func TestTelegram(t *testing.T) {
	stage.Try(t, func(_ context.Context, url string) error {
		return stage.ErrOf(telegram.NewBotAPIWithClient("token", url+"/bot%s/%s", &http.Client{Timeout: time.Minute}))
	},
		stage.Is("502", stage.Reply(502, `{"ok": false, "error_code": 502, "description": "Bad Gateway"}`), stage.Transient),
		stage.Is("a rate limit", stage.Reply(429, `{"ok": false, "error_code": 429, "parameters": {"retry_after": 7}}`), stage.After(7*time.Second)),
		stage.Is("not found", stage.Reply(404, `{"ok": false, "error_code": 404, "description": "Not Found"}`), stage.Answer),
		dropped)
}

func TestMeilisearch(t *testing.T) {
	stage.Try(t, func(ctx context.Context, url string) error {
		client := meilisearch.New(url, meilisearch.WithAPIKey("key"), meilisearch.DisableRetries())
		return stage.ErrOf(client.GetIndex(ctx, "films"))
	},
		stage.Is("503", stage.Reply(503, `{"code": "too_many_search_requests", "type": "system"}`), stage.Overloaded),
		stage.Is("a rate limit, whose hint the client drops", stage.Reply(429, `{}`, "Retry-After", "7"), stage.Throttled),
		stage.Is("not found", stage.Reply(404, `{"code": "index_not_found", "type": "invalid_request"}`), stage.Answer),
		dropped)
}
