//go:build lite

package tagged

import "context"

type Either interface{ Get(context.Context) error }
