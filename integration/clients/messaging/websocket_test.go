package messaging_test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	coder "github.com/coder/websocket"
	gorilla "github.com/gorilla/websocket"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

func TestWebSocketCloseCodes(t *testing.T) {
	var cases []stage.Case
	for code, want := range map[int]retry.Diagnosis{
		1001: stage.Transient, 1006: stage.Transient, 1011: stage.Transient, 1012: stage.Transient, 1013: stage.Overloaded,
		1000: stage.Answer, 1002: stage.Answer, 1008: stage.Answer, 1009: stage.Answer,
		1005: stage.Unknown, 4000: stage.Unknown,
	} {
		cases = append(cases, stage.Is(strconv.Itoa(code), func(w http.ResponseWriter, r *http.Request) {
			conn := kit.Must(new(gorilla.Upgrader).Upgrade(w, r, nil))
			defer conn.Close()
			if code != gorilla.CloseAbnormalClosure { // that one stands for a connection lost with no close frame
				_ = conn.WriteMessage(gorilla.CloseMessage, gorilla.FormatCloseMessage(code, ""))
				_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
				_, _, _ = conn.ReadMessage()
			}
		}, want))
	}
	t.Run("gorilla", func(t *testing.T) {
		stage.Try(t, func(ctx context.Context, url string) error {
			conn, resp, err := new(gorilla.Dialer).DialContext(ctx, strings.Replace(url, "http", "ws", 1), nil)
			kit.Check(t, err)
			defer resp.Body.Close()
			defer conn.Close()
			kit.Check(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
			_, _, err = conn.ReadMessage()
			return err
		}, cases...)
	})
	t.Run("coder", func(t *testing.T) {
		stage.Try(t, func(ctx context.Context, url string) error {
			conn, _, err := coder.Dial(ctx, url, nil)
			kit.Check(t, err)
			defer func() { _ = conn.CloseNow() }()
			_, _, err = conn.Read(ctx)
			return err
		}, cases...)
	})
}
