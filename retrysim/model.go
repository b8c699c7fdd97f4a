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

// errRateLimited is a 429.
type errRateLimited struct{}

func (errRateLimited) Error() string   { return "simulated rate limit" }
func (errRateLimited) StatusCode() int { return 429 }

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
