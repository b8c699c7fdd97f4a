//go:build !lite

package tagged

import "context"

func (*Conn) Trace(context.Context) error { return nil }

type Either interface{ Get(context.Context) error }
