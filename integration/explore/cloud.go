// Package explore tests retrytest on code that is written as a user would write it. Each
// kind of bug has a corrected twin, and Explore must tell the two apart.
package explore

import "context"

//go:generate go tool retrygen -type Cloud -only Charge,Lock,Unlock

// Cloud is a client for retrygen to wrap.
type Cloud interface {
	Charge(ctx context.Context, key string, cents int) error
	Lock(ctx context.Context, name, owner string) error
	Unlock(ctx context.Context, name string) error
}
