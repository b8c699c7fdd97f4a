// Package home has what trips generators.
package home

import (
	"bytes"
	stdcontext "context"
	"database/sql"
	"io"
	"iter"
	"net/http"
	"os"
	"unsafe"

	av1 "example.com/user/a/v1"
	bv1 "example.com/user/b/v1"
	odd "example.com/user/go-odd.v2"
	"example.com/user/lib"
)

// These are the names that the generated code would like for itself.
type (
	context = stdcontext.Context
	retry   int
	next    string
	ctx     struct{}
	err     []byte
	in      bool
	r       rune
)

type Upload struct {
	Name string
	Body io.Reader
}

type Embedded interface {
	Ping(context) error
	io.Closer
}

type Awkward interface {
	Embedded
	Clash(_ context, next next, retry retry, ctx ctx, err err, r r) (in, next, error)
	Blank(_ context, _ int, _ string, _x, 名 bool) error
	Shadow(odd context, av1 av1.Pod, string bv1.Pod, out odd.Box[av1.Pod]) (odd.Box[[]bv1.Pod], int, error)
	Select(context, ...string) (sql.NullString, error)
	Literals(context, struct {
		A int `json:"%d"`
		Upload
	}, interface{ M(...int) }, map[[2]byte]func(*int) error, unsafe.Pointer) (any, error)
	Several(context) (int, string, error)
	Put(context, *Upload) (int, error)
	PutAll(context, string, ...io.Reader) error
	get(context, int) (int, error)
	Get(context, int) (int, error)
	Next(context, int, int) (int, error)
	Send(context, *http.Request) (*http.Response, error)

	Rows(context) (*sql.Rows, error)
	Begin(context) (*sql.Tx, error)
	Watch(context) (chan (<-chan int), error)
	All(context) (iter.Seq[int], error)
	Download(context) (*Upload, error)

	ToWriter(context, struct{ Log io.Writer }) error
	ToFile(context, *os.File) error
	ToBuffer(context, *bytes.Buffer) error
	FromReader(context, *bytes.Reader) error
	FromChannel(context, <-chan int) error
	Row(context) *sql.Row
	Count(context) int
	Reset()
}

type Store[K comparable, _ any, P *K, N lib.Number] interface {
	Load(context, K, P) (N, bool, error)
}

type Cache[T any] struct{}

func (*Cache[U]) Get(_ context, key U, more ...U) (U, error) { return key, nil }

type Ints = Cache[int]

type Handler func()

func (Handler) Call(context) error { return nil }
