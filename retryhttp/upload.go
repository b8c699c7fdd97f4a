package retryhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robustretry/retry/internal/funcname"
)

// An upload lends a request's body to one attempt at a time. A base transport may
// go on reading after it has returned, so without this an old attempt could take
// bytes from under a new one, and the server would store the rest as if whole.
//
// A retry gets its body from GetBody, or else by seeking back, or else because no
// byte has been read yet.
type upload struct {
	req    *http.Request
	seeker io.Seeker // the body, if there is no GetBody and it can seek
	start  int64     // where the seeker was
	loan   *loan     // the latest
	held   bool      // see hold

	ended     atomic.Bool  // there will be no further attempt
	closeBody func() error // closes the caller's body, once
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// newUpload returns nil if attempts cannot disturb each other.
func newUpload(req *http.Request) *upload {
	if !hasBody(req) || slices.Contains(snapshots(), funcname.Entry(req.GetBody)) {
		return nil
	}
	u := &upload{req: req, closeBody: sync.OnceValue(req.Body.Close)}
	if seeker, ok := req.Body.(io.Seeker); ok && req.GetBody == nil {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			u.seeker, u.start = seeker, start
		}
	}
	return u
}

// snapshots returns the GetBody functions of http.NewRequest, each of whose results
// is a reader of its own. Such a body is passed on as it is, because net/http sends
// it in one packet with the headers only if it can see its type.
var snapshots = sync.OnceValue(func() (entries []uintptr) {
	for _, body := range []io.Reader{strings.NewReader("x"), bytes.NewReader([]byte("x")), bytes.NewBufferString("x")} {
		req, _ := http.NewRequest(http.MethodPut, "", body)
		entries = append(entries, funcname.Entry(req.GetBody))
	}
	return entries
})

func (u *upload) rewinds() bool { return u.req.GetBody != nil || u.seeker != nil }

// hold reports whether a retry could send the whole body. If that is only because no byte
// has been read, Base may yet start, so hold keeps it waiting until letGo is called.
func (u *upload) hold() (whole bool) {
	if u == nil || u.rewinds() {
		return true
	}
	select {
	case u.loan.reading <- struct{}{}:
		u.held = true
	default:
	}
	if (u.held || u.loan.revoked.Load()) && !u.loan.touched.Load() {
		return true
	}
	u.letGo(false)
	return false
}

// letGo ends a hold. The attempt keeps the body unless there is to be a retry.
func (u *upload) letGo(retrying bool) {
	if u == nil || !u.held {
		return
	}
	if retrying {
		u.loan.revoke()
	}
	u.held = false
	<-u.loan.reading
}

// failure returns the error with which the body itself failed in the latest attempt, or nil.
func (u *upload) failure() error {
	if u == nil {
		return nil
	}
	u.loan.mu.Lock()
	defer u.loan.mu.Unlock()
	return u.loan.failure
}

// lend returns the body for one more attempt, once the attempt before has let go.
func (u *upload) lend(ctx context.Context) (io.ReadCloser, error) {
	body, closeBody := u.req.Body, u.closeBody
	if u.loan != nil {
		err := u.loan.recall(ctx)
		switch {
		case err != nil:
		case u.req.GetBody != nil:
			body, err = u.req.GetBody()
			closeBody = sync.OnceValue(func() error { return body.Close() })
		case u.seeker != nil:
			_, err = u.seeker.Seek(u.start, io.SeekStart)
		}
		if err != nil || body == nil || body == http.NoBody {
			return body, err
		}
	}
	u.loan = &loan{upload: u, body: body, closeBody: closeBody, reading: make(chan struct{}, 1)}
	return u.loan, nil
}

// getBody is an attempt's GetBody. net/http calls it for a replay, once it has closed
// the body. A Base that calls it sooner, to sign or log, still needs its loan.
func (u *upload) getBody(ctx context.Context) (io.ReadCloser, error) {
	if !u.loan.touched.Load() && !u.loan.revoked.Load() {
		return u.req.GetBody()
	}
	return u.lend(ctx)
}

// end says that there will be no further attempt. The body is closed now if the
// last attempt has finished with it, and otherwise when it has.
func (u *upload) end() {
	u.ended.Store(true)
	if u.loan.revoked.Load() || u.loan.drained.Load() {
		_ = u.loan.closeBody()
	}
}

// lastWait is how long a Read is waited for once the request's context has ended.
const lastWait = 100 * time.Millisecond

// abandon takes the body from the last attempt, so that a redirect or a policy
// further out may rewind it. It reports false if a Read is still under way.
func (u *upload) abandon() (free bool) {
	u.loan.revoke()
	u.end()
	if !u.rewinds() || u.loan.recall(u.req.Context()) == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastWait)
	defer cancel()
	return u.loan.recall(ctx) == nil
}

// A loan is one attempt's view of the body.
type loan struct {
	upload    *upload
	body      io.Reader
	closeBody func() error
	reading   chan struct{} // full during a Read

	mu                        sync.Mutex // so that a loan is never first touched after it is revoked
	revoked, touched, drained atomic.Bool
	failure                   error // of the body, while it was lent
}

var errRevoked = errors.New("retryhttp: the request's body was read after its attempt had ended")

func (l *loan) Read(p []byte) (int, error) {
	l.reading <- struct{}{}
	defer func() { <-l.reading }()
	if !l.touch() {
		return 0, errRevoked
	}
	n, err := l.body.Read(p)
	l.drained.Store(err == io.EOF)
	if err != nil && err != io.EOF {
		l.noteFailure(err)
	}
	return n, err
}

// noteFailure passes over an error after the loan has ended, since closing the body may be its cause.
func (l *loan) noteFailure(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.revoked.Load() {
		l.failure = err
	}
}

func (l *loan) touch() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.revoked.Load() {
		return false
	}
	l.touched.Store(true)
	return true
}

func (l *loan) revoke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.revoked.Store(true)
}

// Close leaves the caller's body open while a retry may still need it.
func (l *loan) Close() error {
	l.revoke()
	u := l.upload
	needed := u.req.GetBody == nil && (u.seeker != nil || !l.touched.Load())
	if needed && !u.ended.Load() {
		return nil
	}
	return l.closeBody()
}

// recall revokes the loan, and waits for a Read that is under way. It does not
// wait for the base transport's Close, which may never come.
func (l *loan) recall(ctx context.Context) error {
	l.revoke()
	if len(l.reading) > 0 {
		_ = l.Close() // this ends a Read that is blocked, as on a pipe
	}
	select {
	case l.reading <- struct{}{}:
		<-l.reading
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
