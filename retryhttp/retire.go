package retryhttp

import (
	"hash/maphash"
	"net/http"
	"sync/atomic"
)

// An HTTP/2 connection that silently drops everything stays in the pool, and every
// request on it times out. Request.Close retires the connection that a request
// lands on, without cutting its other streams. So after a timeout the retry has
// Close set. If there is no retry, as for a POST or a body that stalled, the next
// request to that host has: such hosts wait here.
//
// A slot holds the latest host that hashed to it, which bounds the memory.
var suspects [4096]atomic.Pointer[route]

type route struct {
	transport *Transport
	host      string
}

var (
	suspectSeed  = maphash.MakeSeed()
	suspectCount atomic.Int32 // of the slots in use; while it is 0 a request need not hash its host
)

func (r route) slot() *atomic.Pointer[route] {
	return &suspects[maphash.String(suspectSeed, r.host)%uint64(len(suspects))]
}

func (t *Transport) addSuspect(req *http.Request) {
	r := route{t, req.URL.Host}
	if r.slot().Swap(&r) == nil {
		suspectCount.Add(1)
	}
}

// claimSuspect reports whether req is the request that is to retire a connection.
func (t *Transport) claimSuspect(req *http.Request) bool {
	if suspectCount.Load() == 0 || req.URL == nil {
		return false
	}
	r := route{t, req.URL.Host}
	slot := r.slot()
	held := slot.Load()
	if held == nil || *held != r || !slot.CompareAndSwap(held, nil) {
		return false
	}
	suspectCount.Add(-1)
	return true
}
