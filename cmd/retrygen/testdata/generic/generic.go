// Package generic has generic methods, which need Go 1.27.
package generic

import (
	"context"
	"io"
)

type Client struct{ calls int }

func (c *Client) Get(context.Context) (int, error) { c.calls++; return 0, io.ErrUnexpectedEOF }

func (c *Client) Map[T any](_ context.Context, v T) (T, error) {
	c.calls++
	return v, io.ErrUnexpectedEOF
}

type Table[K comparable] struct{}

func (Table[K]) Get(context.Context, string) (key K, _ error) { return key, nil }

func (Table[K]) Map[V any](_ context.Context, key K, v V) (map[K]V, error) {
	return map[K]V{key: v}, nil
}
