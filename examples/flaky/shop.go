package main

import (
	"fmt"
	"net/http"
	"sync/atomic"
)

// faults is what the shop does with every ten requests: drop, stall, say that
// it is busy, or answer.
// A fixed cycle, unlike dice, cannot fail every attempt of a call. The shop
// answers twice running so that the last call shows no retry at all.
const faults = "dsbadsbaad"

var prices = map[string]int{"/tea": 250, "/coffee": 320}

type shop struct{ requests atomic.Int64 }

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch faults[int(s.requests.Add(1)-1)%len(faults)] {
	case 'b':
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case 's':
		<-r.Context().Done()
		fallthrough
	case 'd':
		panic(http.ErrAbortHandler)
	}
	if cents, ok := prices[r.URL.Path]; ok {
		fmt.Fprintln(w, cents)
	} else {
		http.NotFound(w, r)
	}
}
