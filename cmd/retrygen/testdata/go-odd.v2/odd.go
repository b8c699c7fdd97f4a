package odd

type Box[T any] struct{ Value T }
