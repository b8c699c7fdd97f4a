// Package args has an argument of each kind that retrygen tells apart.
package args

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math/big"
	"net/netip"
	"net/url"
	"time"
)

type (
	ctx = context.Context

	Tree struct {
		Children []*Tree
		Labels   map[string]any
		Optional *[]string
		Value    any
	}
	Option interface{ Apply(*Tree) }
	IDs    []int

	// A Filter is a union, as the AWS SDK writes them.
	Filter    interface{ isFilter() }
	ByName    struct{ Name string }
	Source    interface{ isSource() }
	FromBytes struct{ Body io.Reader }

	// A Message is like a protobuf message, which points to the functions of its codec.
	Message struct{ state *struct{ marshal func() } }

	Cursor  struct{ rows []int }
	Records struct{ rows [][]string }
	Inbox   struct{ rows []int }
	Sealed  struct{ body io.Reader }
	upload  struct{ Body io.Reader }
)

func (ByName) isFilter()                 {}
func (*FromBytes) isSource()             {}
func (*Message) ProtoReflect() any       { return nil }
func (*Cursor) Next() bool               { return false }
func (*Records) Read() ([]string, error) { return nil, nil }
func (*Inbox) Recv() (int, error)        { return 0, nil }

// Every method of Safe is retried.
type Safe interface {
	Data(ctx, int, []byte, map[string][]string, [2]bool, *string, IDs) error
	Library(ctx, time.Time, *url.URL, netip.Addr, *big.Int, sql.NullString, json.RawMessage) error
	Struct(ctx, Tree, *Tree, []*Tree) error
	Values(ctx, []any, map[string]any) error
	Union(ctx, struct{ Filter Filter }) error
	Proto(ctx, *Message) error
	Readers(ctx, io.Reader, io.ReadSeekCloser, []io.Reader, *struct{ upload }) error
	Anys(ctx, string, ...any) error
	FuncOptions(ctx, ...func(*Tree)) error
	InterfaceOptions(ctx, ...Option) error
}

// No method of Unsafe is retried.
type Unsafe interface {
	Callback(ctx, func(int) error) error
	Callbacks(ctx, []func(*Tree)) error
	CallbackField(ctx, *struct{ OnRow func(int) }) error
	Pull(ctx, func() (int, bool)) error
	Pulls(ctx, ...func() (int, bool)) error
	Sequences(ctx, ...iter.Seq[int]) error
	Channel(ctx, map[string]chan int) error

	Interface(ctx, fmt.Stringer) error
	InterfaceField(ctx, struct{ Name fmt.Stringer }) error
	LoneUnion(ctx, Filter) error
	ReaderInUnion(ctx, struct{ From Source }) error
	Any(ctx, any) error
	AnyPointer(ctx, *any) error

	Slice(ctx, *[]int) error
	NamedSlice(ctx, *IDs) error
	Slices(ctx, ...*[]int) error
	Map(ctx, *map[string]int) error

	Writer(ctx, io.ReadWriter) error
	Writers(ctx, ...io.Writer) error
	WriterAt(ctx, io.WriterAt) error
	Buffer(ctx, struct{ Out bytes.Buffer }) error
	CSV(ctx, *csv.Reader) error
	CSVWriter(ctx, *csv.Writer) error
	Scanner(ctx, *bufio.Scanner) error
	Decoder(ctx, *json.Decoder) error
	Encoder(ctx, *json.Encoder) error
	Cursor(ctx, *Cursor) error
	Records(ctx, *Records) error
	Inbox(ctx, *Inbox) error
	HiddenReader(ctx, *Sealed) error
	BesideProto(ctx, struct {
		*Message
		Out io.Writer
	}) error
}

type Generic[K comparable, N ~int | ~string, S *[]K, V any] interface {
	Key(ctx, K, N) error
	Field(ctx, *struct{ Msg *V }) error
	Fill(ctx, S) error
	Value(ctx, V) error
}
