package meaning

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"reflect"
	"syscall"

	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/neterr"
	"github.com/robustretry/retry/internal/sqlerr"
)

// ErrServerStop is retry.ErrServerStop.
var ErrServerStop = errors.New("the server asked for no retry")

// A Chain is the errors that wrap each other, from one error down to a leaf or a join.
// They describe one failure together: a status in one, a code in the next.
type Chain struct {
	Meaning // its Kind is that of the connection, until End

	said     Kind  // what a server's reply or a driver's code says
	again    bool  // some error says "try again"
	answered bool  // a status says that the request is at fault
	hidden   Facts // what does not count, whatever the errors further down say
	viaHTTP  bool  // an http.Client made the request

	word      clienterr.Word // the server's name for the error
	temporary bool           // a method Temporary says so
	quoted    bool           // the next error is only the text of a server's message
	guessed   bool           // said is from a code that its client also gives to the failures of net/http
}

var (
	textType     = reflect.TypeOf(errors.New(""))
	errorfType   = reflect.TypeOf(fmt.Errorf("%w", io.EOF))
	errorfsType  = reflect.TypeOf(fmt.Errorf("%w%w", io.EOF, io.EOF))
	joinType     = reflect.TypeOf(errors.Join(io.EOF))
	deadlineType = reflect.TypeOf(context.DeadlineExceeded)
)

// AddStandard takes in err and what it wraps, up to limit errors, for as long as they have
// the standard library's commonest types. Those need no reflection and no guard against
// panics. It returns the first error that it has not taken in, and how many it has.
func (c *Chain) AddStandard(err error, limit int) (rest error, taken int) { //nolint:revive,staticcheck // the error is a value here, not a failure
	for ; err != nil && taken < limit; taken++ {
		var inner error
		switch e := err.(type) {
		case syscall.Errno:
			c.addConnection(neterr.ConnectionFailed(e), e.Timeout())
		case *net.OpError:
			if e != nil {
				inner = e.Err
				c.addOperation(e)
			}
		case *os.SyscallError:
			if e != nil {
				inner = e.Err
			}
		case *os.PathError:
			if !neterr.LocalPipeBroke(e) { // whose errno would read as a lost connection
				return err, taken
			}
		case *url.Error:
			if e != nil {
				inner, c.viaHTTP = e.Err, true
				if c.guessed { // no server gave the code, so the cause decides
					c.said = Unknown
				}
			}
		default:
			switch reflect.TypeOf(err) {
			case errorfType:
				err = errors.Unwrap(err)
				continue
			case textType:
				c.addText(err)
			case deadlineType:
				c.addConnection(false, true)
			default:
				return err, taken
			}
		}
		if c.naming == unnamed {
			c.Namer, c.naming = err, byType
		}
		err = inner
	}
	return err, taken
}

func (c *Chain) addConnection(failed, overloaded bool) {
	switch {
	case overloaded:
		c.Kind = Overloaded
	case failed:
		c.Kind = max(c.Kind, Transient)
	default:
		return
	}
	c.Facts |= Connection
}

// addOperation takes a failed dial for proof that nothing was sent, but not under an
// http.Client: net/http may have sent the request on one connection before it dialled again.
func (c *Chain) addOperation(e *net.OpError) {
	if e.Op != "dial" {
		c.addConnection(neterr.TransferFailed(e.Err), false)
		return
	}
	c.addConnection(neterr.DialFailed(e.Err), false)
	if !c.viaHTTP {
		c.Facts |= NotApplied
	}
}

// addText takes in the result of errors.New, which is known by its identity or its words.
func (c *Chain) addText(err error) {
	switch err {
	case io.EOF, io.ErrUnexpectedEOF:
		c.addConnection(true, false)
	case context.Canceled:
		c.Facts |= Canceled
	case ErrServerStop:
		c.Facts |= MatchesStop
	case driver.ErrBadConn:
		c.Kind = max(c.Kind, Transient)
	default:
		const shortest = len("conn closed") // of all the wordings that we know
		if text := err.Error(); len(text) >= shortest && !c.quoted {
			c.addWords(text)
			c.addSQL(sqlerr.InWords(text))
		}
	}
}

