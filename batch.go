package retry

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/replay"
)

// A Result is the outcome of one item of a batch.
type Result[T any] struct {
	Value T
	Err   error
}

// WrapBatch returns send with retries under p, for a batch whose items succeed and
// fail one by one. Each retry sends only the items whose error RetryIf accepts,
// after the longest of their hints.
//
// With a nil error, send must return one result for each item, in order; any other
// number is a permanent error. An error from send is never dropped:
//
//   - Results for only the first items stand, and the error applies to the rest.
//   - In a full set of results, the error applies to each blank one, which has no Err and
//     a zero Value. If none is blank and none has failed, it applies to all.
//   - An item with a failure of its own is sent again only if that error allows it too.
//
// A round in which any item succeeded restarts the count of attempts, and its retry
// costs no token. The backoff keeps growing and MaxElapsed stands, so that a server
// that is throttling gets its rest.
//
// A call always returns one result for each item given, in order. An item that was given
// up on has an [*Error] around its last failure. The call's error is nil
// only if all succeeded. If only some did, it is [Permanent], so that no policy further
// out sends those again. The caller's slice is never changed, an empty batch sends
// nothing, and readers in the items are treated as by [Wrap1].
//
// WrapBatch panics if send is nil or p is invalid.
func WrapBatch[A, T any](send func(context.Context, []A) ([]Result[T], error), p Policy) func(context.Context, []A) ([]Result[T], error) {
	r := mustBind(send, p)
	return func(ctx context.Context, items []A) ([]Result[T], error) {
		b := batch[A, T]{retrier: r, send: send, items: items, results: make([]Result[T], len(items))}
		if len(items) == 0 {
			return b.results, nil
		}
		for i := range items {
			b.pending = append(b.pending, i)
		}
		if r.arguments == replay.Marking {
			b.mark()
		}
		_, err := run(ctx, r, func(attempt context.Context) ([]Result[T], error) { return b.round(ctx, attempt) })
		if b.marked != nil && !outlives(r, b.results) {
			for _, item := range b.marked.Items {
				item.Close()
			}
		}
		return b.results, b.finish(err)
	}
}

// A batch is one call of a function from WrapBatch.
type batch[A, T any] struct {
	retrier *retrier
	send    func(context.Context, []A) ([]Result[T], error)
	items   []A
	marked  *replay.Batch // if the items can hold streams

	results []Result[T]
	pending []int // the items to send in the next round
	sent    bool  // there has been a round
	final   error // the first failure that is not retried
}

func (b *batch[A, T]) mark() { b.marked = replay.MarkEach(reflect.ValueOf(slices.Clone(b.items))) }

// round sends the pending items. It returns their results, and the failure that the
// policy is to judge.
func (b *batch[A, T]) round(caller, ctx context.Context) ([]Result[T], error) {
	items := b.take(ctx)
	if len(items) == 0 {
		return nil, b.final
	}
	results, sendErr := b.send(ctx, items)
	b.sent = true
	if _, inner := sendErr.(*batchError); inner && len(results) == len(items) {
		sendErr = nil // it only sums up the results of another WrapBatch
	}
	results = complete(results, sendErr, len(items))
	if b.marked != nil {
		b.marked.NextRound()
	}

	var worst error // the failure with the longest hint
	var longest time.Duration
	var again []int
	for n, i := range b.pending {
		b.results[i] = results[n]
		if !b.goesAgain(caller, ctx, i, sendErr) {
			continue
		}
		again = append(again, i)
		err := nameTimeout(caller, ctx, b.results[i].Err)
		if hint := b.retrier.hintOr(err, marksIn(err).hint); worst == nil || hint > longest {
			worst, longest = err, hint
		}
	}
	b.pending = again
	switch {
	case worst == nil:
		return results, b.final
	case slices.ContainsFunc(results, Result[T].succeeded):
		return results, &progressError{marker{worst}, true}
	}
	return results, worst
}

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
	results = slices.Clone(results)
	for i, result := range results {
		if result.succeeded() && valueOf(result.Value).IsZero() {
			results[i].Err = err
		}
	}
	if !slices.ContainsFunc(results, Result[T].failed) {
		return slices.Repeat([]Result[T]{{Err: err}}, n)
	}
	return results
}

