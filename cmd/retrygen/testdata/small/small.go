// Package small loads quickly.
package small

import "context"

type Store interface {
	Get(context.Context, int) (int, error)
	Put(context.Context, int) error
	PutAll(context.Context, ...int) error
	Count(context.Context) int
}

type Number interface{ ~int }
