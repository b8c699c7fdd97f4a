package retryhttp_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"hash/maphash"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

var (
	soakCalls = flag.Int("soak.calls", 4000, "calls that TestSoak makes")
	soakSeed  = flag.Uint64("soak.seed", 1, "seed of TestSoak's faults and cancellations")
)

// The kinds of call. Call number id is of kind id % kinds.
const (
	read = iota
	keyedByCaller
	keyedByTransport
	unkeyed
	upload
	kinds
)

var soakData = randomBytes(1 << 20)

// uploadOf returns what call id uploads. A few are too large for a socket's buffers.
func uploadOf(id int) []byte {
	if id%(100*kinds) < 4*kinds {
		return soakData[id%1000:]
	}
	return soakData[id%1000:][:8<<10]
}

// connKey finds the connection in a request's context on the server.
type connKey struct{}

// A fate is what became of one call.
type fate struct {
	arrivals, applied atomic.Int32
	key               atomic.Uint64 // a hash of the latest, so that it takes no more heap
	corrupt           atomic.Bool
	succeeded         bool
}

// A faulty server applies a write unless it has seen its key.
type faulty struct {
	fates     []fate
	hashes    maphash.Seed
	conflicts atomic.Int64
}

func (s *faulty) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := must(strconv.Atoi(r.URL.RawQuery))
	f := &s.fates[id]
	random := rand.New(rand.NewPCG(*soakSeed, uint64(id)<<8|uint64(f.arrivals.Add(1))))
	roll := random.IntN(200)
	if id%kinds == upload && roll >= 160 { // an early answer, while the upload goes on
		_ = http.NewResponseController(w).EnableFullDuplex()
		reply(503, "early")(w, r)
		w.(http.Flusher).Flush()
		if r.ProtoMajor == 1 { // an HTTP/2 client stops sending, and waits for the response's end
			_, _ = io.Copy(io.Discard, r.Body)
		}
		return
	}
	body, err := io.ReadAll(r.Body)
	key := r.Header.Get("Idempotency-Key")
	hash := maphash.String(s.hashes, key)
	switch {
	case err != nil:
		hangUp(w, r)
	case roll < 1:
		stall(w, r)
	case roll < 7 && (r.ProtoMajor == 1 || random.IntN(50) == 0): // an HTTP/2 connection takes many calls with it
		conn := r.Context().Value(connKey{}).(*net.TCPConn)
		_ = conn.SetLinger(0) // a reset
		_ = conn.Close()
		return
	case roll < 22:
		reply(503, "shedding load")(w, r)
		return
	case roll >= 100 && key != "" && f.key.Load() == hash:
		s.conflicts.Add(1)
		reply(409, "still working on that key")(w, r)
		return
	}

	switch {
	case id%kinds == upload:
		f.applied.Store(1)
		f.corrupt.CompareAndSwap(false, !bytes.Equal(body, uploadOf(id)))
	case string(body) == "write" && (key == "" || f.key.Swap(hash) != hash):
		f.applied.Add(1)
	}
	switch {
	case roll < 30:
		hangUp(w, r)
	case roll < 35:
		breakOff(w, r)
	}
	_, _ = io.WriteString(w, "done")
}

// A seekable is an upload that allows no two reads at once, as a file's offset does not.
type seekable struct{ *bytes.Reader }

func (seekable) Close() error { return nil }

// A layer is one policy with a budget, and what came of it.
type layer struct {
	retry.Policy
	calls, attempts, successes atomic.Int64
}

// The ratio is well under the rate of faults, so that the budget binds.
const soakRatio, soakBurst = 0.05, 50

func newLayer(timeout time.Duration) *layer {
	l := &layer{}
	l.Policy = retry.Policy{
		RetryIf: retryhttp.IsRetryable, BaseDelay: 2 * time.Millisecond, Jitter: retry.FullJitter, AttemptTimeout: timeout,
		Budget: retry.NewBudget(soakRatio, soakBurst), Logger: silent,
		Observer: func(_ context.Context, e retry.Event) {
			if e.Kind == retry.EventSuccess {
				l.successes.Add(1)
			}
		},
	}
	return l
}

// attempted is called by whatever the layer retries, so that it does not mark its own work.
func (l *layer) attempted(first bool) {
	if l.attempts.Add(1); first {
		l.calls.Add(1)
	}
}

func (l *layer) check(t *testing.T, name string) {
	retries, bound := l.attempts.Load()-l.calls.Load(), soakBurst+soakRatio*float64(l.successes.Load())
	t.Logf("%s: %d calls, %d retries of at most %.0f", name, l.calls.Load(), retries, bound)
	if retries == 0 || float64(retries) > bound {
		t.Errorf("%s: want some retries, within the bound", name)
	}
}

type trackedConn struct {
	net.Conn
	closed func()
}

func (c trackedConn) Close() error { c.closed(); return c.Conn.Close() }

// A soakClient is decorated methods over retrying transports.
type soakClient struct {
	methods, transports *layer
	http1, http2        *http.Transport
	conns               atomic.Int64
	call                func(ctx context.Context, id int, key string) error
}

