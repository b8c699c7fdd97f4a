package retryhttp

import (
	"net/http/httptrace"
	"sync/atomic"
)

// A delivery tracks whether an attempt can have left.
//
// A dial error is no proof that it did not: net/http may have delivered the
// request on one connection and then failed to dial another for a replay of its
// own. Nor does WroteRequest help, which fires even when no byte left.
type delivery struct {
	sought      atomic.Bool
	connections atomic.Int32
	trace       httptrace.ClientTrace
	guard       resendGuard // it shares the trace, because httptrace joins two by reflection
}

func newDelivery() *delivery {
	d := new(delivery)
	d.trace.GetConn = func(string) { d.sought.Store(true) }
	d.trace.GotConn = func(got httptrace.GotConnInfo) {
		d.connections.Add(1)
		if d.guard.ctx != nil {
			d.guard.gotConn(got)
		}
	}
	return d
}

// connected reports whether the request is known to have had a connection.
func (d *delivery) connected() bool { return d != nil && d.connections.Load() > 0 }

// neverLeft needs GetConn to have fired, as proof that the transport traces at all.
func (d *delivery) neverLeft() bool {
	return d != nil && d.sought.Load() && d.connections.Load() == 0
}

// replayed reports whether net/http sent the request again by itself, so that the
// response says nothing about the first time.
func (d *delivery) replayed() bool { return d != nil && d.connections.Load() > 1 }
