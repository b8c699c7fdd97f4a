package retrysim

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// A model is the world that attempts meet. It is called as an attempt starts,
// and returns how long that takes and its error. If the error is errUnderWay,
// the model is called again after that time, with c.stage one higher.
type model func(now time.Duration, c *call) (takes time.Duration, err error)

var (
	errUnderWay = errors.New("under way")

	// errFailed is transient, so that the usual RetryIf retries it.
	errFailed = fmt.Errorf("simulated failure: %w", syscall.ECONNRESET)
)

// A server does requests one at a time, in order, each in the same time. It
// never drops what it has accepted, so it need only know when it will be free.
type server struct {
	service           time.Duration
	backlog           time.Duration // the most work that may be ahead of a new request
	stallAt, stallFor time.Duration
	freeAt            time.Duration // on a clock that stops during the stall
}

func newServer(capacity float64, queue int) (server, error) {
	service := seconds(1 / capacity)
	return server{service: service, backlog: time.Duration(queue-1) * service},
		errors.Join(inRange("Capacity", capacity, minRate, maxRate), inRange("Queue", queue, 1, maxCalls))
}

func (s *server) submit(now time.Duration) (takes time.Duration, err error) {
	worked := s.worked(now)
	if s.freeAt-worked > s.backlog {
		return 0, errFailed
	}
	s.freeAt = max(s.freeAt, worked) + s.service
	return s.onTheWallClock(s.freeAt) - now, nil
}

// worked returns the time on the clock that stops during the stall.
func (s *server) worked(now time.Duration) time.Duration {
	return now - min(max(now-s.stallAt, 0), s.stallFor)
}

// onTheWallClock is the reverse of worked.
func (s *server) onTheWallClock(worked time.Duration) time.Duration {
	if worked > s.stallAt {
		return worked + s.stallFor
	}
	return worked
}

// versionedRow is a row under optimistic concurrency, a hop away.
func versionedRow(hop func() time.Duration) model {
	var version int32
	return func(_ time.Duration, c *call) (time.Duration, error) {
		switch {
		case c.stage == 0: // the read sets off
			return hop(), errUnderWay
		case c.stage == 1: // it arrives, its reply goes back and the write comes
			c.version = version
			return hop() + hop(), errUnderWay
		case c.version != version:
			return hop(), errFailed
		default:
			version++
			return hop(), nil
		}
	}
}
