package retry_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"os"
	"reflect"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

func TestClassifiers(t *testing.T) {
	errs := []error{fmt.Errorf("x: %w", errFlaky), errOther, fmt.Errorf("x: %w", throttled(1)), throttled(2)}
	flaky, anyThrottle := retry.Is(errFlaky), retry.As[throttled]()
	long := retry.AsFunc(func(e throttled) bool { return e > 1 })
	for name, c := range map[string]struct {
		classify retry.Classifier
		want     string // for each of errs
	}{
		"Is":        {retry.Is(errFlaky, errOther), "yy--"},
		"As":        {anyThrottle, "--yy"},
		"AsFunc":    {long, "---y"},
		"Or":        {retry.Or(flaky, long), "y--y"},
		"And":       {retry.And(anyThrottle, retry.Not(long)), "--y-"},
		"empty Is":  {retry.Is(), "----"},
		"empty Or":  {retry.Or(), "----"},
		"empty And": {retry.And(), "yyyy"},
	} {
		got := ""
		for _, err := range errs {
			got += map[bool]string{true: "y", false: "-"}[c.classify(err)]
		}
		equal(t, name, got, c.want)
	}
}

func TestClassifiersAskIsAndAsMethods(t *testing.T) {
	err := &retry.Error{Reason: errors.Join(retry.ErrBudget, throttled(3)), Err: errFlaky}
	equal(t, "Is", retry.Is(retry.ErrBudget)(err), true)
	equal(t, "AsFunc", retry.AsFunc(func(e throttled) bool { return e == 3 })(err), true)
}

func TestNilClassifiersPanicAtOnce(t *testing.T) {
	mentions(t, panicOf(func() { retry.Or(retry.IsTransient, nil) }), "Or: classifier 2 is nil")
	mentions(t, panicOf(func() { retry.And(nil) }), "And: classifier 1 is nil")
	mentions(t, panicOf(func() { retry.Not(nil) }), "Not")
	mentions(t, panicOf(func() { retry.AsFunc[throttled](nil) }), "AsFunc")
}

func TestIsExhausted(t *testing.T) {
	because := func(reason, err error) error { return &retry.Error{Reason: reason, Err: err} }
	spent := because(retry.ErrAttempts, errFlaky)
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"nil":                     {nil, false},
		"a plain error":           {errFlaky, false},
		"attempts":                {fmt.Errorf("x: %w", spent), true},
		"attempts that time out":  {because(retry.ErrAttempts, context.DeadlineExceeded), true},
		"budget":                  {because(retry.ErrBudget, errFlaky), true},
		"elapsed":                 {because(retry.ErrElapsed, errFlaky), true},
		"hint":                    {because(retry.ErrRetryAfter, errFlaky), true},
		"cancelled":               {because(context.Canceled, errFlaky), false},
		"deadline":                {because(retry.ErrDeadline, errFlaky), false},
		"deadline after a retry":  {&retry.Error{Attempts: 2, Reason: retry.ErrDeadline, Err: errFlaky}, true},
		"cancelled after a retry": {&retry.Error{Attempts: 2, Reason: context.Canceled, Err: errFlaky}, true},
		"below a cancelled call":  {because(context.Canceled, spent), true},
		"only a sibling's cause":  {because(errors.Join(context.Canceled, spent), errFlaky), false},
	} {
		equal(t, name, retry.IsExhausted(c.err), c.want)
	}
}

func TestNestedRetriesDoNotMultiply(t *testing.T) {
	for _, c := range []retry.Classifier{retry.IsTransient, retry.And(retry.Is(syscall.ECONNRESET), retry.Not(retry.IsExhausted))} {
		p := instant()
		p.RetryIf = c
		s := play(syscall.ECONNRESET)
		_, _ = retry.Wrap(retry.Wrap(retry.Wrap(s.call, p), p), p)(t.Context())
		equal(t, "calls", s.calls, 4)
	}
}

// nest calls a function that always fails through the policies, outermost first,
// and returns the calls that reached it.
func nest(ctx ctxT, policies []retry.Policy, bottom func(ctxT) error) (calls int) {
	f := func(ctx ctxT) error { calls++; return bottom(ctx) }
	for _, p := range slices.Backward(policies) {
		p.RetryIf, p.Logger = retry.IsTransient, silent
		f = retry.WrapVoid(f, p)
	}
	_ = f(ctx)
	return calls
}

