package retry

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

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
// send must return one result for each item, in order; any other number is a
// permanent error. An error from send applies to each item of that round, unless it
// comes with a full set of results that holds a failure.
//
// A round in which any item succeeded restarts the count of attempts, and its retry
// costs no token. The backoff keeps growing and MaxElapsed stands, so that a server
// that is throttling gets its rest.
//
// A call always returns one result for each item given, in order. An item that was given
// up on has an [*Error] around its last failure. The call's error is nil
// only if all succeeded. If only some did, it is [Permanent], so that no policy further
// out sends those again. The caller's slice is never changed, an empty batch sends
// nothing, and readers in the items are treated as by [WrapInput].
//
// WrapBatch panics if send is nil or p is invalid.
func WrapBatch[A, T any](send func(context.Context, []A) ([]Result[T], error), p Policy) func(context.Context, []A) ([]Result[T], error) {
	r, plan := mustBind(send, p), replay.Within(reflect.TypeFor[A]())
	return func(ctx context.Context, items []A) ([]Result[T], error) {
		b := batch[A, T]{retrier: r, send: send, items: items, results: make([]Result[T], len(items))}
		if len(items) == 0 {
			return b.results, nil
		}
		for i, item := range items {
			b.pending = append(b.pending, i)
			if plan != nil {
				b.readers = append(b.readers, plan.Mark(valueOf(item)))
			}
		}
		err := runVoid(ctx, r, func(attempt context.Context) error { return b.round(ctx, attempt) })
		return b.results, b.finish(err)
	}
}

// A batch is one call of a function from WrapBatch.
type batch[A, T any] struct {
	retrier *retrier
	send    func(context.Context, []A) ([]Result[T], error)
	items   []A
	readers []replay.Argument // for each item, if items can hold readers

	results []Result[T]
	pending []int // the items to send in the next round
	sent    bool  // there has been a round
	final   error // the first failure that is not retried
}

// round sends the pending items. It returns the failure that the policy is to judge.
func (b *batch[A, T]) round(caller, ctx context.Context) error {
	items := b.take(ctx)
	if len(items) == 0 {
		return b.final
	}
	results, err := b.send(ctx, items)
	b.sent = true
	if err == nil && len(results) != len(items) {
		err = Permanent(fmt.Errorf("%d results came for %d items, so their outcome is unknown", len(results), len(items)))
	}
	if err != nil && (len(results) != len(items) || !slices.ContainsFunc(results, Result[T].failed)) {
		results = slices.Repeat([]Result[T]{{Err: err}}, len(items))
	}

	var worst error // the failure with the longest hint
	var longest time.Duration
	var again []int
	for n, i := range b.pending {
		b.results[i] = results[n]
		err := results[n].Err
		if err != nil {
			err = nameTimeout(caller, ctx, err)
		}
		if b.readers != nil {
			b.readers[i].CopyBack()
		}
		switch {
		case err == nil:
		case !b.retrier.wouldRetry(err):
			b.noteFinal(caller, err)
		default:
			again = append(again, i)
			if hint := b.retrier.hintOr(err, marksIn(err).hint); worst == nil || hint > longest {
				worst, longest = err, hint
			}
		}
	}
	b.pending = again
	if worst == nil {
		return b.final
	}
	if slices.ContainsFunc(results, Result[T].succeeded) {
		return &progressError{marker{worst}, true}
	}
	return worst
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
		if !b.sent || b.readers == nil {
			items = append(items, b.items[i])
			return false
		}
		item, cause := b.readers[i].Again()
		if cause != nil {
			b.results[i].Err = b.retrier.usedUp(ctx, b.results[i].Err, cause)
			b.final = b.results[i].Err
			return true
		}
		items = append(items, valueIn[A](item))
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
		return Permanent(err)
	}
	return err
}
