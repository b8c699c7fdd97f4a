package retryhttp_test

import (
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
	kinds
)

// A fate is what became of one call.
type fate struct {
	arrivals, applied atomic.Int32
	key               atomic.Uint64 // a hash of the latest, so that it takes no more heap
	succeeded         bool
}

// A faulty server applies a write unless it has seen its key.
type faulty struct {
	fates  []fate
	hashes maphash.Seed
}

func (s *faulty) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := must(strconv.Atoi(r.URL.RawQuery))
	f := &s.fates[id]
	roll := rand.New(rand.NewPCG(*soakSeed, uint64(id)<<8|uint64(f.arrivals.Add(1)))).IntN(200)
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
		hangUp(w, r)
	case roll < 1:
		stall(w, r)
	case roll < 7:
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0) // a reset
		_ = conn.Close()
		return
	case roll < 27:
		reply(503, "shedding load")(w, r)
		return
	}

	key := r.Header.Get("Idempotency-Key")
	if hash := maphash.String(s.hashes, key); string(body) == "write" && (key == "" || f.key.Swap(hash) != hash) {
		f.applied.Add(1)
	}
	if roll < 35 {
		hangUp(w, r)
	}
	_, _ = io.WriteString(w, "done")
}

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
	base                *http.Transport
	conns               atomic.Int64
	call                func(ctx context.Context, id int, key string) error
}

func newSoakClient(url string) *soakClient {
	type sentKey struct{}
	// A timeout on the methods would end each context, and so clean up after a leak.
	c := &soakClient{methods: newLayer(0), transports: newLayer(500 * time.Millisecond)}
	c.base = &http.Transport{MaxIdleConnsPerHost: 200, ResponseHeaderTimeout: time.Second, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		c.conns.Add(1)
		return trackedConn{conn, sync.OnceFunc(func() { c.conns.Add(-1) })}, nil
	}}
	counted := baseFunc(func(req *http.Request) (*http.Response, error) {
		c.transports.attempted(!req.Context().Value(sentKey{}).(*atomic.Bool).Swap(true))
		return c.base.RoundTrip(req)
	})
	client := func(addKey bool) *http.Client {
		return &http.Client{Transport: &retryhttp.Transport{Base: counted, Policy: c.transports.Policy, AddIdempotencyKey: addKey}}
	}
	// Reads go without the transport's retries, so that the methods' own get work.
	clients := [kinds]*http.Client{{Transport: c.base}, client(false), client(true), client(false)}

	c.call = retry.WrapVoid2(func(ctx context.Context, id int, key string) error {
		c.methods.attempted(retry.Retries(ctx) == 0)
		method, body := http.MethodPost, "write"
		if id%kinds == read {
			method, body = http.MethodGet, ""
		}
		ctx = context.WithValue(ctx, sentKey{}, new(atomic.Bool))
		req := must(http.NewRequestWithContext(ctx, method, fmt.Sprint(url, "?", id), strings.NewReader(body)))
		if id%kinds == keyedByCaller {
			req.Header.Set("Idempotency-Key", key)
		}
		resp, err := clients[id%kinds].Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.Check(resp)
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
		client.base.CloseIdleConnections()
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
}

func checkFates(t *testing.T, fates []fate) {
	var succeeded, unreported, repeated int
	for id := range fates {
		f := &fates[id]
		arrivals, applied := f.arrivals.Load(), f.applied.Load()
		if applied > 1 || id%kinds == unkeyed && arrivals > 1 || f.succeeded && (arrivals == 0 || id%kinds != read && applied == 0) {
			t.Fatalf("call %d, of kind %d, arrived %d times and was applied %d; succeeded is %v", id, id%kinds, arrivals, applied, f.succeeded)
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
