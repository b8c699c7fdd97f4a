package retrysql

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/sqlerr"
)

// A failure is how an attempt ended, if err is not nil.
type failure struct {
	err        error
	inDoubt    bool // COMMIT was sent, and err does not prove that it was refused
	rolledBack bool // ROLLBACK went through, so the connection was well
	savepoint  bool // the attempt was only a part of another transaction
}

// A judge lets a policy know what only the transaction knows of a failure.
type judge struct {
	policy retry.Policy // the user's, but that its Diagnose returns latest
	users  func(error) retry.Diagnosis
	latest retry.Diagnosis
	source *source // nil unless the transactions are InTx's
}

// judges are reused because retry.Begin moves a policy to the heap, and a first try would
// otherwise allocate for that and for the closure.
var judges = sync.Pool{New: func() any {
	j := new(judge)
	j.policy.Diagnose = func(error) retry.Diagnosis { return j.latest }
	return j
}}

func newJudge(p *retry.Policy, src *source) *judge {
	j := judges.Get().(*judge)
	ours := j.policy.Diagnose
	j.policy, j.users, j.source = *p, p.Diagnose, src
	j.policy.Diagnose = ours
	if p.RetryIf == nil {
		j.policy.RetryIf = IsRetryable
	}
	return j
}

// free ends the use of j.
func (j *judge) free() {
	*j = judge{policy: retry.Policy{Diagnose: j.policy.Diagnose}}
	judges.Put(j)
}

// report gives f to the call. The results are those of [retry.Call.Done].
func (j *judge) report(call *retry.Call, f failure) (again bool, _ error) {
	f.inDoubt = f.inDoubt && !f.savepoint // releasing a savepoint applies nothing
	stock := retry.Diagnose(f.err)
	users := j.askUser(f, stock)
	if f.inDoubt && !users.NotApplied {
		j.latest = retry.Diagnosis{}
		call.RetryIf = nil // Refuse warns only of what would have been retried
		return false, call.Refuse(fmt.Errorf("%w: %w", ErrCommitUnknown, f.err), commitInDoubt)
	}

	j.latest = users
	if users.Kind == retry.KindUnknown && users.Veto == "" {
		switch {
		case j.source.failedOver():
			j.latest.Kind = retry.KindTransient
		case j.source.ruledOutDeadlock(), f.rolledBack && onlyCutShort(f.err):
			j.latest.Veto = "will_not_pass"
		}
	}
	passes := cmp.Or(j.latest.Kind, stock.Kind) >= retry.KindTransient

	// RetryIf gets the error wrapped once anything is added, so add this only where it matters.
	if passes && !stock.NotApplied {
		j.latest.NotApplied = true
	}
	if passes && f.savepoint {
		// A savepoint keeps the snapshot, the locks and the connection that it failed
		// with. The error must reach the outer transaction as it is, to be rerun there.
		call.RetryIf = func(error) bool { return false }
	}
	return call.Done(f.err)
}

var commitInDoubt = retry.Refusal{
	MayBeApplied: true,
	Detail:       "COMMIT may have been applied, and only reading the database can tell",
}

// askUser returns what the policy's own Diagnose says. That may be Recommended's, which
// vetoes a lost connection unless the error shows that nothing was applied.
func (j *judge) askUser(f failure, stock retry.Diagnosis) retry.Diagnosis {
	switch {
	case j.users == nil:
		return retry.Diagnosis{}
	case !f.inDoubt && mayHideACommit(f.err, stock):
		return j.users(sqlerr.NotApplied{Err: f.err})
	}
	return j.users(f.err)
}

// onlyCutShort reports whether all that err says is that some input ended early, as a
// decoder says of truncated JSON.
//
// An error with a Timeout method says more. Those of packages net and url have one, and
// so do the marks of package retry.
func onlyCutShort(err error) bool {
	saysMore := errtree.Any(err, func(err error) bool {
		_, timed := err.(interface{ Timeout() bool })
		return timed || errtree.IsLeaf(err) && err != io.EOF && err != io.ErrUnexpectedEOF
	})
	return !saysMore && err != io.EOF // bare, that is a clean end
}
