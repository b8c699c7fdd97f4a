package retrytest

import (
	"fmt"
	"net"
	"net/http"
	"syscall"

	"github.com/robustretry/retry/internal/hook"
	"github.com/robustretry/retry/retryhttp"
)

// A Fault is a way for a call to fail. Its value is its word in the name of a run.
type Fault string

// The faults whose error [WithError] can replace.
const (
	// Refused means that the call did not run. It shows as a connection that was refused.
	// A COMMIT is rolled back, and shows as a connection that was reset.
	Refused Fault = "refused"

	// LostReply means that the call ran, and its caller sees a reset and none of its value.
	// A reader, a sequence or a download that can resume is cut after its first byte or item.
	LostReply Fault = "lost-reply"

	// Aborted means that a COMMIT met a serialization failure.
	Aborted Fault = "aborted"
)

const (
	down        Fault = "down"       // Refused from here on
	unavailable Fault = "503"        // that status from here on
	noReplies   Fault = "no-replies" // LostReply until the nearest policy gives up
	late        Fault = "late"       // a reset, and the request arrives afterwards
)

var (
	errRefused = &net.OpError{Op: "dial", Net: "retrytest", Err: syscall.ECONNREFUSED}
	errReset   = &net.OpError{Op: "read", Net: "retrytest", Err: syscall.ECONNRESET}
	errAborted = serializationFailure{}
)

type serializationFailure struct{}

func (serializationFailure) Error() string {
	return "retrytest: could not serialize access (SQLSTATE 40001)"
}
func (serializationFailure) SQLState() string { return "40001" }

// faultsAt returns the faults to try at v, apart from the late ones.
func faultsAt(v *visit) []Fault {
	switch {
	case v.kind == hook.Stream && v.container: // no point inside it can cut it
		return []Fault{LostReply}
	case v.container:
		return nil
	case v.kind == hook.Commit:
		return []Fault{Refused, LostReply, Aborted}
	}
	faults := []Fault{Refused, LostReply, down}
	if v.kind == hook.HTTP || v.kind == hook.Download {
		faults = append(faults, unavailable)
	}
	if v.call.outer.outer != nil && v.kind != hook.Stream && v.kind != hook.Download && v.kind != hook.Begin {
		faults = append(faults, noReplies)
	}
	return faults
}

// mayBeLate reports whether the request at v can be kept, to arrive later.
func mayBeLate(v *visit) bool {
	return !v.container && (v.kind == hook.Function || v.kind == hook.Request || v.kind == hook.HTTP || v.kind == hook.Remote)
}

// effect returns what f does at a point. shown holds the errors from WithError.
func effect(f Fault, kind hook.Kind, shown map[Fault]error) *hook.Fault {
	as := func(f Fault, stock error) error {
		if err, ok := shown[f]; ok {
			return err
		}
		return stock
	}
	switch {
	case f == LostReply, f == noReplies:
		return &hook.Fault{Err: as(LostReply, errReset), Left: true, Runs: true}
	case f == late:
		return &hook.Fault{Err: as(LostReply, errReset), Left: true}
	case f == Aborted:
		return &hook.Fault{Err: as(Aborted, errAborted)}
	case f == unavailable:
		return &hook.Fault{Err: &retryhttp.StatusError{StatusCode: http.StatusServiceUnavailable}, Left: true}
	case kind == hook.Commit: // its caller cannot tell it from a lost reply
		return &hook.Fault{Err: as(LostReply, errReset), Left: true}
	}
	return &hook.Fault{Err: as(Refused, errRefused)}
}

// describe says in words what s does.
func (s step) describe() string {
	which := fmt.Sprintf("call %d of %s", s.visit, s.point)
	if s.visit == everyCall {
		which = "the first attempt of every call of " + s.point
	}
	switch s.fault {
	case Refused:
		return which + " failed without running"
	case LostReply:
		return which + " ran, but its reply was lost"
	case Aborted:
		return which + " met a serialization failure"
	case down:
		return which + " and all later ones were refused"
	case unavailable:
		return which + " and all later ones got status 503"
	case noReplies:
		return which + " and its retries ran, but every reply was lost"
	}
	return fmt.Sprintf("%s seemed to fail, but arrived just before later call number %d returned", which, s.after)
}
