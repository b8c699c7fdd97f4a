package xnet_test

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// A forgotten connection drops all that is written to it, once silent is set.
type forgotten struct {
	net.Conn
	silent *atomic.Bool
}

func (c forgotten) Write(p []byte) (int, error) {
	if c.silent.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestPingsRetireASilentConnection(t *testing.T) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.EnableHTTP2 = true
	s.StartTLS()
	defer s.Close()
	defer s.CloseClientConnections()

	base := &http2.Transport{ReadIdleTimeout: 15 * time.Second, PingTimeout: 5 * time.Second}
	base.ReadIdleTimeout, base.PingTimeout = base.ReadIdleTimeout/20, base.PingTimeout/20
	base.TLSClientConfig = s.Client().Transport.(*http.Transport).TLSClientConfig
	var silent, dialled atomic.Bool
	base.DialTLSContext = func(ctx context.Context, network, addr string, config *tls.Config) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		if !dialled.Swap(true) {
			conn = forgotten{conn, &silent}
		}
		secured := tls.Client(conn, config)
		return secured, secured.HandshakeContext(ctx)
	}
	policy := retry.Policy{AttemptTimeout: 3 * time.Second, Logger: slog.New(slog.DiscardHandler)}
	client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: policy}}
	for i := range 8 {
		resp, err := client.Post(s.URL, "", strings.NewReader("data"))
		if err == nil {
			_ = resp.Body.Close()
		}
		if (err != nil) != (i == 1) { // only the POST that meets the silence is lost
			t.Errorf("POST %d: error %v", i, err)
		}
		silent.Store(true)
	}
}

// net/http never lets this error out, so only x/net can produce its words.
func TestNoCachedConnectionIsTransient(t *testing.T) {
	base := &http2.Transport{ConnPool: emptyPool{}}
	_, err := (&http.Client{Transport: base}).Get("https://localhost")
	if !errors.Is(err, http2.ErrNoCachedConn) || !retry.IsTransient(err) {
		t.Errorf("error %v, want a transient ErrNoCachedConn", err)
	}
}

type emptyPool struct{}

func (emptyPool) MarkDead(*http2.ClientConn) {}

func (emptyPool) GetClientConn(*http.Request, string) (*http2.ClientConn, error) {
	return nil, http2.ErrNoCachedConn
}
