// Package stage plays a server's part on loopback, for tests of real clients.
package stage

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

// A Call is one use of a client.
type Call = func(context.Context) error

// A Server plays its handlers in turn, and then the last for ever. It keeps no
// connection alive, so that net/http repeats nothing by itself.
type Server struct {
	*httptest.Server
	Requests atomic.Int64
}

// Serve starts a Server, which the end of the test stops.
func Serve(t testing.TB, handlers ...http.HandlerFunc) *Server {
	s := new(Server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(s.Requests.Add(1)), len(handlers))-1](w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.SetKeepAlivesEnabled(false)
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// Reply answers with a status, a JSON body, and pairs of a header's name and value.
func Reply(code int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// HangUp drops the connection in place of a reply.
func HangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Listen serves each TCP connection with talk, for at most a minute, and returns the address.
func Listen(t testing.TB, talk func(net.Conn)) string {
	l := kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				_ = conn.SetDeadline(time.Now().Add(time.Minute))
				talk(conn)
			}()
		}
	}()
	return l.Addr().String()
}

// Quick is retry.Recommended, but quiet and quick.
func Quick() retry.Policy {
	p := retry.Recommended()
	p.BaseDelay, p.Logger = time.Millisecond, kit.Silent
	return p
}

// ErrOf drops a call's result.
func ErrOf[T any](_ T, err error) error { return err }

// The diagnoses that most failures should get.
var (
	Unknown    = retry.Diagnosis{}
	Answer     = retry.Diagnosis{Kind: retry.KindAnswer}
	Transient  = retry.Diagnosis{Kind: retry.KindTransient}
	Overloaded = retry.Diagnosis{Kind: retry.KindOverloaded}
	Throttled  = retry.Diagnosis{Kind: retry.KindThrottled}
	Spent      = retry.Diagnosis{Kind: retry.KindThrottled, Veto: "will_not_pass"}
)

// After is the diagnosis of a rate limit with a hint.
func After(hint time.Duration) retry.Diagnosis {
	return retry.Diagnosis{Kind: retry.KindThrottled, RetryAfter: hint}
}

// Expect fails the test unless err is a failure with the wanted diagnosis.
func Expect(t *testing.T, what string, err error, want retry.Diagnosis) {
	t.Helper()
	if got := retry.Diagnose(err); err == nil || got != want {
		t.Errorf("%s: got %+v, want %+v; the error is %T: %.200v", what, got, want, err, err)
	}
}

// A Case is a server's reply, and the diagnosis that a client's error for it should get.
type Case struct {
	Name  string
	Reply http.HandlerFunc
	Want  retry.Diagnosis
}

// Is returns a Case.
func Is(name string, reply http.HandlerFunc, want retry.Diagnosis) Case {
	return Case{name, reply, want}
}

// Try makes one call for each case, each to a server of its own. That the server gets
// one request shows that the client's own retries are off.
func Try(t *testing.T, call func(ctx context.Context, url string) error, cases ...Case) {
	t.Helper()
	for _, c := range cases {
		s := Serve(t, c.Reply)
		Expect(t, c.Name, call(kit.Context(t), s.URL), c.Want)
		kit.Want(t, c.Name+": requests", s.Requests.Load(), 1)
	}
}

// Attempts returns how many attempts call gets under p.
func Attempts(t *testing.T, p retry.Policy, call Call) (n int) {
	_ = retry.DoVoid(kit.Context(t), p, func(ctx context.Context) error { n++; return call(ctx) })
	return n
}
