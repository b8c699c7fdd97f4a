package retryhttp_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func TestRetryableStatus(t *testing.T) {
	var codes []int
	for code := range 1000 {
		if retryhttp.RetryableStatus(code) {
			codes = append(codes, code)
		}
	}
	equal(t, "codes", codes, []int{408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529})
}

func TestIsRetryable(t *testing.T) {
	busy := &retryhttp.StatusError{StatusCode: 503}
	for want, errs := range map[bool][]error{
		true:  {busy, fmt.Errorf("x: %w", busy), syscall.ECONNRESET, &net.OpError{Op: "write", Err: net.ErrClosed}, errors.New("http: server closed idle connection")},
		false: {nil, (*net.OpError)(nil), &retryhttp.StatusError{StatusCode: 404}, &net.DNSError{IsNotFound: true}, &retry.Error{Reason: retry.ErrAttempts, Err: busy}},
	} {
		for _, err := range errs {
			equal(t, fmt.Sprint(err), retryhttp.IsRetryable(err), want)
		}
	}
}

// GOAWAY is known only by its words, so this fails if net/http changes them.
func TestGoAwayIsRetryable(t *testing.T) {
	for _, lastStream := range []byte{0, 1} {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		go func() {
			conn := must(l.Accept())
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(patience))
			must(io.CopyN(io.Discard, conn, 24)) // the preface
			const headersFrame = 1
			for frame := make([]byte, 9); frame[3] != headersFrame; {
				must(io.ReadFull(conn, frame))
				must(io.CopyN(io.Discard, conn, int64(frame[1])<<8|int64(frame[2])))
			}
			must(conn.Write([]byte{0, 0, 0, 4, 0, 0, 0, 0, 0}))                                  // SETTINGS
			must(conn.Write([]byte{0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, lastStream, 0, 0, 0, 2})) // GOAWAY, INTERNAL_ERROR
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		}()
		base := &http.Transport{DialContext: dial, Protocols: new(http.Protocols)}
		base.Protocols.SetUnencryptedHTTP2(true)
		_, err := (&http.Client{Transport: base}).Get("http://" + l.Addr().String())
		if !retryhttp.IsRetryable(err) || !retry.IsTransient(err) {
			t.Errorf("want %v to be retryable and transient", err)
		}
		_ = l.Close()
	}
}

func retryAfter(value, date string) time.Duration {
	return (&retryhttp.StatusError{Header: http.Header{"Retry-After": {value}, "Date": {date}}}).RetryAfter()
}

const date = "Sun, 06 Nov 1994 08:49:00 GMT"

var retryAfters = map[string]time.Duration{
	"120":                            2 * time.Minute,
	" 0.25\t":                        250 * time.Millisecond,
	"9223372037":                     math.MaxInt64,
	fmt.Sprintf("1%0400d", 0):        math.MaxInt64,
	"Sun, 06 Nov 1994 08:49:37 GMT":  37 * time.Second,
	"Sunday, 06-Nov-94 08:49:37 GMT": 37 * time.Second,
	"Sun Nov  6 08:49:37 1994":       37 * time.Second,
	"sun, 06 nov 1994 08:49:37 utc":  37 * time.Second,
	"Fri, 31 Dec 9999 23:59:59 GMT":  math.MaxInt64,
	"Sun, 06 Nov 1994 08:48:00 GMT":  0,
	"":                               0,
	"-1":                             0,
	"1.2.3":                          0,
	"1e9":                            0,
	"NaN":                            0,
	"inf":                            0,
}

func TestRetryAfter(t *testing.T) {
	for value, want := range retryAfters {
		equal(t, value, retryAfter(value, date), want)
	}
}

// headers parses lines such as "A: b | C: d".
func headers(lines string) http.Header {
	h := http.Header{"Date": {"Sun, 09 Sep 2001 01:46:40 GMT"}} // a billion seconds after 1970
	for line := range strings.SplitSeq(lines, " | ") {
		name, value, _ := strings.Cut(line, ":")
		h.Add(name, value)
	}
	return h
}