func TestADeadlineDoesNotMakeNestedRetriesMultiply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{BaseDelay: 100 * ms, Jitter: retry.FullJitter, Rand: rand.New(rand.NewPCG(1, 1)).Float64}
		for range 500 {
			ctx, cancel := context.WithTimeout(t.Context(), 300*ms)
			if calls := nest(ctx, []retry.Policy{p, p, p}, func(ctxT) error { return syscall.ECONNRESET }); calls > 4 {
				t.Fatalf("%d calls, want at most 4", calls)
			}
			cancel()
		}
	})
}

func TestNestedRetriesStayWithinTheirBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		atTheBound := 0
		for seed := range uint64(5000) {
			r := rand.New(rand.NewPCG(seed, 0))
			upTo := func(d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) + 1 }
			maybe := func(d time.Duration) time.Duration { return upTo(d) * time.Duration(r.IntN(2)) }
			n, policies := 2+r.IntN(4), make([]retry.Policy, 1+r.IntN(4))
			for i := range policies {
				policies[i] = retry.Policy{
					MaxAttempts: n, BaseDelay: upTo(second), Jitter: retry.Jitter(r.IntN(5)), Rand: r.Float64,
					AttemptTimeout: maybe(3 * second), MaxElapsed: maybe(minute),
				}
				if r.IntN(3) == 0 {
					policies[i].Budget = retry.NewBudget(0.1, 1+r.IntN(4))
				}
			}
			ctx, cancel := context.WithTimeout(t.Context(), upTo(30*second))
			calls := nest(ctx, policies, func(ctx ctxT) error {
				if err := sleep(ctx, maybe(second)); err != nil {
					return []error{err, fmt.Errorf("read: %w", err)}[r.IntN(2)]
				}
				return retry.After(syscall.ECONNRESET, maybe(2*second))
			})
			cancel()
			switch bound := 1 + len(policies)*(n-1); {
			case calls > bound:
				t.Fatalf("seed %d: %d layers of %d attempts made %d calls, want at most %d", seed, len(policies), n, calls, bound)
			case calls == bound && len(policies) > 1:
				atTheBound++
			}
		}
		equal(t, "some outer policy retried a call that never had", atTheBound > 0, true)
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// serveTCP gives each connection to handle, once its first bytes have come.
func serveTCP(t *testing.T, handle func(*net.TCPConn)) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.SetDeadline(time.Now().Add(minute))
			_, _ = conn.Read(make([]byte, 1<<16))
			handle(conn.(*net.TCPConn))
			_ = conn.Close()
		}
	}()
	return l.Addr().String()
}

func serveTLS(t *testing.T, config *tls.Config, h http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.EnableHTTP2, s.TLS, s.Config.ErrorLog = true, config, log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func fetch(c *http.Client, url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), minute)
	defer cancel()
	resp, err := c.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// lookUp asks a stub DNS server that answers with rcode, or never if it is negative.