func newSoakClient(url string) *soakClient {
	type sentKey struct{}
	// A timeout on the methods would end each context, and so clean up after a leak. The other
	// timeouts are long, so that on a busy machine too they end only the requests that stall.
	c := &soakClient{methods: newLayer(0), transports: newLayer(3 * time.Second)}
	c.http1 = &http.Transport{MaxIdleConnsPerHost: 200, ResponseHeaderTimeout: 4 * time.Second, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		c.conns.Add(1)
		return trackedConn{conn, sync.OnceFunc(func() { c.conns.Add(-1) })}, nil
	}}
	c.http2 = c.http1.Clone()
	c.http2.Protocols = h2c().Protocols
	base := baseFunc(func(req *http.Request) (*http.Response, error) {
		if must(strconv.Atoi(req.URL.RawQuery))/kinds%2 == 0 {
			return c.http1.RoundTrip(req)
		}
		return c.http2.RoundTrip(req)
	})
	counted := baseFunc(func(req *http.Request) (*http.Response, error) {
		c.transports.attempted(!req.Context().Value(sentKey{}).(*atomic.Bool).Swap(true))
		return base.RoundTrip(req)
	})
	client := func(addKey bool) *http.Client {
		return &http.Client{Transport: &retryhttp.Transport{Base: counted, Policy: c.transports.Policy, AddIdempotencyKey: addKey}}
	}
	// Reads go without the transport's retries, so that the methods' own get work.
	clients := [kinds]*http.Client{{Transport: base}, client(false), client(true), client(false), client(false)}

	c.call = retry.WrapVoid2(func(ctx context.Context, id int, key string) error {
		c.methods.attempted(retry.Retries(ctx) == 0)
		method, body := http.MethodPost, "write"
		if id%kinds == read {
			method, body = http.MethodGet, ""
		}
		ctx = context.WithValue(ctx, sentKey{}, new(atomic.Bool))
		req := must(http.NewRequestWithContext(ctx, method, fmt.Sprint(url, "?", id), strings.NewReader(body)))
		switch id % kinds {
		case keyedByCaller:
			req.Header.Set("Idempotency-Key", key)
		case upload:
			file := seekable{bytes.NewReader(uploadOf(id))}
			req.Method, req.Body, req.ContentLength, req.GetBody = http.MethodPut, file, -1, nil
			if id/kinds%4 < 2 {
				req.GetBody = func() (io.ReadCloser, error) { _, err := file.Seek(0, io.SeekStart); return file, err }
			}
		}
		return doAndRead(clients[id%kinds], req)
	}, c.methods.Policy)
	return c
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // for what sync.Pools held
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestSoak(t *testing.T) {
	faults := &faulty{fates: make([]fate, *soakCalls), hashes: maphash.MakeSeed()}
	server := httptest.NewUnstartedServer(faults)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.Config.Protocols = h2c().Protocols
	server.Config.Protocols.SetHTTP1(true)
	server.Start()
	defer server.Close()
	client := newSoakClient(server.URL)
	goroutines, heap := runtime.NumGoroutine(), liveHeap()

	const callers = 200
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			r := rand.New(rand.NewPCG(*soakSeed, uint64(caller)))
			for id := caller * *soakCalls / callers; id < (caller+1)**soakCalls/callers; id++ {
				ctx := t.Context() // most calls' contexts outlive them, so as to hide no leak
				if r.IntN(20) == 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithCancel(ctx)
					time.AfterFunc(time.Duration(r.IntN(50))*time.Millisecond, cancel)
				}
				faults.fates[id].succeeded = client.call(ctx, id, fmt.Sprintf(`"%d"`, id)) == nil
			}
		})
	}
	wg.Wait()

	// Connections close on goroutines of their own, so this has to poll.
	settle := retry.Policy{MaxAttempts: retry.Unlimited, MaxElapsed: 10 * time.Second, MaxDelay: 50 * time.Millisecond, Logger: silent}
	matches(t, retry.DoVoid(t.Context(), settle, func(context.Context) error {
		client.http1.CloseIdleConnections()
		client.http2.CloseIdleConnections()
		if conns, extra := client.conns.Load(), runtime.NumGoroutine()-goroutines; conns > 0 || extra > 0 {
			return fmt.Errorf("%d connections and %d goroutines are left", conns, extra)
		}
		return nil
	}), nil)
	// The runtime keeps a record for each goroutine at the peak.
	growth := liveHeap() - heap
	if t.Logf("the heap grew by %d KiB", growth>>10); growth > 2<<20 {
		t.Error("want at most 2 MiB")
	}

	client.methods.check(t, "methods")
	client.transports.check(t, "transports")
	checkFates(t, faults.fates)
	t.Logf("%d keys met a 409", faults.conflicts.Load())
	equal(t, "some key met a 409", faults.conflicts.Load() > 0, true)
}

func checkFates(t *testing.T, fates []fate) {
	var succeeded, unreported, repeated int
	for id := range fates {
		f := &fates[id]
		arrivals, applied := f.arrivals.Load(), f.applied.Load()
		if applied > 1 || id%kinds == unkeyed && arrivals > 1 || f.succeeded && (arrivals == 0 || id%kinds != read && applied == 0) {
			t.Fatalf("call %d, of kind %d, arrived %d times and was applied %d; succeeded is %v", id, id%kinds, arrivals, applied, f.succeeded)
		}
		if f.corrupt.Load() {
			t.Fatalf("call %d stored an upload that differs from its source", id)
		}
		switch {
		case f.succeeded:
			succeeded++
		case applied == 1:
			unreported++
		}
		if applied == 1 && arrivals > 1 {
			repeated++
		}
	}
	t.Logf("%d calls: %d succeeded, %d writes arrived more than once, %d were applied but failed", len(fates), succeeded, repeated, unreported)
	if succeeded < len(fates)/2 || repeated == 0 || unreported == 0 {
		t.Error("want mostly successes, and some of each fault")
	}
}
