package meaning

import (
	"context"
	"database/sql/driver"
	"errors"
	"math"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/neterr"
	"github.com/robustretry/retry/internal/response"
	"github.com/robustretry/retry/internal/sqlerr"
)

// AddForeign takes in an error of any other type. Methods such as Is and Timeout may
// walk all that the error wraps, so they are asked only if thorough is set. If a method
// panics, what the error has said until then stands.
func (c *Chain) AddForeign(err error, leaf, thorough bool) {
	defer func() { _ = recover() }()
	t := traitsOf(err)
	if t.onlyWraps {
		return
	}
	c.name(err, byType, 0)
	if t.client != nil {
		c.addReply(err, t.client)
	}
	if t.sql {
		v := sqlerr.Read(err, leaf)
		c.addSQL(v)
		if v.Coded {
			c.name(err, bySQLCode, 0)
		}
	}
	if t.network {
		c.addNetwork(err, leaf)
	}
	if t.methods {
		c.addMethods(err, thorough || leaf)
	}
	if t.temporary && (thorough || leaf) && err.(temporary).Temporary() {
		c.temporary = true
	}
}

func (c *Chain) addReply(err error, shape *clienterr.Shape) {
	r := shape.Read(err)
	c.Hint, c.again = max(c.Hint, r.Hint), c.again || r.Again
	c.addIf(r.Veto, NotRetryable)
	c.addIf(r.Retried, ClientRetried)
	c.addIf(r.Stop, SaysStop)
	if r.Throttled {
		c.said = Throttled // under whatever status
	}
	if r.Status != 0 {
		c.addStatus(err, &r)
	}
	if r.GRPC.Code != 0 {
		c.addGRPC(err, r.GRPC)
	}
	if r.Carried {
		c.addCarrier(err, r.GRPC.Code)
	}
	if r.Reply != clienterr.NoReply {
		c.say([...]Kind{clienterr.Final: Answer, clienterr.Passing: Transient, clienterr.Busy: Overloaded}[r.Reply])
	}
	c.word = max(c.word, r.Word)
}

// addCarrier notes what an error of Connect or Twirp means for the errors below it.
func (c *Chain) addCarrier(err error, code clienterr.Code) {
	c.quoted = reflect.TypeOf(errors.Unwrap(err)) == textType
	c.guessed = c.Status == 0 && (code == clienterr.Unavailable || code == clienterr.Internal)
}

func (c *Chain) addIf(holds bool, facts Facts) {
	if holds {
		c.Facts |= facts
	}
}

// addStatus lets an inner error's headers add to the same status that an outer one gave.
func (c *Chain) addStatus(err error, r *clienterr.Report) {
	if c.Status != 0 && int(c.Status) != r.Status {
		return
	}
	c.Status = uint16(r.Status)
	c.name(err, byStatus, 0)
	kind := Transient
	switch {
	case !r.StatusMayPass:
		c.answered = c.answered || c.said == Unknown
		c.say(Answer)
		return
	case r.Status == 429 || r.Status == 403:
		kind = Throttled
	case r.Status == 503 || r.Status == 504 || r.Status == 529:
		kind = Overloaded
	}
	if !c.said.Retried() {
		c.said = kind
	}
}

func (c *Chain) addGRPC(err error, s clienterr.GRPCStatus) {
	c.name(err, byGRPCCode, uint8(min(s.Code, math.MaxUint8)))
	c.Facts |= GRPCCode
	switch {
	case s.Misconfigured():
		c.Facts |= NotApplied
	case s.Code == clienterr.Unavailable:
		if !c.said.Retried() {
			c.said = Overloaded
		}
	case c.said != Unknown:
	case s.Cut():
		c.said = Transient
	case s.Code == clienterr.DeadlineExceeded:
		c.said, c.Facts = Overloaded, c.Facts|doubtful|Late
	case s.Code == clienterr.ResourceExhausted && s.HasRetryInfo:
		c.said = Throttled
	case s.Code == clienterr.ResourceExhausted:
		c.said, c.Facts = Throttled, c.Facts|doubtful|needsHint
	case s.Code == clienterr.Canceled:
		c.Facts |= Canceled | Late
	case s.Code != clienterr.Unknown:
		c.said = Answer
	}
}

