// Package tagged has types that only some builds have.
package tagged

import "context"

type Conn struct{}

func (*Conn) Get(context.Context) error { return nil }
