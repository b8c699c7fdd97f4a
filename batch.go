package retry

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/robustretry/retry/internal/hook"
	"github.com/robustretry/retry/internal/meaning"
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
//   - Where the results leave it open whether an item was applied, that item gets a
//     [Permanent] error. So return a nil error when the results say it all.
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
//
// Two cases leave it open whether an item was applied: a blank result beside an error that wraps
// other items' failures, and a filled one beside an error that no result accounts for.
func WrapBatch[A, T any](send func(context.Context, []A) ([]Result[T], error), p Policy) func(context.Context, []A) ([]Result[T], error) {
	r := mustBind(send, p)
	return func(ctx context.Context, items []A) ([]Result[T], error) {
		b := batch[A, T]{retrier: r, send: send, items: items, results: make([]Result[T], len(items))}
		if len(items) == 0 {
			return b.results, nil
		}
		if hook.In(ctx) {
			b.send = point(r.Name, send)
		}
		for i := range items {
			b.pending = append(b.pending, i)
		}
		if r.arguments == replay.Marking {
			b.mark()
		}
		return b.results, b.finish(b.run(ctx))
	}
}

// A batch is one call of a function from WrapBatch.
type batch[A, T any] struct {
	retrier *retrier
	send    func(context.Context, []A) ([]Result[T], error)
	items   []A
	marked  *replay.Batch // if the items can hold streams
	call    Call

	results []Result[T]
	pending []int    // the items to send in the next round
	sent    bool     // there has been a round
	final   *failure // the first that is not retried
}

func (b *batch[A, T]) mark() { b.marked = replay.MarkEach(reflect.ValueOf(slices.Clone(b.items))) }

// run sends rounds until the policy says stop.
func (b *batch[A, T]) run(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := &b.call
	b.retrier.begin(ctx, c)
	defer b.release()
	for again := true; again; {
		ctx, err = c.Attempt()
		if err != nil {
			return err
		}
		if f := cmp.Or(b.round(ctx), b.final); f != nil {
			again, err = c.fail(f, nil)
		} else {
			again, err = c.Done(nil)
		}
	}
	return err
}

func (b *batch[A, T]) release() {
	b.call.Release()
	if b.marked != nil && !outlives(b.results) {
		for _, item := range b.marked.Items {
			item.Close()
		}
	}
}

// round sends the pending items. It returns the failure with the longest hint among those
// that are to be sent again, or nil if none is.
func (b *batch[A, T]) round(ctx context.Context) (worst *failure) {
	items := b.take()
	if len(items) == 0 {
		return nil
	}
	results, err := b.send(ctx, items)
	b.sent = true
	if _, inner := err.(*batchError); inner && len(results) == len(items) {
		err = nil // it only sums up the results of another WrapBatch
	}
	results = complete(results, err, len(items))
	if b.marked != nil {
		b.marked.NextRound()
	}

	var whole *failure
	if err != nil {
		whole = b.diagnose(err)
	}
	var longest time.Duration
	var again []int
	progress := false
	for n, i := range b.pending {
		b.results[i] = results[n]
		f := b.failureOf(i, whole)
		progress = progress || f == nil
		if f != nil {
			b.call.tellPacer(f)
		}
		if f == nil || !b.goesAgain(i, f) {
			continue
		}
		again = append(again, i)
		if hint := b.retrier.hint(f); worst == nil || hint > longest {
			worst, longest = f, hint
		}
	}
	b.pending = again
	if worst != nil && progress {
		worst.Facts |= meaning.Progress | meaning.PartialProgress
	}
	return worst
}

func (b *batch[A, T]) diagnose(err error) *failure {
	f := new(failure)
	b.call.diagnose(f, err)
	return f
}

func (r Result[T]) failed() bool    { return r.Err != nil }
func (r Result[T]) succeeded() bool { return r.Err == nil }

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
