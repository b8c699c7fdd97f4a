package retry

import (
	"context"

	"github.com/robustretry/retry/internal/hook"
)

// Wrap returns f with retries under p. The result is safe for concurrent use,
// provided that f and the functions in p are.
//
// A call returns f's last value, and:
//   - nil, if an attempt succeeded, even as the context ended;
//   - ctx.Err(), without calling f, if the context was already done;
//   - f's very own error, if p does not retry it, or if the first attempt
//     returned nothing but the error or the cause of the caller's context;
//   - otherwise an [*Error], which holds the last failure and the reason.
//
// A panic in f passes through and is not retried. Wrap itself panics if f is nil
// or p is invalid.
func Wrap[T any](f func(context.Context) (T, error), p Policy) func(context.Context) (T, error) {
	r := mustBind(f, p)
	if r.takesShortcut() {
		return shortcut0(r, f)
	}
	return func(ctx context.Context) (T, error) {
		if hook.In(ctx) {
			return runTested(ctx, r, f)
		}
		return run(ctx, r, f)
	}
}

// Wrap1 is [Wrap] for a function of one argument. A retry gets what the first attempt
// got, or there is no retry.
//
// Plain data is passed again as it is, and costs nothing. Wrap1 takes care of the streams
// in the argument, also behind pointers and in slices, maps and exported fields:
//
//   - A reader that has not moved by the end of the wait is used again, so a failed attempt
//     must not begin to read it later still. One that has moved is replayed if it can seek,
//     and ends where the successful attempt alone would have left it.
//   - A writer, an *os.File, a *bytes.Buffer and a pointer to a slice or a map allow a
//     retry only if they have not moved.
//   - Any other stream allows none: a pipe, a connection, a decoder, a cursor, a channel,
//     an iterator, or a reader that overrides the Read of a file that it embeds.
//   - An interface such as any is judged by its value, after a failure.
//
// A failure that is not retried for one of these reasons comes back [Permanent], and a
// warning says why. To take charge of a stream yourself, let f capture it in a closure.
//
// A failed attempt may go on reading, as net/http does. So a retry gets a second reader of the same
// bytes, in a shallow copy of any struct around it:
//
//   - A file, a *bytes.Reader, a *strings.Reader and an *io.SectionReader keep their type. A
//     deleted file, or another type with ReadAt, comes as a section of itself.
//   - A reader with only Seek, or the only reader in a struct that has a lock or a cycle, is sought
//     back instead. That is refused if it moved during the wait, but it is up to your function to
//     stop reading it before the retry begins.
//   - What a successful retry writes to the copy reaches your struct. If you changed that struct
//     meanwhile, or the retry reordered the readers, the call returns its value with a permanent
//     error that says so.
func Wrap1[A, T any](f func(context.Context, A) (T, error), p Policy) func(context.Context, A) (T, error) {
	r := mustBind(f, p)
	if r.takesShortcut() {
		return shortcut1(r, f)
	}
	return func(ctx context.Context, a A) (T, error) { return runWith(ctx, r, f, a) }
}

// WrapInput is the same as [Wrap1].
func WrapInput[A, T any](f func(context.Context, A) (T, error), p Policy) func(context.Context, A) (T, error) {
	return Wrap1(f, p)
}

// Wrap2 is [Wrap1] for a function of two arguments.
func Wrap2[A, B, T any](f func(context.Context, A, B) (T, error), p Policy) func(context.Context, A, B) (T, error) {
	r := mustBind(f, p)
	if r.takesShortcut() {
		return shortcut2(r, f)
	}
	packed := packing(f)
	return func(ctx context.Context, a A, b B) (T, error) { return runWith(ctx, r, packed, twoArgs[A, B]{a, b}) }
}

// WrapVoid is [Wrap] for a function that returns only an error.
func WrapVoid(f func(context.Context) error, p Policy) func(context.Context) error {
	r := mustBind(f, p)
	return func(ctx context.Context) error { return runVoid(ctx, r, f) }
}

// WrapVoid1 is [Wrap1] for a function that returns only an error.
func WrapVoid1[A any](f func(context.Context, A) error, p Policy) func(context.Context, A) error {
	r := mustBind(f, p)
	valued := func(ctx context.Context, a A) (struct{}, error) { return struct{}{}, f(ctx, a) }
	if r.takesShortcut() {
		call := shortcut1(r, valued)
		return func(ctx context.Context, a A) error { return errOf(call(ctx, a)) }
	}
	return func(ctx context.Context, a A) error { return errOf(runWith(ctx, r, valued, a)) }
}

// WrapVoid2 is [Wrap2] for a function that returns only an error.
func WrapVoid2[A, B any](f func(context.Context, A, B) error, p Policy) func(context.Context, A, B) error {
	r := mustBind(f, p)
	valued := func(ctx context.Context, a A, b B) (struct{}, error) { return struct{}{}, f(ctx, a, b) }
	if r.takesShortcut() {
		call := shortcut2(r, valued)
		return func(ctx context.Context, a A, b B) error { return errOf(call(ctx, a, b)) }
	}
	packed := packing(valued)
	return func(ctx context.Context, a A, b B) error { return errOf(runWith(ctx, r, packed, twoArgs[A, B]{a, b})) }
}

func errOf(_ struct{}, err error) error { return err }

// Do calls f with retries under p, as Wrap(f, p)(ctx) would (see [Wrap]). But if f
// is nil or p is invalid, it returns that error instead of panicking.
func Do[T any](ctx context.Context, p Policy, f func(context.Context) (T, error)) (v T, _ error) {
	if f == nil {
		return v, errNilFunc
	}
	return do(ctx, &p, f, f)
}

// DoVoid is [Do] for a function that returns only an error.
func DoVoid(ctx context.Context, p Policy, f func(context.Context) error) error {
	if f == nil {
		return errNilFunc
	}
	return errOf(do(ctx, &p, f, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) }))
}

// Func is the type of function that [Wrap] and [Hedge] take and return.
type Func[T any] = func(context.Context) (T, error)
