//go:build servers

package daemons_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/integration/internal/stage"
)

func diagnoseRedis(err error) (d retry.Diagnosis) {
	switch {
	case errors.Is(err, redis.ErrPoolTimeout), redis.IsMaxClientsError(err):
		d.Kind = retry.KindOverloaded
	case errors.Is(err, io.EOF), redis.IsLoadingError(err), redis.IsReadOnlyError(err), redis.IsMasterDownError(err):
		d.Kind = retry.KindTransient
	case errors.Is(err, redis.Nil):
		d.Kind = retry.KindAnswer
	}
	return d
}

func newRedis(t *testing.T, options redis.Options) *redis.Client {
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	rdb := redis.NewClient(&options)
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func startRedis(box *sandbox.Box, args ...string) (stop func()) {
	return box.Start(syscall.SIGKILL, "redis-server", append([]string{"--bind", "127.0.0.1", "--port", box.Port}, args...)...)
}

func TestTheRecipeForGoRedisOnAServer(t *testing.T) {
	box, ctx, p := sandbox.New(t), kit.Context(t), taught(diagnoseRedis)
	stop := startRedis(box)
	admin, rdb := newRedis(t, redis.Options{Addr: box.Addr()}), newRedis(t, redis.Options{Addr: box.Addr(), ReadTimeout: -1})
	get := func(ctx context.Context) error { return rdb.Get(ctx, "key").Err() }
	set := func(ctx context.Context) error { return rdb.Set(ctx, "key", "value", 0).Err() }
	retried := func(what, text string, call stage.Call) {
		t.Helper()
		if err := call(ctx); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v, want %q", what, err, text)
		}
		kit.Want(t, what+": attempts", stage.Attempts(t, p, call), 4)
	}

	kit.Want(t, "a missing key", stage.Attempts(t, p, get), 1)
	kit.Check(t, set(ctx))
	kit.Want(t, "a key of the wrong type", stage.Attempts(t, p, func(ctx context.Context) error { return rdb.LPop(ctx, "key").Err() }), 1)
	retried("a dropped connection", "EOF", func(ctx context.Context) error {
		return stage.ErrOf(rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.Do(ctx, "quit")
			pipe.Get(ctx, "key")
			return nil
		}))
	})

	small := newRedis(t, redis.Options{Addr: box.Addr(), PoolSize: 1, PoolTimeout: time.Millisecond})
	held := small.Conn()
	kit.Check(t, held.Ping(ctx).Err())
	retried("a busy pool", "pool timeout", func(ctx context.Context) error { return small.Ping(ctx).Err() })
	kit.Check(t, held.Close())

	timed := p
	timed.AttemptTimeout = 20 * time.Millisecond
	kit.Want(t, "AttemptTimeout", stage.Attempts(t, timed, func(ctx context.Context) error { return rdb.BLPop(ctx, 30*time.Second, "list").Err() }), 4)

	kit.Check(t, admin.ConfigSet(ctx, "maxclients", "1").Err())
	retried("too many clients", "", func(ctx context.Context) error { return newRedis(t, redis.Options{Addr: box.Addr()}).Ping(ctx).Err() })
	kit.Check(t, admin.ConfigSet(ctx, "maxclients", "100").Err())

	for i := range 3000 { // so that loading them takes half a minute below
		kit.Check(t, admin.Set(ctx, strconv.Itoa(i), i, 0).Err())
	}
	kit.Check(t, admin.Save(ctx).Err())

	host, port, _ := net.SplitHostPort(stage.Listen(t, func(net.Conn) {}))
	kit.Check(t, admin.Do(ctx, "replicaof", host, port).Err())
	retried("a replica", "READONLY", set)
	kit.Check(t, admin.ConfigSet(ctx, "replica-serve-stale-data", "no").Err())
	retried("a replica that has lost its primary", "MASTERDOWN", get)

	stop()
	var dials atomic.Int64
	down := newRedis(t, redis.Options{Addr: box.Addr(), Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, addr)
	}})
	kit.Want(t, "a server that is down", stage.Attempts(t, p, func(ctx context.Context) error { return down.Ping(ctx).Err() }), 4)
	kit.Want(t, "dials", dials.Load(), 4)

	startRedis(box, "--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024")
	retried("a server that is loading", "LOADING", get)
}
