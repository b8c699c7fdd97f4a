// Package lib is someone else's client.
package lib

import (
	"context"

	"example.com/user/lib/internal/hidden"
)

type (
	Token = hidden.Token
	id    = int
)

type Client struct{ hidden.Base }

func (c *Client) Client() *Client                      { return c }
func (*Client) Get(context.Context, id) (Token, error) { return Token{}, nil }
func (*Client) sealed()                                {}
func (*Client) private()                               {}

type Sealed interface {
	Get(context.Context, int) (Token, error)
	Reveal(context.Context) (hidden.Secret, error)
	Client() *Client
	sealed()
}

type Number interface{ ~int | ~float64 }
