package retrygrpc_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/robustretry/retry"
)

// accepting gives each connection to speak, and then reads it to its end, so that closing
// it sends no reset that could overtake what was written.
func accepting(t *testing.T, speak func(net.Conn)) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				speak(impatient{conn})
				_, _ = io.Copy(io.Discard, impatient{conn})
			}()
		}
	}()
	return l.Addr().String()
}

// grpc-go flattens these into the message of an Unavailable, so this fails if it or crypto/tls changes its words.
func TestAHandshakeIsRetriedOnlyIfItMayPass(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1 and example.com
	defer donor.Close()
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	trusting := &tls.Config{RootCAs: roots}
	handshake := func(adjust func(*tls.Config)) func(net.Conn) {
		config := &tls.Config{Certificates: donor.TLS.Certificates, NextProtos: []string{"h2"}}
		adjust(config)
		return func(conn net.Conn) { _ = tls.Server(conn, config).Handshake() }
	}
	sound := handshake(func(*tls.Config) {})

	for name, c := range map[string]struct {
		client  *tls.Config
		server  func(net.Conn)
		retried bool
	}{
		"an unknown authority":  {&tls.Config{RootCAs: x509.NewCertPool()}, sound, false},
		"another name":          {&tls.Config{RootCAs: roots, ServerName: "other.test"}, sound, false},
		"no client certificate": {trusting, handshake(func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }), false},
		"no version in common":  {&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}, handshake(func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }), false},
		"no HTTP/2":             {trusting, handshake(func(c *tls.Config) { c.NextProtos = nil }), false},
		"no TLS":                {trusting, func(conn net.Conn) { _, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n") }, false},
		"a cut":                 {trusting, func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)); _ = conn.Close() }, true},
		"a server's callback that fails": {trusting, handshake(func(c *tls.Config) {
			c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, errors.New("not yet") }
		}), true},
	} {
		for _, balancer := range []string{"pick_first", "round_robin"} {
			t.Run(name+"/"+balancer, func(t *testing.T) {
				addr := accepting(t, c.server)
				opts := []grpc.DialOption{
					grpc.WithTransportCredentials(credentials.NewTLS(c.client)),
					grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"` + balancer + `": {}}]}`),
				}
				call := func(opts ...grpc.DialOption) func(context.Context) error {
					conn := channel(t, addr, opts...)
					return func(ctx context.Context) error { return conn.Invoke(ctx, charge, &pb.Empty{}, &pb.Empty{}) }
				}
				outer := quick()
				outer.RetryIf = retry.IsRetryable
				for how, err := range map[string]error{
					"intercepted": call(append(intercepted(quick()), opts...)...)(t.Context()),
					"decorated":   retry.DoVoid(t.Context(), outer, call(opts...)),
				} {
					if d := retry.Diagnose(err); errors.Is(err, retry.ErrAttempts) != c.retried || !c.retried && d != (retry.Diagnosis{NotApplied: true}) {
						t.Errorf("%s: got %v, diagnosed as %+v; want retried = %v", how, err, d, c.retried)
					}
				}
			})
		}
	}
}