var hints = map[string]time.Duration{
	"Retry-After-Ms: 300 | Retry-After: 1":                                                    300 * time.Millisecond,
	"Retry-After-Ms: soon | Retry-After: 1":                                                   time.Second,
	"x-ms-retry-after-ms: 1.5":                                                                1500 * time.Microsecond,
	"X-Amz-Retry-After: 20":                                                                   20 * time.Millisecond,
	`RateLimit: "a";r=0;t=30 | Retry-After: 2`:                                                2 * time.Second,
	`RateLimit: "a";r=5;t=90 | RateLimit: "b"; T=30; R=0`:                                     30 * time.Second,
	"X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1000000007":                                7 * time.Second,
	"X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1000000007000":                             7 * time.Second,
	"X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 7":                                         7 * time.Second,
	"X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1000000007 | X-RateLimit-Reset-After: 6.5": 6500 * time.Millisecond,
	"RateLimit-Remaining: 0 | RateLimit-Reset: 1000000007":                                    7 * time.Second,
	"X-RateLimit-Remaining: 1 | X-RateLimit-Reset: 7":                                         0,

	`RateLimit: "a";r=0;t=3600 | Retry-After: 0`:                             0,
	"X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 3600 | Retry-After-Ms: 0": 0,
	`RateLimit: "a";r=0;t=30 | Retry-After: soon`:                            30 * time.Second,
	`RateLimit: "a";r=0;t=30 | Age: 5`:                                       0,
	`RateLimit: "a";r=0;t=30 | Age: 0`:                                       30 * time.Second,
	"RateLimit-Remaining: 0 | RateLimit-Reset: 7 | Age: 5":                   0,
	"Retry-After: 2 | Age: 5":                                                2 * time.Second,
	"RateLimit: limit=100, remaining=0, reset=30":                            30 * time.Second,
	"RateLimit: reset=30, remaining=0;w=60":                                  30 * time.Second,
	"RateLimit: limit=100, remaining=1, reset=30":                            0,
	`RateLimit: "a;r=0;b";t=30`:                                              0,
	`RateLimit: "a\",b";r=0;t=30`:                                            30 * time.Second,
	`RateLimit: "a";r=0, "b";t=30`:                                           0,

	"X-RateLimit-Remaining-Requests: 0 | X-RateLimit-Reset-Requests: 1.5s":                                                                  1500 * time.Millisecond,
	"X-RateLimit-Remaining-Tokens: 0 | X-RateLimit-Reset-Tokens: 6m0s":                                                                      6 * time.Minute,
	"X-RateLimit-Remaining-Tokens: 0 | X-RateLimit-Reset-Tokens: 7":                                                                         7 * time.Second,
	"X-RateLimit-Remaining-Tokens: 0 | X-RateLimit-Reset-Tokens: -1s":                                                                       0,
	"X-RateLimit-Remaining-Tokens: 0 | X-RateLimit-Reset-Tokens: 1h | Retry-After: 2":                                                       2 * time.Second,
	"X-RateLimit-Remaining-Requests: 0 | X-RateLimit-Reset-Requests: 20ms | X-RateLimit-Remaining-Tokens: 9 | X-RateLimit-Reset-Tokens: 1h": 20 * time.Millisecond,
	"X-RateLimit-Remaining-Requests: 0 | X-RateLimit-Reset-Requests: 20ms | X-RateLimit-Remaining-Tokens: 0 | X-RateLimit-Reset-Tokens: 3s": 3 * time.Second,

	"X-RateLimit-Reset: 7": 0,
}

func TestOtherHints(t *testing.T) {
	for lines, want := range hints {
		equal(t, lines, (&retryhttp.StatusError{Header: headers(lines)}).RetryAfter(), want)
	}
}