func (c *Chain) addWords(text string) {
	if lost, refused := neterr.LostInWords(text); lost {
		c.addConnection(true, refused)
	}
	if neterr.SaysApplied(text) {
		c.Facts |= MayBeApplied
	}
}

func (c *Chain) addSQL(v sqlerr.Verdict) {
	switch {
	case v.Full:
		c.say(Overloaded)
	case v.MayPass:
		c.say(Transient)
	case v.Answer:
		c.say(Answer)
	}
	if v.Conflict {
		c.Facts |= Conflict
	}
	if v.NotApplied {
		c.Facts |= NotApplied
	}
}

// say records what a reply says, unless an error further out has said something.
func (c *Chain) say(kind Kind) {
	if c.said == Unknown {
		c.said = kind
	}
}

// AddRetryable takes in an error's word that the failure may pass.
func (c *Chain) AddRetryable() { c.again = true }

// AddTimeout takes in a timeout of our own.
func (c *Chain) AddTimeout() { c.addConnection(false, true) }

// AddNil takes in a nil pointer inside an error, which says nothing but its type.
func (c *Chain) AddNil(err error) { c.name(err, byType, 0) }

// HideProgress makes a mark of progress further down not count.
func (c *Chain) HideProgress() { c.hidden |= Progress &^ c.Facts }

// DenyNotApplied makes a proof further down not count, because it is not about every attempt.
func (c *Chain) DenyNotApplied() { c.hidden |= NotApplied &^ c.Facts }

// AddBelow takes in the join at the bottom of the chain, or a failure that has been read already.
func (c *Chain) AddBelow(below *Meaning) {
	if c.Kind.Retried() {
		c.Facts |= beyondConflict
	}
	c.absorb(below)
	c.Kind = c.Kind.or(below.Kind)
}

// End settles the chain's Meaning, once it has all its errors.
func (c *Chain) End() {
	if c.said != Unknown || c.again || c.temporary || c.word != clienterr.NoWord || c.Has(^(Connection | NotApplied)) || c.hidden != 0 {
		c.weigh()
	}
}

// weigh lets a reply decide before the connection does, since a 400 whose body was cut is
// still a 400.
func (c *Chain) weigh() {
	c.weighWord()
	if c.guessed && c.Kind == Unknown && c.Has(NotApplied) { // an unknown host or a bad certificate
		c.said = Unknown
	}
	timedOut := c.Kind == Overloaded && c.Has(Connection)
	switch {
	case c.said == Answer && !c.answered && c.Kind.Retried():
		// A code such as gRPC's Internal may be no more than a client's word for a lost connection.
	case c.said != Unknown:
		c.Kind = c.said
	}
	switch {
	case c.said == Overloaded && timedOut, c.said == Throttled && c.Hint > 0 && c.Has(needsHint):
		c.Facts &^= doubtful // the deadline was our own, or the limit is one on the rate
	case c.Has(doubtful):
		c.Facts |= WillNotPass
	}
	c.Facts &^= doubtful | needsHint | c.hidden
	if c.again && !c.Kind.Retried() {
		c.Kind = Transient
	}
	if c.temporary && c.Kind == Unknown && !c.Has(NotApplied|Canceled) { // it is the weakest sign of all
		c.Kind = Transient
	}
	c.Settle()
}

// weighWord lets the server's name for the error refine its status. Of the answers it
// overrules only 400 and 403, under which servers are known to send their rate limits.
func (c *Chain) weighWord() {
	if c.said == Answer && c.Status != 400 && c.Status != 403 {
		return
	}
	switch c.word {
	case clienterr.Overloaded:
		c.said = max(c.said, Overloaded)
	case clienterr.SlowDown:
		c.said = Throttled
	case clienterr.OutOfCredit:
		c.said, c.Facts = Throttled, c.Facts|WillNotPass
	}
}

// These facts last only until a chain's End.
const (
	doubtful  = Late << (1 + iota) // a gRPC code that will not pass, unless the chain says more
	needsHint                      // and what it must say is a hint
)
