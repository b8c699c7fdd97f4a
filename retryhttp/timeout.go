package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// send makes one attempt. Its timeout, if any, runs until the headers arrive: a
// deadline on the context would also kill the body. A response has a non-nil Body.
func send(base http.RoundTripper, req *http.Request, timeout time.Duration) (*http.Response, error) {
	if timeout == 0 {
		return roundTrip(base, req)
	}
	ctx, cancel := context.WithCancel(req.Context())
	body := &timedBody{req: *req.WithContext(ctx), cancel: cancel}
	timer := time.AfterFunc(timeout, cancel)
	resp, err := roundTrip(base, &body.req)

	if !timer.Stop() && req.Context().Err() == nil {
		if err == nil {
			_ = resp.Body.Close() // too late: its context has ended
		}
		err = timeoutError(timeout)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	body.ReadCloser, resp.Body = resp.Body, body
	if conn, upgraded := body.ReadCloser.(io.Writer); upgraded {
		resp.Body = upgradedBody{body, conn}
	}
	return resp, nil
}

// roundTrip allows a Base to leave Body nil, as http.Client does.
func roundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	if err == nil && resp.Body == nil {
		resp.Body = http.NoBody
	}
	return resp, err
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no response within the AttemptTimeout of %v", time.Duration(e))
}
func (timeoutError) Timeout() bool { return true }
func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// A timedBody ends its attempt's context when it is closed.
type timedBody struct {
	io.ReadCloser
	cancel context.CancelFunc
	req    http.Request // here to share the allocation
}

func (b *timedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// An upgradedBody keeps the body of a 101 response writable.
type upgradedBody struct {
	*timedBody
	io.Writer
}

func (b upgradedBody) CloseWrite() error {
	if conn, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