func TestAHugeHintIsNotRead(t *testing.T) {
	for _, unit := range []string{"9", "1s", `"a";r=0;t=1,`, `"`, "Sun, "} {
		huge, h := []string{strings.Repeat(unit, 1<<20)}, http.Header{}
		for _, name := range []string{"Retry-After", "Retry-After-Ms", "Date", "Ratelimit", "Ratelimit-Reset", "X-Ratelimit-Reset-Tokens"} {
			h[name] = huge
		}
		h["Ratelimit-Remaining"], h["X-Ratelimit-Remaining-Tokens"] = []string{"0"}, []string{"0"}
		status := &retryhttp.StatusError{StatusCode: 429, Header: h}
		equal(t, unit, status.RetryAfter(), 0)
		equal(t, unit+": allocations", testing.AllocsPerRun(1, func() { status.RetryAfter() }), 0)
	}
}

func TestAnOddStatusIsAnAnswer(t *testing.T) {
	for _, code := range []int{math.MinInt, -1, 0, 600, 999, 1<<16 + 503, math.MaxInt} {
		requests := 0
		transport := &retryhttp.Transport{Policy: quick(), Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			requests++
			return canned(code, nil)(req)
		})}
		equal(t, fmt.Sprint(code), retry.IsRetryable(fetch(transport, http.MethodGet, "http://localhost")), false)
		equal(t, "requests", requests, 1)
	}
}

func TestWhatAResponseSaysAboutRetrying(t *testing.T) {
	for _, c := range []struct {
		code     int
		headers  string
		requests int
	}{
		{529, "A: b", 4},
		{403, "A: b", 1},
		{403, "Retry-After: 0", 4},
		{403, "X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1000000000", 4},
		{403, "X-RateLimit-Remaining: 9 | X-RateLimit-Reset: 1000000000", 1},
		{413, "Retry-After-Ms: 1", 4},
		{413, `RateLimit: "a";r=0;t=0`, 1},
		{413, "X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1000000000", 1},
		{404, "Retry-After: 0", 1},
		{400, "X-Should-Retry: True", 4},
		{200, "X-Should-Retry: true", 1},
		{503, "Stripe-Should-Retry: false", 1},
		{503, "X-Should-Retry: true, FALSE", 1},
	} {
		s := starter(1)(t, func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), headers(c.headers))
			w.WriteHeader(c.code)
		})
		text(s.do(http.MethodGet, nil))
		equal(t, fmt.Sprint(c), s.requests(), c.requests)
		equal(t, fmt.Sprint(c), retryhttp.IsRetryable(fetch(s.transport.Base, http.MethodGet, s.URL)), c.requests > 1)
	}
}

func TestAStatusDecidesBeforeAnyWords(t *testing.T) {
	const words = "http2: server sent GOAWAY"
	for _, err := range []error{
		fmt.Errorf("%s: %w", words, &retryhttp.StatusError{StatusCode: 400}),
		errors.Join(&retryhttp.StatusError{StatusCode: 400}, errors.New(words)),
		fmt.Errorf("%s: %w", words, io.ErrShortWrite),
	} {
		equal(t, err.Error(), retryhttp.IsRetryable(err), false)
	}
}

func FuzzHintHeaders(f *testing.F) {
	for lines := range hints {
		f.Add(lines)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		if hint := (&retryhttp.StatusError{Header: headers(lines)}).RetryAfter(); hint < 0 {
			t.Errorf("%q gives a hint of %v", lines, hint)
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	for value := range retryAfters {
		f.Add(value, date)
	}
	f.Fuzz(func(t *testing.T, value, date string) {
		hint := retryAfter(value, date)
		wait, stop := retry.Policy{}.Next(retry.Failure{Err: retry.After(io.EOF, hint), Attempt: 1})
		if hint < 0 || stop == nil && (wait < max(hint, 800*time.Millisecond) || wait > 72*time.Second) {
			t.Errorf("%q at %q gives a hint of %v and a wait of %v", value, date, hint, wait)
		}
	})
}