// goesAgain takes in the latest result of item i, and reports whether to send it again.
func (b *batch[A, T]) goesAgain(caller, ctx context.Context, i int, sendErr error) bool {
	result := &b.results[i]
	if result.succeeded() && b.marked != nil {
		result.Err = unsettled(b.marked.Items[i].Settle())
	}
	if result.succeeded() {
		return false
	}
	retried := func(err error) bool { return b.retrier.wouldRetry(nameTimeout(caller, ctx, err)) }
	again := retried(result.Err)
	if sendErr != nil && !errtree.Identical(sendErr, result.Err) {
		// An error that holds the item's own, as a join of all the failures does, says
		// nothing more about the item, apart from its marks.
		if errtree.Is(sendErr, result.Err) && !IsPermanent(sendErr) {
			result.Err = withHint(result.Err, b.retrier.hintOr(sendErr, marksIn(sendErr).hint))
		} else {
			result.Err = fmt.Errorf("%w; and for the whole batch: %w", result.Err, sendErr)
			again = again && retried(sendErr)
			if !again {
				result.Err = Permanent(result.Err) // or one half might pass for retryable
			}
		}
	}
	if again && b.retrier.arguments != replay.None {
		if b.marked == nil {
			b.mark()
		}
		if cause := b.marked.Items[i].Check(); cause != nil {
			result.Err, again = b.retrier.usedUp(ctx, result.Err, cause), false
		}
	}
	if !again {
		b.noteFinal(caller, result.Err)
	}
	return again
}

func withHint(err error, hint time.Duration) error {
	if hint <= 0 {
		return err
	}
	return After(err, hint)
}

// noteFinal records the failure of an item that is not sent again.
func (b *batch[A, T]) noteFinal(ctx context.Context, err error) {
	if b.final == nil {
		b.final = err
	}
	passOnStop(ctx, err)
}

func (r Result[T]) failed() bool    { return r.Err != nil }
func (r Result[T]) succeeded() bool { return r.Err == nil }

// take returns the pending items in a slice of their own, which send may change. It
// leaves out an item whose reader is used up.
func (b *batch[A, T]) take(ctx context.Context) []A {
	items := make([]A, 0, len(b.pending))
	b.pending = slices.DeleteFunc(b.pending, func(i int) bool {
		if !b.sent || b.marked == nil {
			items = append(items, b.items[i])
			return false
		}
		item, cause := b.marked.Items[i].Again()
		if cause != nil {
			b.results[i].Err = b.retrier.usedUp(ctx, b.results[i].Err, cause)
			b.final = b.results[i].Err
			return true
		}
		items = append(items, valueIn[A](item[0]))
		return false
	})
	return items
}

// finish returns the caller's error, given the policy's.
func (b *batch[A, T]) finish(err error) error {
	if err == nil {
		return nil
	}
	if gaveUp, ok := err.(*Error); ok && b.sent {
		for _, i := range b.pending { // or a batch further out would start on them again
			own := *gaveUp
			own.Err = b.results[i].Err
			b.results[i].Err = &own
		}
	}
	failed, permanent := 0, false
	for i := range b.results {
		result := &b.results[i]
		if !b.sent {
			result.Err = err
		}
		if result.failed() {
			failed++
		}
		permanent = permanent || result.succeeded() || IsPermanent(result.Err)
	}
	err = fmt.Errorf("%d of %d items failed: %w", failed, len(b.items), err)
	if permanent {
		err = Permanent(err)
	}
	return &batchError{marker{err}}
}

// A batchError is the error of a call whose results say what became of each item.
type batchError struct{ marker }