func (c *Chain) addNetwork(err error, leaf bool) {
	v := neterr.Read(err)
	c.addConnection(v.Failed, v.Overloaded)
	c.addIf(v.NotApplied, NotApplied)
	if applied, exhausted := neterr.Flattened(err); applied || exhausted {
		c.addIf(applied, MayBeApplied|Permanent)
		c.addIf(exhausted, Exhausted)
	}
	if leaf {
		c.addWords(neterr.Words(err))
	}
}

func (c *Chain) addMethods(err error, thorough bool) {
	if e, ok := err.(interface{ MayBeApplied() bool }); ok {
		c.addIf(e.MayBeApplied(), MayBeApplied)
	}
	if e, ok := err.(interface{ RetryAfter() time.Duration }); ok {
		c.AtLeast(e.RetryAfter())
	}
	if e, ok := err.(selfNamed); ok && c.naming < byMethod && e.ErrorType() != "" {
		c.naming, c.Namer = byMethod, err
	}
	if e, ok := err.(interface{ Timeout() bool }); ok && thorough {
		c.addConnection(false, e.Timeout())
	}
	if e, ok := err.(interface{ Is(error) bool }); ok && thorough {
		c.addIf(e.Is(ErrServerStop), MatchesStop)
		c.addIf(e.Is(context.Canceled), Canceled)
		if e.Is(net.ErrClosed) || e.Is(driver.ErrBadConn) {
			c.Kind = max(c.Kind, Transient)
		}
	}
	if err == net.ErrClosed { // when a server hangs up during an upload, net/http may be the first to close
		c.Kind = max(c.Kind, Transient)
	}
}

// The traits of a type say which readers may find anything in an error of that type.
// Most wrappers have none, and then cost one look-up.
type traits struct {
	onlyWraps bool
	client    *clienterr.Shape
	sql       bool
	network   bool
	methods   bool // one that addMethods asks
	temporary bool // a method Temporary that can be trusted
}

type temporary interface{ Temporary() bool }

// isStandard reports whether t is from a part of the standard library that has methods named
// Temporary. Those are deprecated, and true for such failures as too many open files.
func isStandard(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	root, _, _ := strings.Cut(t.PkgPath(), "/")
	return slices.Contains([]string{"context", "crypto", "internal", "net", "os", "syscall"}, root)
}

var traitsByType sync.Map

func traitsOf(err error) *traits {
	t := reflect.TypeOf(err)
	if known, ok := traitsByType.Load(t); ok {
		return known.(*traits)
	}
	found := &traits{onlyWraps: t == errorfsType || t == joinType, client: clienterr.ShapeOf(t), sql: sqlerr.MayKnow(t), network: neterr.MayKnow(t)}
	switch err.(type) {
	case interface{ MayBeApplied() bool }, interface{ RetryAfter() time.Duration }, selfNamed, interface{ Timeout() bool }, interface{ Is(error) bool }:
		found.methods = true
	}
	found.methods = found.methods || t == reflect.TypeOf(net.ErrClosed)
	found.temporary = t.Implements(reflect.TypeFor[temporary]()) && !isStandard(t)
	traitsByType.Store(t, found)
	return found
}

// ListIn returns the items of an error that is itself a []error, or nil.
func ListIn(err error) (list []error) {
	listType := reflect.TypeFor[[]error]()
	if v := reflect.ValueOf(err); v.Kind() == reflect.Slice && v.CanConvert(listType) {
		list, _ = reflect.TypeAssert[[]error](v.Convert(listType))
	}
	return list
}

// HeaderOf returns the headers of the response that err itself holds, or nil.
func HeaderOf(err error) response.Header {
	if shape := traitsOf(err).client; shape != nil {
		return shape.Read(err).Header
	}
	return nil
}
