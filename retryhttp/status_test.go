package retryhttp_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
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
	equal(t, "codes", codes, []int{408, 425, 429, 500, 502, 503, 504})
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
		base := &http.Transport{Protocols: new(http.Protocols)}
		base.Protocols.SetUnencryptedHTTP2(true)
		_, err := (&http.Client{Transport: base}).Get("http://" + l.Addr().String())
		if !retryhttp.IsRetryable(err) || retry.IsTransient(err) {
			t.Errorf("want %v to be retryable by its words alone", err)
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
