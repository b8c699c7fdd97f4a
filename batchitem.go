package retry

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/meaning"
	"github.com/robustretry/retry/internal/replay"
	"github.com/robustretry/retry/internal/signals"
)

// This file is what becomes of each item of a batch.

// complete returns a result for each of n items, from what send returned.
func complete[T any](results []Result[T], err error, n int) []Result[T] {
	switch {
	case len(results) > n || len(results) < n && err == nil:
		unknown := fmt.Errorf("%d results came for %d items, so their outcome is unknown", len(results), n)
		return slices.Repeat([]Result[T]{{Err: Permanent(errors.Join(unknown, err))}}, n)
	case len(results) < n:
		return slices.Concat(results, slices.Repeat([]Result[T]{{Err: err}}, n-len(results)))
	case err == nil:
		return results
	}
	if !slices.ContainsFunc(results, Result[T].failed) && !slices.ContainsFunc(results, Result[T].blank) {
		return slices.Repeat([]Result[T]{{Err: err}}, n)
	}
	return blame(slices.Clone(results), err)
}

// blame gives send's error to those of a full set of results that it may be about. Where
// it is not certain whether an item was applied, the item is neither a success nor sent again.
func blame[T any](results []Result[T], err error) []Result[T] {
	repeats, sumsUp := false, false // the failure of some item
	for _, result := range results {
		if result.failed() {
			same := errtree.Identical(err, result.Err)
			repeats, sumsUp = repeats || same, sumsUp || !same && errtree.Is(err, result.Err)
		}
	}
	explained := repeats || sumsUp || slices.ContainsFunc(results, Result[T].blank)
	unknown := &permanentError{marker{fmt.Errorf("its result shows no failure, but send returned an error: %w", err)}, meaning.MayBeApplied}
	for i, result := range results {
		switch {
		case result.blank() && !sumsUp:
			results[i].Err = err
		case result.blank(), result.succeeded() && !explained:
			results[i].Err = unknown
		}
	}
	return results
}

// blank reports whether r is as make would have left it.
func (r Result[T]) blank() bool { return r.succeeded() && valueOf(r.Value).IsZero() }

// failureOf takes in the latest result of item i, and returns its failure or nil. whole
// is send's own error, or nil.
func (b *batch[A, T]) failureOf(i int, whole *failure) *failure {
	result := &b.results[i]
	if result.succeeded() {
		result.Err = b.accept(i)
	}
	switch {
	case result.succeeded():
		return nil
	case whole == nil || IsPermanent(result.Err) && errtree.Is(result.Err, whole.err):
		return b.diagnose(result.Err)
	case errtree.Identical(whole.err, result.Err):
		return whole
	}
	own := b.diagnose(result.Err)
	if errtree.Is(whole.err, result.Err) && !whole.Has(permanent) {
		// An error that holds the item's own, as a join of all the failures does, says
		// nothing more about the item, apart from its hint.
		own.AtLeast(b.retrier.hint(whole))
		return own
	}
	result.Err = fmt.Errorf("%w; and for the whole batch: %w", result.Err, whole.err)
	if !b.wanted(own) || !b.wanted(whole) {
		result.Err = Permanent(result.Err) // or one half might pass for retryable
	}
	return b.diagnose(result.Err)
}

// accept takes in the success of item i. It fails if the caller cannot have its effects.
func (b *batch[A, T]) accept(i int) error {
	if b.marked != nil {
		if cause := b.marked.Items[i].Settle(); cause != nil {
			return unsettled(cause)
		}
	}
	if b.call.keepable() == nil || !outlives(b.results[i].Value) {
		return nil
	}
	b.call.keep()
	return b.call.deadOnArrival()
}

// wanted reports whether f is a failure to retry.
func (b *batch[A, T]) wanted(f *failure) bool {
	return b.retrier.rejects(f, &situation{retryIf: b.retrier.RetryIf}) == nil
}

// goesAgain reports whether to send item i again, after its failure f.
func (b *batch[A, T]) goesAgain(i int, f *failure) bool {
	if !b.wanted(f) {
		b.noteFinal(f)
		return false
	}
	if b.retrier.arguments == replay.None {
		return true
	}
	if b.marked == nil {
		b.mark()
	}
	cause := b.marked.Items[i].Check()
	if cause != nil {
		b.refuse(i, cause)
	}
	return cause == nil
}

// refuse makes the failure of item i permanent, because the item cannot be had again.
func (b *batch[A, T]) refuse(i int, cause error) {
	b.results[i].Err = &permanentError{marker{b.results[i].Err}, meaning.UsedUp}
	f := b.diagnose(b.results[i].Err)
	b.call.logRefusal(f, f.veto(), slog.LevelWarn, cause.Error())
	b.noteFinal(f)
}

// noteFinal records the failure of an item that is not sent again.
func (b *batch[A, T]) noteFinal(f *failure) {
	b.final = cmp.Or(b.final, f)
	tellCaller(b.call.ctx, signals.Facts{ServerStop: f.Has(meaning.ServerStop)})
}

// take returns the pending items in a slice of their own, which send may change. It
// leaves out an item whose reader is used up.
func (b *batch[A, T]) take() []A {
	items := make([]A, 0, len(b.pending))
	b.pending = slices.DeleteFunc(b.pending, func(i int) bool {
		if !b.sent || b.marked == nil {
			items = append(items, b.items[i])
			return false
		}
		item, cause := b.marked.Items[i].Again()
		if cause != nil {
			b.refuse(i, cause)
			return true
		}
		items = append(items, valueIn[A](item[0]))
		return false
	})
	return items
}
