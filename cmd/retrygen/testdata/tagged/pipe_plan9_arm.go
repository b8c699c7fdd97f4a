package tagged

import "context"

type Pipe interface{ Get(context.Context) error }