func lookUp(t *testing.T, rcode int) error {
	server := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer server.Close()
	_ = server.SetDeadline(time.Now().Add(minute))
	go func() {
		buf := make([]byte, 1500)
		for n, from, err := server.ReadFrom(buf); err == nil && rcode >= 0; n, from, err = server.ReadFrom(buf) {
			buf[2], buf[3] = 0x81, 0x80|byte(rcode) // the query itself, as a reply with no answers
			_, _ = server.WriteTo(buf[:n], from)
		}
	}()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctxT, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
	timeout := 10 * second
	if rcode < 0 {
		timeout = 50 * ms
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	_, err := resolver.LookupHost(ctx, "service.test.")
	return err
}

func TestIsTransientOnRealFailures(t *testing.T) {
	plain := &http.Client{Transport: &http.Transport{}}
	reply := func(text string) string {
		return serveTCP(t, func(c *net.TCPConn) { _, _ = io.WriteString(c, text) })
	}
	stalled := serveTCP(t, func(c *net.TCPConn) { _, _ = io.Copy(io.Discard, c) })
	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	aborting := serveTLS(t, nil, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	picky := serveTLS(t, &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}, nil)
	_ = closed.Close()
	refused := fetch(plain, "http://"+closed.Addr().String())

	idle := must(net.Dial("tcp", serveTCP(t, func(*net.TCPConn) {})))
	defer idle.Close()
	_ = idle.SetReadDeadline(time.Now())
	_, readErr := idle.Read(make([]byte, 1))
	_, dialErr := net.DialTimeout("tcp", stalled, 1)
	_, fileErr := os.Open("no such file")

	for want, errs := range map[bool]map[string]error{true: {
		"refused":               refused,
		"reset":                 fetch(plain, "http://"+serveTCP(t, func(c *net.TCPConn) { _ = c.SetLinger(0) })),
		"closed unanswered":     fetch(plain, "http://"+reply("")),
		"closed mid-handshake":  fetch(plain, "https://"+reply("")),
		"truncated headers":     fetch(plain, "http://"+reply("HTTP/1.1 200 OK\r\nA: b\r\n")),
		"truncated body":        fetch(plain, "http://"+reply("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc")),
		"dial timeout":          dialErr,
		"read deadline":         readErr,
		"client timeout":        fetch(&http.Client{Transport: plain.Transport, Timeout: 20 * ms}, "http://"+stalled),
		"header timeout":        fetch(&http.Client{Transport: &http.Transport{ResponseHeaderTimeout: 20 * ms}}, "http://"+stalled),
		"handshake timeout":     fetch(&http.Client{Transport: &http.Transport{TLSHandshakeTimeout: 20 * ms}}, "https://"+stalled),
		"HTTP/2 internal error": fetch(aborting.Client(), aborting.URL),
		"DNS SERVFAIL":          lookUp(t, 2),
		"DNS silent":            lookUp(t, -1),
	}, false: {
		"DNS NXDOMAIN":       lookUp(t, 3),
		"DNS empty answer":   lookUp(t, 0),
		"DNS REFUSED":        lookUp(t, 5),
		"bad certificate":    fetch(plain, aborting.URL),
		"TLS alert":          fetch(picky.Client(), picky.URL),
		"HTTPS to HTTP":      fetch(plain, "https://"+reply("HTTP/1.1 400 Bad Request\r\n\r\n")),
		"unsupported scheme": fetch(plain, "gopher://"+stalled),
		"missing file":       fileErr,
	}} {
		for name, err := range errs {
			if err == nil || retry.IsTransient(err) != want || retry.IsTransient(fmt.Errorf("x: %w", err)) != want {
				t.Errorf("%s: IsTransient(%v) is not %v", name, err, want)
			}
		}
	}
}

// resetStream acts as net/http's HTTP/2 stream error does, for the codes that
// its server cannot be made to send.
type resetStream uint32

func (resetStream) Error() string { return "stream error" }

func (code resetStream) As(target any) bool {
	reflect.ValueOf(target).Elem().FieldByName("Code").SetUint(uint64(code))
	return true
}

func TestIsTransientOnMadeErrors(t *testing.T) {
	for want, errs := range map[bool][]error{
		true: {
			context.DeadlineExceeded, fmt.Errorf("read: %w", io.EOF), syscall.EPIPE, syscall.EHOSTDOWN, syscall.EHOSTUNREACH, syscall.ETIMEDOUT,
			resetStream(7), &retry.Error{Reason: context.DeadlineExceeded, Err: errFlaky},
		},
		false: {
			nil, errFlaky, io.EOF, context.Canceled, net.ErrClosed, syscall.EACCES,
			resetStream(1), &retry.Error{Reason: retry.ErrAttempts, Err: syscall.EPIPE},
		},
	} {
		for _, err := range errs {
			equal(t, fmt.Sprint(err), retry.IsTransient(err), want)
		}
	}
	for _, winsock := range []syscall.Errno{10050, 10051, 10053, 10054, 10060, 10061, 10065, 1225} {
		equal(t, winsock.Error(), retry.IsTransient(&net.OpError{Err: os.NewSyscallError("connectex", winsock)}), true)
	}
	equal(t, "errno 64", retry.IsTransient(syscall.Errno(64)), runtime.GOOS == "windows")
}

// These have the shapes of clients' errors, some of them faulty. The real clients
// are tried in the module integration.
type (
	responseError struct{ Response *http.Response }
	verdictError  struct {
		error
		retryable bool
	}
	attemptsError struct {
		error
		Attempt int
	}
	methodError struct{ code *int }
	oddError    struct {
		StatusCode string
		Response   *struct{ StatusCode, Header int }
		Attempts   []int
		Code       int
		*responseError
	}
	panicking struct{}
)

func (*responseError) Error() string        { return "a response" }
func (e verdictError) RetryableError() bool { return e.retryable }
func (e verdictError) Unwrap() error        { return e.error }
func (e attemptsError) Unwrap() error       { return e.error }
func (methodError) Error() string           { return "a method" }
func (e methodError) HTTPStatusCode() int   { return *e.code }
func (oddError) Error() string              { return "odd" }
func (panicking) Error() string             { panic("Error") }
func (panicking) Unwrap() error             { panic("Unwrap") }
func (panicking) Timeout() bool             { panic("Timeout") }
func (panicking) Is(error) bool             { panic("Is") }
func (panicking) RetryableError() bool      { panic("RetryableError") }
func (panicking) RetryAfter() time.Duration { panic("RetryAfter") }
func (panicking) GRPCStatus() *methodError  { panic("GRPCStatus") }
func (*methodError) Code() uint32           { return 14 }

func responding(code int, header ...string) error {
	h := http.Header{}
	for pair := range slices.Chunk(header, 2) {
		h.Set(pair[0], pair[1])
	}
	return &responseError{&http.Response{StatusCode: code, Header: h}}
}

func TestIsRetryable(t *testing.T) {
	reset := syscall.ECONNRESET
	for want, errs := range map[bool]map[string]error{true: {
		"transient":              reset,
		"closed by net/http":     &net.OpError{Err: net.ErrClosed},
		"a status in a field":    statusError{503},
		"a status in a method":   methodError{new(429)},
		"a response":             responding(529),
		"a rate limit":           responding(403, "Retry-After", "1"),
		"the server's word":      responding(409, "X-Should-Retry", "true"),
		"its own word":           verdictError{statusError{400}, true},
		"a body cut after a 200": errors.Join(statusError{200}, io.ErrUnexpectedEOF),
		"one attempt":            attemptsError{reset, 1},
		"beside one that panics": errors.Join(panicking{}, reset),
	}, false: {
		"nil":                    nil,
		"a clean end":            io.EOF,
		"not found":              statusError{404},
		"forbidden":              responding(403),
		"a status beats a reset": errors.Join(statusError{400}, reset),
		"the server's veto":      responding(503, "X-Should-Retry", "false"),
		"its own veto":           verdictError{reset, false},
		"retried already":        attemptsError{reset, 3},
		"permanent":              retry.Permanent(reset),
		"exhausted":              &retry.Error{Reason: retry.ErrBudget, Err: statusError{503}},
		"may have been applied":  errors.Join(reset, errors.New("x (not safe to repeat, because it may have been applied)")),
		"a nil response":         &responseError{},
		"a nil pointer":          (*responseError)(nil),
		"a method that panics":   methodError{},
		"every method panics":    panicking{},
		"fields of other types":  oddError{StatusCode: "503", Code: 503},
		"a Code of another kind": &textproto.Error{Code: 502},
	}} {
		for name, err := range errs {
			equal(t, name, retry.IsRetryable(err), want)
			if err == nil || err == io.EOF {
				continue
			}
			bubble(t, name, func(t *testing.T) {
				s, p := play(fmt.Errorf("x: %w", err), nil), recommended()
				logTo(&p)
				_, _ = retry.Do(t.Context(), p, s.call)
				equal(t, "retried", s.calls == 2, want)
			})
		}
	}
	equal(t, "an SDK's attempts count as exhausted", retry.IsExhausted(attemptsError{reset, 3}), false)
}

func TestRecommendedTakesTheLongestHint(t *testing.T) {
	for want, err := range map[time.Duration]error{
		3 * second: retry.After(responding(429, "Retry-After", "3"), second),
		5 * second: retry.After(responding(429, "Retry-After", "3"), 5*second),
		0:          statusError{503},
	} {
		equal(t, "hint", retry.Recommended().RetryAfter(err), want)
	}
	retry.Recommended().Budget.Withdraw()
	equal(t, "tokens of the next one", retry.Recommended().Budget.Available(), 100)
}
