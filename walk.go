package retry

import (
	"context"
	"slices"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/meaning"
)

// A walk is the one pass over a failure's tree.
type walk struct {
	errtree.Limit
	failure *failure
}

// read follows err down to a leaf or a join, and ends the chain.
func (w *walk) read(err error, path errtree.Path, chain *meaning.Chain) {
	for err != nil {
		if !w.Allows(err, &path) {
			chain.Facts |= meaning.TooLarge
			break
		}
		inner, taken := chain.AddStandard(err, 1)
		if taken == 0 {
			inner = w.readOther(err, path, chain)
		}
		err = inner
	}
	chain.End()
}

// readOther adds one of our own errors, or a foreign one, to the chain. It returns the
// next error down, if there is one.
func (w *walk) readOther(err error, path errtree.Path, chain *meaning.Chain) (inner error) {
	if errtree.IsNil(err) {
		chain.AddNil(err)
		return nil
	}
	switch e := err.(type) {
	case *permanentError:
		chain.Facts |= meaning.Permanent | e.veto
		return e.err
	case *retryableError:
		chain.AddRetryable()
		return e.err
	case *afterError:
		chain.AtLeast(e.hint)
		return e.err
	case *attemptTimeout:
		chain.AddTimeout()
		return e.err
	case *progressError:
		chain.Facts |= meaning.Progress
		return e.err
	case *seenProgress:
		chain.HideProgress()
		return e.err
	case *batchError:
		return e.err
	case *diagnosed:
		chain.AddBelow(&e.failure.Meaning)
		w.failure.usersVeto = e.failure.usersVeto
		return nil
	case *Error:
		readGiveUp(e, chain)
		return e.Err
	}

	branches, inner := errtree.Unwrap(err)
	leaf := inner == nil && len(branches) == 0
	chain.AddForeign(err, leaf, path.Shallow())
	if mark, ok := inner.(*permanentError); ok && chain.Has(meaning.MatchesStop) && carriesStop(err, mark) {
		chain.Facts |= meaning.StopMark
		return mark.err
	}
	if leaf {
		branches = meaning.ListIn(err)
	}
	if len(branches) > 0 {
		w.readJoin(branches, leaf, path, chain)
	}
	return inner
}

// readJoin reads the branches of a join, or the items of a list. A list has one place for each
// item of a batch, so it may pass only if every failure may. A nil is an item that was applied,
// which a retry of the whole batch would apply again.
func (w *walk) readJoin(branches []error, list bool, path errtree.Path, chain *meaning.Chain) {
	unknown, failed := false, false
	joined := meaning.Meaning{Facts: meaning.NotApplied}
	var branch meaning.Chain // inside the loop it would be moved to the heap
	for _, err := range branches {
		if err != nil {
			branch = meaning.Chain{}
			w.read(err, path, &branch)
			joined.Join(&branch.Meaning)
			unknown, failed = unknown || branch.Kind == meaning.Unknown, true
			if w.Spent(path) {
				joined.Facts |= meaning.TooLarge
				break
			}
		}
	}
	if list && slices.Contains(branches, nil) {
		joined.Facts &^= meaning.NotApplied
		if failed {
			joined.Facts |= meaning.MayBeApplied | meaning.Unreported
		}
	}
	if list && unknown && joined.Kind.Retried() {
		joined.Kind, joined.Facts = meaning.Unknown, joined.Facts&^(meaning.Connection|meaning.Conflict)
	}
	chain.AddBelow(&joined)
}

// readGiveUp adds the reason why an inner policy gave up.
func readGiveUp(e *Error, chain *meaning.Chain) {
	canceled := errtree.Is(e.Reason, context.Canceled)
	if canceled {
		chain.Facts |= meaning.Canceled
	}
	if e.Reason == ErrServerStop {
		chain.Facts |= meaning.MatchesStop
	}
	if outOfTime(e) {
		chain.AddTimeout()
	}
	if e.Attempts > 1 {
		chain.DenyNotApplied() // only the last failure is known
	}
	// A call that its context stopped before any retry has added no load.
	if e.Attempts > 1 || !canceled && !errtree.Is(e.Reason, context.DeadlineExceeded) {
		chain.Facts |= meaning.Exhausted
	}
}

// carriesStop reports whether err is a server's stop that wraps mark so that every policy obeys
// it. A mark that someone has put around a stop is not that.
func carriesStop(err error, mark *permanentError) bool {
	return mark.veto == 0 && errtree.Is(err, ErrServerStop) && !errtree.Is(mark, ErrServerStop)
}
