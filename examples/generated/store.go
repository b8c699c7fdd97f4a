// Generated wraps a whole client with retrygen, and calls it through a fault.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"syscall"

	"github.com/robustretry/retry"
)

//go:generate go tool retrygen -type Store -only 'Get*,List*,Open*'

// A Store keeps users.
type Store interface {
	GetUser(ctx context.Context, id int) (string, error)
	ListUsers(ctx context.Context, prefix string, offset, limit int) ([]string, error)
	OpenAvatar(ctx context.Context, id int) (io.ReadCloser, error)
	CreateUser(ctx context.Context, name string) error
}

// flakyStore drops the first attempt of each call.
type flakyStore struct{ Store }

func (flakyStore) GetUser(ctx context.Context, id int) (string, error) {
	if retry.Retries(ctx) == 0 {
		return "", syscall.ECONNRESET
	}
	return fmt.Sprint("user ", id), nil
}

func main() {
	var store Store = flakyStore{}

	store = NewRetryingStore(store, retry.Recommended())

	name, err := store.GetUser(context.Background(), 7)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(name)
}
