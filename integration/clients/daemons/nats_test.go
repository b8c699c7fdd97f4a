//go:build servers

package daemons_test

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/integration/internal/stage"
)

func diagnoseNATS(err error) (d retry.Diagnosis) {
	switch {
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrNoServers):
		d.Kind = retry.KindTransient
	case errors.Is(err, nats.ErrTimeout):
		d.Kind = retry.KindOverloaded
	}
	return d
}

func TestTheRecipeForNATSOnAServer(t *testing.T) {
	box, p := sandbox.New(t), taught(diagnoseNATS)
	stop := box.Start(syscall.SIGKILL, "nats-server", "--addr", "127.0.0.1", "--port", box.Port)
	conn := kit.Must(nats.Connect(box.Addr(), nats.Timeout(time.Minute)))
	defer conn.Close()
	kit.Must(conn.Subscribe("silent", func(*nats.Msg) {}))
	request := func(subject string, timeout time.Duration) stage.Call {
		return func(context.Context) error { return stage.ErrOf(conn.Request(subject, nil, timeout)) }
	}
	kit.Want(t, "no responders", stage.Attempts(t, p, request("nobody", time.Minute)), 4)
	kit.Want(t, "a timeout", stage.Attempts(t, p, request("silent", time.Millisecond)), 4)
	kit.Want(t, "a bad subject", stage.Attempts(t, p, request("", time.Minute)), 1)
	conn.Close()
	kit.Want(t, "a closed connection", stage.Attempts(t, p, request("nobody", time.Minute)), 1)
	stop()
	kit.Want(t, "a server that is down", stage.Attempts(t, p, func(context.Context) error { return stage.ErrOf(nats.Connect(box.Addr())) }), 4)
}
