// Package meaning turns what other people's errors say into one vocabulary. It judges
// errors one at a time. Package retry walks a failure's tree, and feeds them to it.
package meaning

import (
	"cmp"
	"io"
	"time"
)

// A Kind is retry.Kind, whose constants say what each means.
type Kind uint8

// The kinds.
const (
	Unknown Kind = iota
	Answer
	Transient
	Overloaded
	Throttled
)

// Retried reports whether a failure of kind k may pass.
func (k Kind) Retried() bool { return k >= Transient }

// or returns the kind that wins between two branches of a join.
func (k Kind) or(other Kind) Kind {
	if k == Answer || other == Answer {
		return Answer
	}
	return max(k, other)
}

// Facts is a set of things that hold for a failure.
type Facts uint32

// The vetoes, in the order in which they give a failure its reason.
const (
	ServerStop Facts = 1 << iota
	MayBeApplied
	UsedUp
	Permanent
	Exhausted
	ClientRetried
	NotRetryable
	WillNotPass
	TooLarge
	UsersVeto // in a word of the user's own

	Vetoes = UsersVeto<<1 - 1
)

// The other facts.
const (
	NotApplied      Facts = UsersVeto << (1 + iota)
	Connection            // a connection failed or timed out
	Conflict              // it holds a transaction's conflict
	beyondConflict        // and another failure that may pass
	Canceled              // it matches context.Canceled
	SaysStop              // a header asks for no retry, which matters only if the kind is retried
	MatchesStop           // it matches retry.ErrServerStop
	StopMark              // it is marked Permanent only to carry a server's stop, as retrygrpc does
	Progress              // it is marked, and no policy has seen the mark yet
	PartialProgress       // and only some items of a batch made it, so the backoff goes on
	TaughtVeto            // Policy.Diagnose gave one of the vetoes
	Unreported            // it may have been applied, and nothing shows that a policy further in has said so
	GRPCCode              // some error has one
	Late                  // the server says that the deadline passed, or that the call was cancelled
)

// A Meaning is all that the library knows of one failure.
type Meaning struct {
	Hint       time.Duration // the longest, from wherever
	MarkedHint time.Duration // the longest from a method RetryAfter

	Namer  error // the error that gives the failure its name; see Name
	Facts  Facts
	Status uint16 // the first HTTP status of 400 or more, or 0
	Kind   Kind

	naming   naming // how Namer does that
	grpcCode uint8  // if that is how
}

// OfCleanEnd is the meaning of a bare io.EOF.
var OfCleanEnd = Meaning{Namer: io.EOF, naming: byType}

// Has reports whether any of the facts holds.
func (m *Meaning) Has(facts Facts) bool { return m.Facts&facts != 0 }

// Retryable reports whether the failure may pass, and nothing vetoes a retry.
func (m *Meaning) Retryable() bool { return m.Kind.Retried() && !m.Has(Vetoes) }

// Remote reports whether the signals across services apply to the failure.
func (m *Meaning) Remote() bool {
	local := m.Has(Conflict) && !m.Has(beyondConflict)
	return m.Has(ServerStop) || m.Kind.Retried() && !m.Has(WillNotPass) && !local
}

// Join takes in one more branch of a join. The order of the branches matters only to the name.
func (m *Meaning) Join(branch *Meaning) {
	notApplied := m.Facts & branch.Facts & NotApplied
	m.absorb(branch)
	m.Facts = m.Facts&^NotApplied | notApplied
	m.Kind = m.Kind.or(branch.Kind)
	if branch.Kind.Retried() && !branch.Has(Conflict) {
		m.Facts |= beyondConflict
	}
}

// absorb takes in all of other but its kind.
func (m *Meaning) absorb(other *Meaning) {
	m.Facts |= other.Facts
	m.Hint, m.MarkedHint = max(m.Hint, other.Hint), max(m.MarkedHint, other.MarkedHint)
	m.Status = cmp.Or(m.Status, other.Status)
	m.name(other.Namer, other.naming, other.grpcCode)
}

// Settle draws the conclusions that depend on the kind. Call it after changing that.
func (m *Meaning) Settle() {
	if m.Has(MatchesStop) || m.Has(SaysStop) && m.Kind.Retried() {
		m.Facts |= ServerStop
	}
	if m.Has(MayBeApplied | ClientRetried | TooLarge) {
		m.Facts &^= NotApplied
	}
}

// AtLeast adds a hint that every policy obeys.
func (m *Meaning) AtLeast(hint time.Duration) {
	m.Hint, m.MarkedHint = max(m.Hint, hint), max(m.MarkedHint, hint)
}
