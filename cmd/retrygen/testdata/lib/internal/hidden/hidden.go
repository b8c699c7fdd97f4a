package hidden

import "context"

type (
	Token  struct{}
	Secret struct{}
	Base   struct{}
)

func (*Base) Renew(context.Context, Token) (Token, error) { return Token{}, nil }
func (*Base) Reveal(context.Context) (Secret, error)      { return Secret{}, nil }
