// Package xnet_test runs retryhttp over golang.org/x/net/http2, and against a peer made of its frames.
package xnet_test

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// A peer reads each request to its end over TLS. It fails the first two, and accepts the rest.
type peer struct {
	fail func(f *http2.Framer, stream uint32) error

	mu     sync.Mutex
	bodies []string
}

func (p *peer) serve(_ *http.Server, conn *tls.Conn, _ http.Handler) {
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	_ = framer.WriteSettings()
	bodies := map[uint32]string{}
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		stream := frame.Header().StreamID
		if data, ok := frame.(*http2.DataFrame); ok {
			bodies[stream] += string(data.Data())
		}
		if f, ok := frame.(interface{ StreamEnded() bool }); !ok || !f.StreamEnded() {
			continue
		}
		if p.record(bodies[stream]) <= 2 {
			_ = p.fail(framer, stream)
			continue
		}
		const status200 = 0x88
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
	}
}

func (p *peer) record(body string) (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bodies = append(p.bodies, body)
	return len(p.bodies)
}

func TestAPostIsRepeatedOnlyIfHTTP2SaysThatItWasNotProcessed(t *testing.T) {
	reset := func(code http2.ErrCode) func(*http2.Framer, uint32) error {
		return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
	}
	for name, c := range map[string]struct {
		fail  func(*http2.Framer, uint32) error
		body  string
		sends int
	}{
		"PROTOCOL_ERROR":          {reset(http2.ErrCodeProtocol), "data", 1},
		"PROTOCOL_ERROR, no body": {reset(http2.ErrCodeProtocol), "", 1},
		"REFUSED_STREAM":          {reset(http2.ErrCodeRefusedStream), "data", 3},
		"REFUSED_STREAM, no body": {reset(http2.ErrCodeRefusedStream), "", 3},
		"GOAWAY":                  {func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, "data", 3},
	} {
		for _, client := range []string{"std", "xnet"} {
			t.Run(name+"/"+client, func(t *testing.T) {
				p := &peer{fail: c.fail}
				s := httptest.NewUnstartedServer(nil)
				s.EnableHTTP2 = true
				s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": p.serve}
				s.StartTLS()
				defer s.Close()
				defer s.CloseClientConnections()

				base := s.Client().Transport
				if client == "xnet" {
					config := base.(*http.Transport).TLSClientConfig
					base = &http2.Transport{TLSClientConfig: config}
				}
				policy := retry.Policy{BaseDelay: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
				resp, err := (&http.Client{Transport: &retryhttp.Transport{Base: base, Policy: policy}, Timeout: time.Minute}).Post(s.URL, "", strings.NewReader(c.body))
				if err == nil {
					_ = resp.Body.Close()
				}
				if c.sends == 1 && !retry.IsPermanent(err) || c.sends > 1 && err != nil {
					t.Errorf("error: %v", err)
				}
				p.mu.Lock()
				defer p.mu.Unlock()
				if !slices.Equal(p.bodies, slices.Repeat([]string{c.body}, c.sends)) {
					t.Errorf("the peer got %q, want %q %d times", p.bodies, c.body, c.sends)
				}
			})
		}
	}
}
