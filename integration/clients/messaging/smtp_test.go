// Package messaging_test tries the clients of protocols other than HTTP.
package messaging_test

import (
	"net"
	"net/smtp"
	"net/textproto"
	"strings"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/stage"
)

func TestSMTP(t *testing.T) {
	for reply, want := range map[string]retry.Diagnosis{
		"421 closing the channel": stage.Overloaded,
		"450 greylisted":          stage.Transient,
		"451 local error":         stage.Transient,
		"500 syntax error":        stage.Answer,
		"502 not implemented":     stage.Answer,
		"503 bad sequence":        stage.Answer,
		"504 bad parameter":       stage.Answer,
		"550 no such user":        stage.Answer,
		"354 out of turn":         stage.Unknown,
	} {
		addr := stage.Listen(t, func(conn net.Conn) {
			text := textproto.NewConn(conn)
			_ = text.PrintfLine("220 ready")
			for line, err := text.ReadLine(); err == nil; line, err = text.ReadLine() {
				if strings.HasPrefix(line, "RCPT") {
					_ = text.PrintfLine("%s", reply)
				} else {
					_ = text.PrintfLine("250 ok")
				}
			}
		})
		stage.Expect(t, reply, smtp.SendMail(addr, nil, "a@example.com", []string{"b@example.com"}, nil), want)
	}
}
