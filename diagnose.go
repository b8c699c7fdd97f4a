package retry

import (
	"io"
	"strconv"
	"time"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/meaning"
)

// A Diagnosis says what a failure is. The classifiers, the hint, the budget and the
// signals across services all follow it.
type Diagnosis struct {
	Kind Kind

	// RetryAfter is the least time to wait, or zero.
	RetryAfter time.Duration

	// NotApplied says that the request certainly had no effect.
	NotApplied bool

	// Veto says why the stock classifiers refuse the failure, whatever its Kind. It is
	// empty, or the first of these words that applies:
	//
	//	server_stop     the server asked for no retry
	//	may_be_applied  the request may have been applied, and is not safe to repeat
	//	used_up         an attempt used up something that a retry would need
	//	permanent       the error is marked [Permanent]
	//	exhausted       a policy further in has given up on it
	//	client_retried  a client says that it has made more than one attempt
	//	not_retryable   a method such as Retryable returns false
	//	will_not_pass   it looks like overload, but waiting will not help
	//	too_large       the error's tree is too large or too deep to read, or has a cycle
	Veto string
}

// A Kind is a class of failure. The last three may pass, so [IsRetryable] accepts them.
type Kind int

const (
	// KindUnknown is a failure of which nothing is known, or only that no server got
	// the request, as with an unknown host.
	KindUnknown Kind = iota

	// KindAnswer is a healthy server's refusal, such as 404.
	KindAnswer

	// KindTransient is a passing fault, such as a reset, a 500 or a transaction's conflict.
	KindTransient

	// KindOverloaded is a sign that the server has too much to do, such as a 503, a
	// timeout or too many connections.
	KindOverloaded

	// KindThrottled is a rate limit, such as a 429.
	KindThrottled
)

// String returns "unknown", "answer", "transient", "overloaded" or "throttled".
func (k Kind) String() string {
	if !k.known() {
		return "Kind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{"unknown", "answer", "transient", "overloaded", "throttled"}[k]
}

func (k Kind) known() bool { return KindUnknown <= k && k <= KindThrottled }

// Diagnose says what err is, from every error in its tree. For nil it returns the zero
// Diagnosis. It never panics, whatever err's methods do.
//
// Among the branches of a join the order never matters. An answer wins, then throttled,
// overloaded and transient. The longest hint counts, any veto counts, and NotApplied
// needs every branch.
func Diagnose(err error) Diagnosis {
	var f failure
	f.read(err)
	return Diagnosis{Kind: Kind(f.Kind), RetryAfter: f.Hint, NotApplied: f.Has(meaning.NotApplied), Veto: f.veto()}
}

// A failure is an error with what it means. It is read once, and everything that
// follows asks this reading.
type failure struct {
	err error
	meaning.Meaning
	usersVeto string // if Policy.Diagnose gave a word that is not ours
	taught    bool   // the policy has changed the meaning, so a classifier cannot read it afresh
	course    course
	paced     bool // it is a refusal, and a Pacer has learnt of it
}

// A course is what a Failover has found about the attempt that would follow a failure.
type course uint8

const (
	undecided course = iota // there is no Failover
	refused                 // there is to be none
	afterWait               // it waits for the backoff and for Hint, which is its own function's
	atOnce
	atOnceAndFree // and costs no token
)

// read sets f to err and its meaning.
func (f *failure) read(err error) {
	f.err = err
	if err == io.EOF { // bare, it is how a stream says that it ended well
		f.Meaning = meaning.OfCleanEnd
		return
	}
	// Most failures are made of a few of the standard library's types. Those need none of
	// the walk's guards, which would show in the cost of every retry.
	var chain meaning.Chain
	if rest, _ := chain.AddStandard(err, 16); rest != nil {
		f.readOn(rest, &chain)
		return
	}
	chain.End()
	f.Meaning = chain.Meaning
}

func (f *failure) readOn(err error, chain *meaning.Chain) {
	w := walk{failure: f}
	w.read(err, errtree.Path{}, chain)
	f.Meaning = chain.Meaning
}

// diagnose is read for an attempt's error under p. It takes out any mark of progress, which
// only the nearest policy may see.
func (p *Policy) diagnose(f *failure, err error) {
	marked := false
	for e, ok := err.(*progressError); ok; e, ok = err.(*progressError) {
		err, marked = e.err, true
	}
	f.read(err)
	if f.Has(meaning.Progress) {
		f.err = &seenProgress{marker{err}}
	}
	if marked {
		f.Facts |= meaning.Progress
	}
	if p.Diagnose != nil {
		f.learn(p.Diagnose, err)
	}
	if p.Persistent {
		f.outlast()
	}
}

// outlast lifts the vetoes that would let others end a persistent call.
func (f *failure) outlast() {
	const lifted = meaning.Exhausted | meaning.ClientRetried | meaning.ServerStop | meaning.StopMark | meaning.MatchesStop | meaning.SaysStop
	if f.Kind == meaning.Unknown && f.err == io.EOF {
		f.Kind, f.Facts, f.taught = meaning.Transient, f.Facts|meaning.Connection, true // a hang-up
	}
	if f.Kind == meaning.Unknown && f.Has(meaning.MatchesStop) {
		f.Kind = meaning.Transient // a server says stop only of a failure that may pass
	}
	f.taught = f.taught || f.Has(lifted)
	f.Facts &^= lifted
}

// learn lets the fields that the user's function sets override what f has found.
func (f *failure) learn(diagnose func(error) Diagnosis, err error) {
	d := diagnose(err)
	if d == (Diagnosis{}) {
		return
	}
	f.taught = true
	if d.Kind != KindUnknown && d.Kind.known() {
		f.Kind = meaning.Kind(d.Kind)
		f.Facts &^= meaning.Conflict | meaning.Connection
		if d.Kind == KindTransient || d.Kind == KindOverloaded {
			f.Facts |= meaning.Connection // so that IsTransient follows too
		}
	}
	if d.RetryAfter > 0 {
		f.Hint, f.MarkedHint = d.RetryAfter, d.RetryAfter
	}
	if d.NotApplied {
		f.Facts |= meaning.NotApplied
	}
	known := f.Has(meaning.MayBeApplied)
	if d.Veto != "" {
		f.addVeto(d.Veto)
	}
	if !known && f.Has(meaning.MayBeApplied) {
		f.err, f.Facts = &maybeApplied{marker{f.err}}, f.Facts|meaning.Unreported
	}
	f.Settle()
}

// forClassifier returns the error to give to RetryIf and RetryAfter.
func (f *failure) forClassifier() error {
	if !f.taught {
		return f.err
	}
	return &diagnosed{marker{f.err}, *f}
}

// A diagnosed is an error with what Policy.Diagnose has added to its meaning.
type diagnosed struct {
	marker
	failure failure
}
