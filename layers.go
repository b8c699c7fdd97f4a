package retry

import (
	"context"
	"fmt"
	"slices"
)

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

// MiddlewareVoid is [Middleware] for [WrapVoid], the shape of a job.
func MiddlewareVoid[F ~func(context.Context) error](p Policy) func(F) F {
	mustPass(p.Validate())
	return func(f F) F { return WrapVoid(f, p) }
}

// MiddlewareVoid1 is [Middleware] for [WrapVoid1], the shape of a queue's handler.
func MiddlewareVoid1[F ~func(context.Context, A) error, A any](p Policy) func(F) F {
	mustPass(p.Validate())
	return func(f F) F { return WrapVoid1(f, p) }
}
