//go:build integration && !short

package tagged

import "context"

type Store interface{ Get(context.Context) error }
