// Package daemons_test runs the recipes for the clients of Redis, NATS, Docker and Prometheus,
// whose errors follow no convention.
package daemons_test

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containerd/errdefs"
	docker "github.com/moby/moby/client"
	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

func taught(diagnose func(error) retry.Diagnosis) retry.Policy {
	policy := stage.Quick()
	policy.Diagnose = diagnose
	return policy
}

func diagnoseDocker(err error) (d retry.Diagnosis) {
	if errdefs.IsUnavailable(err) || docker.IsErrConnectionFailed(err) && strings.Contains(err.Error(), "daemon running") {
		d.Kind = retry.KindTransient
	}
	return d
}

func TestTheRecipeForDocker(t *testing.T) {
	attempts := func(host string) int {
		client := kit.Must(docker.New(docker.WithHost(strings.Replace(host, "http:", "tcp:", 1)), docker.WithAPIVersion("1.50")))
		defer client.Close()
		return stage.Attempts(t, taught(diagnoseDocker), func(ctx context.Context) error {
			return stage.ErrOf(client.ContainerList(ctx, docker.ContainerListOptions{}))
		})
	}
	kit.Want(t, "503", attempts(stage.Serve(t, stage.Reply(503, `{"message": "busy"}`)).URL), 4)
	kit.Want(t, "404", attempts(stage.Serve(t, stage.Reply(404, `{"message": "is the daemon running?"}`)).URL), 1)
	s := stage.Serve(t, stage.HangUp)
	kit.Want(t, "a dropped connection", attempts(s.URL), 4)
	s.Close()
	kit.Want(t, "a daemon that is down", attempts(s.URL), 4)
	kit.Want(t, "one whose socket is gone", attempts("unix://"+filepath.Join(t.TempDir(), "s")), 4)
}

func diagnosePrometheus(err error) (d retry.Diagnosis) {
	if e, ok := errors.AsType[*prometheus.Error](err); ok && e.Type == prometheus.ErrServer {
		d.Kind = retry.KindOverloaded
	}
	return d
}

func TestTheRecipeForPrometheus(t *testing.T) {
	attempts := func(reply http.HandlerFunc) int {
		client := prometheus.NewAPI(kit.Must(api.NewClient(api.Config{Address: stage.Serve(t, reply).URL})))
		return stage.Attempts(t, taught(diagnosePrometheus), func(ctx context.Context) error { return stage.ErrOf(client.Buildinfo(ctx)) })
	}
	kit.Want(t, "503", attempts(stage.Reply(503, "Service Unavailable")), 4)
	kit.Want(t, "a dropped connection", attempts(stage.HangUp), 4)
	kit.Want(t, "a bad query", attempts(stage.Reply(400, `{"status": "error", "errorType": "bad_data"}`)), 1)
}
