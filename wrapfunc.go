package retry

import (
	"context"
	"fmt"
	"reflect"
)

// WrapFunc is [Wrap1] for any function whose first parameter is a
// [context.Context] and whose last result is an error, variadic ones included.
// It works by reflection, which allocates on each call; prefer a typed decorator
// where one fits. It also panics if f is not such a function.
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
	call := func(ctx context.Context, args reflected) (reflected, error) {
		args[0] = reflect.ValueOf(ctx)
		results := invoke(args)
		args[0] = noContext
		return results, valueIn[error](results[last])
	}

	return reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value {
		ctx := valueIn[context.Context](args[0])
		args[0] = noContext
		results, err := runWith(ctx, r, call, args)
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

// noContext stands first among the arguments between attempts, since the context is not one to look after.
var noContext = reflect.Zero(reflect.TypeFor[context.Context]())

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

// reflected is the arguments or the results of one call through WrapFunc.
type reflected []reflect.Value
