package retry

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/replay"
	"github.com/robustretry/retry/internal/stream"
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
	if r.fast() {
		return fast0(r, f)
	}
	return func(ctx context.Context) (T, error) { return run(ctx, r, f) }
}

// Wrap1 is [Wrap] for a function of one argument. A retry gets what the first attempt
// got, or there is no retry.
//
// Plain data is passed again as it is, and costs nothing. Wrap1 takes care of the streams
// in the argument, also behind pointers and in slices, maps and exported fields:
//
//   - A reader that has not moved is used again. One that has is replayed if it can seek,
//     and ends where the successful attempt alone would have left it.
//   - A writer, an *os.File, a *bytes.Buffer and a pointer to a slice or a map allow a
//     retry only if they have not moved.
//   - Any other stream allows none: a pipe, a connection, a decoder, a cursor, a channel,
//     an iterator, or a reader that overrides the Read of a file that it embeds.
//   - An interface such as any is judged by its value, after a failure.
//
// A failure that is not retried for one of these reasons comes back [Permanent], and a
// warning says why. To take charge of a stream yourself, let f capture it in a closure.
func Wrap1[A, T any](f func(context.Context, A) (T, error), p Policy) func(context.Context, A) (T, error) {
	r := mustBind(f, p)
	switch {
	case r.arguments != replay.None:
		return func(ctx context.Context, a A) (T, error) { return runWith(ctx, r, f, a) }
	case r.fast():
		return fast1(r, f)
	}
	return func(ctx context.Context, a A) (T, error) {
		return run(ctx, r, func(ctx context.Context) (T, error) { return f(ctx, a) })
	}
}

// WrapInput is the same as [Wrap1].
func WrapInput[A, T any](f func(context.Context, A) (T, error), p Policy) func(context.Context, A) (T, error) {
	return Wrap1(f, p)
}

// Wrap2 is [Wrap1] for a function of two arguments.
func Wrap2[A, B, T any](f func(context.Context, A, B) (T, error), p Policy) func(context.Context, A, B) (T, error) {
	r := mustBind(f, p)
	switch {
	case r.arguments != replay.None:
		packed := func(ctx context.Context, in twoArgs[A, B]) (T, error) { return f(ctx, in.A, in.B) }
		return func(ctx context.Context, a A, b B) (T, error) { return runWith(ctx, r, packed, twoArgs[A, B]{a, b}) }
	case r.fast():
		return fast2(r, f)
	}
	return func(ctx context.Context, a A, b B) (T, error) {
		return run(ctx, r, func(ctx context.Context) (T, error) { return f(ctx, a, b) })
	}
}

// WrapVoid is [Wrap] for a function that returns only an error.
func WrapVoid(f func(context.Context) error, p Policy) func(context.Context) error {
	r := mustBind(f, p)
	return func(ctx context.Context) error { return runVoid(ctx, r, f) }
}

// WrapVoid1 is [Wrap1] for a function that returns only an error.
func WrapVoid1[A any](f func(context.Context, A) error, p Policy) func(context.Context, A) error {
	r := mustBind(f, p)
	if r.arguments != replay.None {
		valued := func(ctx context.Context, a A) (struct{}, error) { return struct{}{}, f(ctx, a) }
		return func(ctx context.Context, a A) error { return errOf(runWith(ctx, r, valued, a)) }
	}
	return func(ctx context.Context, a A) error {
		return runVoid(ctx, r, func(ctx context.Context) error { return f(ctx, a) })
	}
}

// WrapVoid2 is [Wrap2] for a function that returns only an error.
func WrapVoid2[A, B any](f func(context.Context, A, B) error, p Policy) func(context.Context, A, B) error {
	r := mustBind(f, p)
	if r.arguments != replay.None {
		packed := func(ctx context.Context, in twoArgs[A, B]) (struct{}, error) { return struct{}{}, f(ctx, in.A, in.B) }
		return func(ctx context.Context, a A, b B) error { return errOf(runWith(ctx, r, packed, twoArgs[A, B]{a, b})) }
	}
	return func(ctx context.Context, a A, b B) error {
		return runVoid(ctx, r, func(ctx context.Context) error { return f(ctx, a, b) })
	}
}

func errOf(_ struct{}, err error) error { return err }

// Do calls f with retries under p, as Wrap(f, p)(ctx) would (see [Wrap]). But if f
// is nil or p is invalid, it returns that error instead of panicking.
func Do[T any](ctx context.Context, p Policy, f func(context.Context) (T, error)) (v T, err error) {
	r := retrier{Policy: p, entry: funcname.Entry(f)}
	if err := r.check(); err != nil {
		return v, err
	}
	if r.AttemptTimeout > 0 {
		r.result = stream.LifetimeOf(reflect.TypeFor[T]())
	}
	return run(ctx, &r, f)
}

// DoVoid is [Do] for a function that returns only an error.
func DoVoid(ctx context.Context, p Policy, f func(context.Context) error) error {
	r := retrier{Policy: p, entry: funcname.Entry(f)}
	if err := r.check(); err != nil {
		return err
	}
	return runVoid(ctx, &r, f)
}

// A retrier is a policy bound to one function.
type retrier struct {
	Policy
	entry uintptr // of the function's code; zero if it is nil

	arguments replay.Need     // what the types of the function's arguments need
	result    stream.Lifetime // of the types of its results
}

// mustBind binds p to f, and panics if either is invalid. Nothing changes the
// result afterwards, so calls may share it.
func mustBind[F any](f F, p Policy) *retrier {
	r := &retrier{Policy: p, entry: funcname.Entry(f)}
	mustPass(r.check())
	r.Name = r.name()
	t := reflect.TypeOf(f)
	r.arguments = replay.NeedOf(slices.Collect(t.Ins())[1:]...)
	r.result = stream.LifetimeOf(slices.Collect(t.Outs())...)
	return r
}

var errNilFunc = errors.New("retry: the function is nil")

func (r *retrier) check() error {
	if r.entry == 0 {
		return errNilFunc
	}
	return r.validate()
}

// name looks up the function's name only when it is asked for, because most calls
// of Do never need it.
func (r *retrier) name() string {
	if r.Name != "" {
		return r.Name
	}
	return funcname.Of(r.entry)
}

// Func is the type of function that [Wrap] and [Hedge] take and return.
type Func[T any] = func(context.Context) (T, error)

// Chain joins layers into one. The first is the outermost: Chain(a, b)(f) is
// a(b(f)). It adds nothing to the cost of a call. It panics if a layer is nil.
func Chain[F any](layers ...func(F) F) func(F) F {
	for i, layer := range layers {
		if layer == nil {
			panic(fmt.Errorf("retry: Chain: layer %d is nil", i+1))
		}
	}
	layers = slices.Clone(layers)
	return func(f F) F {
		for _, layer := range slices.Backward(layers) {
			f = layer(f)
		}
		return f
	}
}

// Middleware returns [Wrap] as a layer for functions of type F, as in
// Middleware[Handler](p). Set p.Name, because inside a chain a function's own
// name is some closure's. It panics if p is invalid.
func Middleware[F ~func(context.Context) (T, error), T any](p Policy) func(F) F {
	mustPass(p.Validate())
	return func(f F) F { return Wrap(f, p) }
}

// Middleware1 is [Middleware] for [Wrap1], as in Middleware1[endpoint.Endpoint](p).
func Middleware1[F ~func(context.Context, A) (T, error), A, T any](p Policy) func(F) F {
	mustPass(p.Validate())
	return func(f F) F { return Wrap1(f, p) }
}
