package retry

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/replay"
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

// Wrap1 is [Wrap] for a function of one argument. Every attempt gets the same
// argument, except that a retry never gets what is left of a reader.
//
// A reader is an argument declared as an interface that includes [io.Reader] and
// not [io.Writer]. If its value has ReadAt and Seek, each retry gets a reader of its
// own from where the first attempt began. If it has only Seek, or the declared type
// needs more than a section has, it is put back by seeking. If it cannot seek or has
// been closed, there is no retry: the error is [Permanent], and a warning says why.
//
// An argument declared as *os.File, *bytes.Buffer or a writer may be an output, so
// it is left to f. So are the fields of a struct; [WrapInput] looks into those.
func Wrap1[A, T any](f func(context.Context, A) (T, error), p Policy) func(context.Context, A) (T, error) {
	r := mustBind(f, p)
	if plans := readerPlans(replay.For, reflect.TypeFor[A]()); plans != nil {
		return withReaders1(r, plans, f)
	}
	if r.fast() {
		return fast1(r, f)
	}
	return func(ctx context.Context, a A) (T, error) {
		return run(ctx, r, func(ctx context.Context) (T, error) { return f(ctx, a) })
	}
}

// WrapInput is [Wrap1] for an argument that may hold readers, as an SDK's input
// holds a Body. It finds them as [WrapFunc] does, in slices and exported fields, and
// a retry then gets a copy of the argument. If the type can hold none, a call costs
// what it does through Wrap1. The code that retrygen writes uses it.
func WrapInput[A, T any](f func(context.Context, A) (T, error), p Policy) func(context.Context, A) (T, error) {
	if plans := readerPlans(replay.Within, reflect.TypeFor[A]()); plans != nil {
		return withReaders1(mustBind(f, p), plans, f)
	}
	return Wrap1(f, p)
}

// Wrap2 is [Wrap1] for a function of two arguments.
func Wrap2[A, B, T any](f func(context.Context, A, B) (T, error), p Policy) func(context.Context, A, B) (T, error) {
	r := mustBind(f, p)
	if plans := readerPlans(replay.For, reflect.TypeFor[A](), reflect.TypeFor[B]()); plans != nil {
		return withReaders2(r, plans, f)
	}
	if r.fast() {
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
	if plans := readerPlans(replay.For, reflect.TypeFor[A]()); plans != nil {
		call := withReaders1(r, plans, func(ctx context.Context, a A) (struct{}, error) { return struct{}{}, f(ctx, a) })
		return func(ctx context.Context, a A) error { return errOf(call(ctx, a)) }
	}
	return func(ctx context.Context, a A) error {
		return runVoid(ctx, r, func(ctx context.Context) error { return f(ctx, a) })
	}
}

// WrapVoid2 is [Wrap2] for a function that returns only an error.
func WrapVoid2[A, B any](f func(context.Context, A, B) error, p Policy) func(context.Context, A, B) error {
	r := mustBind(f, p)
	if plans := readerPlans(replay.For, reflect.TypeFor[A](), reflect.TypeFor[B]()); plans != nil {
		call := withReaders2(r, plans, func(ctx context.Context, a A, b B) (struct{}, error) { return struct{}{}, f(ctx, a, b) })
		return func(ctx context.Context, a A, b B) error { return errOf(call(ctx, a, b)) }
	}
	return func(ctx context.Context, a A, b B) error {
		return runVoid(ctx, r, func(ctx context.Context) error { return f(ctx, a, b) })
	}
}

func errOf(_ struct{}, err error) error { return err }

// Do calls f with retries under p, as Wrap(f, p)(ctx) would (see [Wrap]). But if f
// is nil or p is invalid, it returns that error instead of panicking.
func Do[T any](ctx context.Context, p Policy, f func(context.Context) (T, error)) (v T, err error) {
	r := retrier{p, funcname.Entry(f)}
	if err := r.check(); err != nil {
		return v, err
	}
	return run(ctx, &r, f)
}

// DoVoid is [Do] for a function that returns only an error.
func DoVoid(ctx context.Context, p Policy, f func(context.Context) error) error {
	r := retrier{p, funcname.Entry(f)}
	if err := r.check(); err != nil {
		return err
	}
	return runVoid(ctx, &r, f)
}

// A retrier is a policy bound to one function.
type retrier struct {
	Policy
	entry uintptr // of the function's code; zero if it is nil
}

// mustBind binds p to f, and panics if either is invalid. Nothing changes the
// result afterwards, so calls may share it.
func mustBind[F any](f F, p Policy) *retrier {
	r := &retrier{p, funcname.Entry(f)}
	mustPass(r.check())
	r.Name = r.name()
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

// WrapFunc is [Wrap] for any function whose first parameter is a
// [context.Context] and whose last result is an error, variadic ones included.
// It works by reflection, which allocates on each call; prefer a typed decorator
// where one fits. It also panics if f is not such a function.
//
// It treats readers as [Wrap1] does, and also finds them in slices and in the
// exported fields of a struct, such as an input's Body. A retry then gets a copy of
// that struct. It does not look into an *http.Request.
func WrapFunc[F any](f F, p Policy) F {
	fn := reflect.ValueOf(f)
	if fault := unwrappable(fn); fault != "" {
		panic(fmt.Errorf("retry: WrapFunc cannot wrap %T: %s", f, fault))
	}
	r, t := mustBind(f, p), fn.Type()
	invoke := fn.Call
	if t.IsVariadic() {
		invoke = fn.CallSlice
	}
	last := t.NumOut() - 1
	call := func(ctx context.Context, args []reflect.Value) ([]reflect.Value, error) {
		args[0] = reflect.ValueOf(ctx)
		results := invoke(args)
		return results, valueIn[error](results[last])
	}
	plans := readerPlans(replay.Within, slices.Collect(t.Ins())...)

	return reflect.MakeFunc(t, func(args []reflect.Value) (results []reflect.Value) {
		var err error
		if ctx := valueIn[context.Context](args[0]); plans != nil {
			results, err = runWithReaders(ctx, r, plans, args, call)
		} else {
			results, err = run(ctx, r, func(ctx context.Context) ([]reflect.Value, error) { return call(ctx, args) })
		}
		if results == nil { // f was never called
			for out := range t.Outs() {
				results = append(results, reflect.Zero(out))
			}
		}
		if err != nil {
			results[last] = reflect.ValueOf(err)
		}
		return results
	}).Interface().(F)
}

// unwrappable says why fn cannot be wrapped, or returns "".
func unwrappable(fn reflect.Value) string {
	if fn.Kind() != reflect.Func {
		return "it is not a function"
	}
	switch t := fn.Type(); {
	case t.NumIn() == 0 || t.In(0) != reflect.TypeFor[context.Context]():
		return "its first parameter must be a context.Context"
	case t.NumOut() == 0 || t.Out(t.NumOut()-1) != reflect.TypeFor[error]():
		return "its last result must be of type error"
	}
	return ""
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
