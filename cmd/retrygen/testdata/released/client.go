// Package released keeps code that the retrygen of commit 4a112a3 wrote, with
// -type Client -only '*'. Users have such files, and they must go on working.
// Never generate retrying_client.go again.
package released

import (
	"context"
	"encoding/json"
	"io"
)

type PutInput struct {
	Key  string
	Body io.Reader
}

type Options struct{ Region string }

// A RowSource is like pgx.CopyFromSource.
type RowSource interface {
	Next() bool
	Value() int
}

// Client has a method for each shape of code that was written.
type Client interface {
	Ping(ctx context.Context) error
	Touch(ctx context.Context, key string) error
	Move(ctx context.Context, from, to string) error
	Count(ctx context.Context) (int, error)
	Get(ctx context.Context, key string) (string, error)
	Subtract(ctx context.Context, a, b int) (int, error)
	Stat(ctx context.Context, key string) (int, string, error)
	Exec(ctx context.Context, query string, args ...any) (int, error)

	Put(ctx context.Context, in *PutInput) (string, error)
	PutObject(ctx context.Context, in *PutInput, opts ...func(*Options)) (string, error)
	Upload(ctx context.Context, key string, body io.Reader) error
	Join(ctx context.Context, parts ...io.Reader) (string, error)
	CopyFrom(ctx context.Context, table string, rows RowSource) (int, error)

	Open(ctx context.Context, key string) (io.ReadCloser, error)
	Events(ctx context.Context) (*json.Decoder, error)
	Save(ctx context.Context, w io.Writer) error
}
