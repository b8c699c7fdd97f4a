package retry_test

import (
	"bufio"
	"bytes"
	"context"
	"database/sql/driver"
	"encoding/csv"
	"encoding/json"
	"io"
	"iter"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

// attemptsWith passes a, in each way that a decorator can take it, to a function that
// uses it and fails once. It checks that each makes the same number of attempts.
func attemptsWith[A any](t *testing.T, want int, newA func() A, use func(A)) {
	t.Helper()
	type holder struct{ Field A }
	p, attempts := instant(), 0
	logs := logTo(&p)
	f := func(ctx ctxT, a A) error { attempts++; use(a); return failsOnce(ctx) }
	for name, call := range map[string]func(ctxT, A) error{
		"WrapVoid1": retry.WrapVoid1(f, p),
		"WrapFunc":  retry.WrapFunc(f, p),
		"Wrap2": func(ctx ctxT, a A) error {
			_, err := retry.Wrap2(func(ctx ctxT, _ int, a A) (int, error) { return 0, f(ctx, a) }, p)(ctx, 0, a)
			return err
		},
		"a field": func(ctx ctxT, a A) error {
			_, err := retry.Wrap1(func(ctx ctxT, h *holder) (int, error) { return 0, f(ctx, h.Field) }, p)(ctx, &holder{a})
			return err
		},
	} {
		attempts = 0
		logs.Reset()
		a := newA()
		err := call(t.Context(), a)
		if attempts != want || (err == nil) != (want == 2) {
			t.Errorf("%T through %s: %d attempts and %v, want %d", a, name, attempts, err, want)
		} else if err != nil {
			matches(t, err, errFlaky)
			equal(t, "permanent", retry.IsPermanent(err), true)
			equal(t, "warnings", strings.Count(logs.String(), `WARN msg="not retrying"`), 1)
		}
	}
}

func lines() io.Reader { return strings.NewReader("1\n2\n") }

func drain(r io.Reader) { _, _ = io.Copy(io.Discard, r) }

// scrambled overrides the Read of the file that it embeds.
type scrambled struct{ *os.File }

func (s scrambled) Read(p []byte) (int, error) {
	n, err := s.File.Read(p)
	copy(p, bytes.ToUpper(p[:n]))
	return n, err
}

type scrambledByPointer struct{ io.ReadSeeker }

func (s *scrambledByPointer) Read(p []byte) (int, error) { return s.ReadSeeker.Read(p) }

// totalLen has a Len that does not show how much was read.
type totalLen struct{ r io.Reader }

func (l totalLen) Read(p []byte) (int, error) { return l.r.Read(p) }
func (totalLen) Len() int                     { return 4 }

type cursor interface{ Next() bool }

type countdown int

func (c *countdown) Next() bool { *c--; return *c > 0 }

func TestAStreamThatCannotBePutBackGetsOneAttempt(t *testing.T) {
	attemptsWith(t, 1, func() *csv.Reader { return csv.NewReader(lines()) }, func(r *csv.Reader) { must(r.Read()) })
	attemptsWith(t, 1, func() *bufio.Scanner { return bufio.NewScanner(lines()) }, func(s *bufio.Scanner) { s.Scan() })
	attemptsWith(t, 1, func() *json.Decoder { return json.NewDecoder(lines()) }, func(d *json.Decoder) { _ = d.Decode(new(int)) })
	attemptsWith(t, 1, func() cursor { return new(countdown(3)) }, func(c cursor) { c.Next() })
	attemptsWith(t, 1, func() func() (int, bool) { return func() (int, bool) { return 1, true } }, func(next func() (int, bool)) { next() })
	attemptsWith(t, 1, func() iter.Seq[int] { return slices.Values([]int{1}) }, func(iter.Seq[int]) {})
	attemptsWith(t, 1, func() chan int { return make(chan int, 2) }, func(c chan int) { c <- 1 })
	attemptsWith(t, 1, func() net.Conn { conn, _ := net.Pipe(); return conn }, func(net.Conn) {})
	attemptsWith(t, 1, func() io.Reader { return scrambled{openFile(t, "plain")} }, drain)
	attemptsWith(t, 1, func() io.Reader { return &scrambledByPointer{openFile(t, "plain")} }, drain)
	attemptsWith(t, 1, func() io.Reader { return totalLen{lines()} }, drain)
	attemptsWith(t, 1, lines2[any], func(a any) { drain(a.(io.Reader)) })
	attemptsWith(t, 1, func() []any { return []any{1, &part{lines()}} }, func(a []any) { drain(a[1].(*part).Content) })
	attemptsWith(t, 1, func() any { return bytes.NewBufferString("x") }, func(a any) { drain(a.(io.Reader)) })
	attemptsWith(t, 1, func() *os.File { return openFile(t, "x") }, func(f *os.File) { drain(f) })
	attemptsWith(t, 1, func() *bytes.Buffer { return bytes.NewBufferString("x") }, func(b *bytes.Buffer) { drain(b) })
	attemptsWith(t, 1, func() *http.Request { return must(http.NewRequest(http.MethodPut, "/", io.MultiReader(lines()))) }, func(r *http.Request) { drain(r.Body) })
}

func lines2[A any]() A { return lines().(A) }

func TestAnOutputThatWasWrittenToGetsOneAttempt(t *testing.T) {
	write := func(w io.Writer) { must(io.WriteString(w, "x")) }
	create := func() *os.File {
		file := must(os.CreateTemp(t.TempDir(), ""))
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	attemptsWith(t, 1, func() io.Writer { return new(bytes.Buffer) }, write)
	attemptsWith(t, 1, func() io.Writer { return create() }, write)
	attemptsWith(t, 1, func() http.ResponseWriter { return httptest.NewRecorder() }, func(w http.ResponseWriter) { write(w) })
	attemptsWith(t, 1, func() io.WriterAt { return create() }, func(w io.WriterAt) { must(w.WriteAt([]byte("x"), 0)) })
	attemptsWith(t, 1, create, func(f *os.File) { must(f.WriteAt([]byte("x"), 0)) })
	attemptsWith(t, 1, func() *json.Encoder { return json.NewEncoder(io.Discard) }, func(e *json.Encoder) { _ = e.Encode(1) })
	attemptsWith(t, 1, func() *csv.Writer { return csv.NewWriter(io.Discard) }, func(w *csv.Writer) { _ = w.Write(nil) })
	attemptsWith(t, 1, func() *[]int { return new([]int) }, func(s *[]int) { *s = append(*s, 1) })
	attemptsWith(t, 1, func() *map[int]int { return &map[int]int{} }, func(m *map[int]int) { (*m)[1]++ })
	attemptsWith(t, 1, func() any { return new([]int) }, func(s any) { *s.(*[]int) = []int{1} })
}

func untouched[A any](t *testing.T, a A) {
	t.Helper()
	attemptsWith(t, 2, func() A { return a }, func(A) {})
}

func TestWhatHasNotMovedIsRetried(t *testing.T) {
	untouched[io.Reader](t, bytes.NewBufferString("x"))
	untouched[io.Writer](t, new(strings.Builder))
	untouched[io.Writer](t, io.Discard)
	untouched(t, openFile(t, "x"))
	untouched(t, &[]int{1})
	untouched[any](t, new([]int))
	untouched[any](t, lines())
	untouched(t, []any{1, "a", time.Now(), map[string]any{"a": []byte("b")}, nil})
	untouched(t, func(*input) {})
	untouched(t, func() (io.ReadCloser, error) { return nil, errOther })
	untouched(t, make(chan struct{}))
	untouched(t, http.DefaultClient)
	untouched(t, must(http.NewRequest(http.MethodGet, "/", nil)))
}

type labelled struct {
	io.ReadSeeker
	Label string
}

func TestWhatCanBeReplayedIsRetriedWhole(t *testing.T) {
	whole := func(r io.Reader) { equal(t, "bytes", string(must(io.ReadAll(r))), "1\n2\n") }
	attemptsWith(t, 2, lines2[*strings.Reader], func(r *strings.Reader) { whole(r) })
	attemptsWith(t, 2, func() io.Reader { return &labelled{ReadSeeker: lines2[io.ReadSeeker]()} }, func(r io.Reader) { whole(r.(*labelled)) })
	attemptsWith(t, 2, func() io.Reader { return openFile(t, "1\n2\n") }, func(r io.Reader) { whole(r.(*os.File)) })
	attemptsWith(t, 2, func() *http.Request { return must(http.NewRequest(http.MethodPut, "/", lines())) }, func(r *http.Request) { whole(r.Body) })
	attemptsWith(t, 2, func() io.Reader {
		file := openFile(t, "1\n2\n")
		equal(t, "error", os.Remove(file.Name()), nil)
		return file
	}, whole)
}

// ownSeeker can only be put back by seeking.
type ownSeeker struct{ r io.ReadSeeker }

func (s *ownSeeker) Read(p []byte) (int, error)               { return s.r.Read(p) }
func (s *ownSeeker) Seek(to int64, whence int) (int64, error) { return s.r.Seek(to, whence) }

func TestTheCallersReaderMovesAsAfterOneAttempt(t *testing.T) {
	for _, r := range []io.Reader{strings.NewReader("aaaabbbbcccc"), openFile(t, "aaaabbbbcccc"), &ownSeeker{strings.NewReader("aaaabbbbcccc")}} {
		stored := ""
		next := retry.WrapVoid1(func(ctx ctxT, r io.Reader) error {
			chunk := make([]byte, 4)
			if retry.Retries(ctx) == 0 {
				_, _ = r.Read(chunk[:len(stored)/4])
				return errFlaky
			}
			must(io.ReadFull(r, chunk))
			stored += string(chunk)
			return nil
		}, instant())
		for range 3 {
			equal(t, "error", next(t.Context(), r), nil)
		}
		equal(t, "stored", stored, "aaaabbbbcccc")
	}
}

func TestAReaderThatIsStillBeingReadIsNotSoughtBack(t *testing.T) {
	p, r := instant(), &ownSeeker{strings.NewReader("data")}
	p.Observer = func(ctxT, retry.Event) { must(r.Read(make([]byte, 1))) }
	err := retry.WrapVoid1(func(ctx ctxT, _ io.Reader) error { return failsOnce(ctx) }, p)(t.Context(), r)
	equal(t, "permanent", retry.IsPermanent(err), true)
}

// typedAndReflective returns f under each of the two kinds of decorator.
func typedAndReflective[A any](f func(ctxT, A) error) map[string]func(ctxT, A) error {
	return map[string]func(ctxT, A) error{"WrapVoid1": retry.WrapVoid1(f, instant()), "WrapFunc": retry.WrapFunc(f, instant())}
}

func TestWhatARetryWritesReachesTheCaller(t *testing.T) {
	for name, put := range typedAndReflective(func(ctx ctxT, in *input) error {
		drain(in.Body)
		drain(in.Parts[0].Content)
		if retry.Retries(ctx) > 0 {
			in.Key = "etag"
		}
		return failsOnce(ctx)
	}) {
		body := lines()
		job := &input{Body: body, Parts: []*part{{lines()}}}
		equal(t, name+": error", put(t.Context(), job), nil)
		equal(t, name+": the result, and the caller's own reader", job.Key == "etag" && job.Body == body, true)
	}
}

func TestWhatARetryWritesToASliceReachesTheCaller(t *testing.T) {
	for name, put := range typedAndReflective(func(ctx ctxT, files []file) error {
		drain(files[0].Body)
		if retry.Retries(ctx) > 0 {
			files[0].Name = "stored"
		}
		return failsOnce(ctx)
	}) {
		body := lines()
		files := []file{{"new", body}}
		equal(t, name+": error", put(t.Context(), files), nil)
		equal(t, name+": the result, and the caller's own reader", files[0] == file{"stored", body}, true)
	}
}

func TestWhatACallbackWritesDuringARetryStays(t *testing.T) {
	var job *input
	for name, put := range typedAndReflective(func(ctx ctxT, in *input) error {
		drain(in.Body)
		if retry.Retries(ctx) > 0 {
			job.Key = "progress"
		}
		return failsOnce(ctx)
	}) {
		job = &input{Body: lines()}
		equal(t, name+": error", put(t.Context(), job), nil)
		equal(t, name+": key", job.Key, "progress")
	}
}

func TestAFunctionThatSortsItsReadersIsNotRetried(t *testing.T) {
	var stored []string
	for name, put := range typedAndReflective(func(ctx ctxT, files []file) error {
		slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.Name, b.Name) })
		for _, f := range files {
			stored = append(stored, f.Name+"="+string(must(io.ReadAll(f.Body))))
		}
		return failsOnce(ctx)
	}) {
		stored = nil
		err := put(t.Context(), []file{{"b", strings.NewReader("B")}, {"a", strings.NewReader("A")}})
		equal(t, name+": stored", stored, []string{"a=A", "b=B"})
		equal(t, name+": permanent", retry.IsPermanent(err), true)
		matches(t, err, errFlaky)
	}
}

func TestAStructWithABuilderIsNotCopied(t *testing.T) {
	job := &struct {
		Body io.Reader
		log  strings.Builder
	}{Body: lines()}
	job.log.WriteString("a")
	equal(t, "bytes", readTwice(t, job, func(j *struct {
		Body io.Reader
		log  strings.Builder
	}) io.Reader {
		j.log.WriteString("b")
		return j.Body
	}), "1\n2\n")
}

func TestTwoCallsMayShareOneInput(t *testing.T) {
	shared := &input{Body: lines()}
	read := retry.WrapVoid1(func(ctx ctxT, in *input) error {
		must(in.Body.(io.ReaderAt).ReadAt(make([]byte, 4), 0))
		return failsOnce(ctx)
	}, instant())
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { equal(t, "error", read(t.Context(), shared), nil) })
	}
	calls.Wait()
}

func TestPlainArgumentsCostNoAllocation(t *testing.T) {
	type query struct {
		Name string
		Tags map[string][]string
		When *time.Time
	}
	ctx, q, values := t.Context(), new(query), []any{1}
	plain := retry.WrapVoid1(func(ctxT, *query) error { return nil }, instant())
	unknown := retry.Wrap2(func(ctxT, query, []any) (int, error) { return 0, nil }, instant())
	equal(t, "allocations", testing.AllocsPerRun(100, func() { _ = plain(ctx, q); _, _ = unknown(ctx, *q, values) }), 0)
}

type session struct {
	sync.Mutex
	Values map[string]any
	Parts  []io.Reader
}

func TestAMapBehindALockIsNotLookedInto(t *testing.T) {
	s := &session{Values: map[string]any{}}
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range 1000 {
			s.Lock()
			s.Values["n"] = i
			s.Unlock()
		}
	})
	must(retry.Wrap1(func(ctx ctxT, s *session) (any, error) { return s, failsOnce(ctx) }, func() retry.Policy {
		p := instant()
		p.AttemptTimeout = minute
		return p
	}())(t.Context(), s))
	writer.Wait()
}

type rowIterator struct{ rows int }

func (r *rowIterator) Next(any) error { r.rows++; return nil }

func TestOtherWaysToUseUpAnArgument(t *testing.T) {
	type query struct{ Out *[]int }
	attemptsWith(t, 1, func() *session { return &session{Parts: []io.Reader{lines()}} }, func(s *session) { s.Parts = nil })
	attemptsWith(t, 1, func() *input { return new(input) }, func(in *input) { in.Body = lines() })
	attemptsWith(t, 1, func() any { return query{new([]int)} }, func(q any) { *q.(query).Out = []int{1} })
	attemptsWith(t, 1, func() *rowIterator { return new(rowIterator) }, func(r *rowIterator) { _ = r.Next(nil) })
	attemptsWith(t, 1, func() *bytes.Buffer { return bytes.NewBufferString("a") }, func(b *bytes.Buffer) { b.WriteByte(must(b.ReadByte()) + 1) })
}

// logger has the shape of logrus's and zerolog's.
type logger struct{ Out io.Writer }

func (logger) Debug()                    {}
func (logger) Warn()                     {}
func (logger) Write([]byte) (int, error) { return 0, nil }

type array []string

func (array) Value() (driver.Value, error) { return nil, nil }

func TestWhatOnlyLooksLikeAStreamIsRetried(t *testing.T) {
	untouched(t, &logger{os.Stderr})
	untouched(t, []any{&array{"a"}})
	untouched(t, func() bool { return true })

	type webContext struct {
		context.Context
		Writer http.ResponseWriter
	}
	err := retry.WrapFunc(func(ctx ctxT, _ ...any) error { return failsOnce(ctx) }, instant())(&webContext{t.Context(), httptest.NewRecorder()})
	equal(t, "what the context holds", err, nil)
}

func TestReadersInStructsThatAreEmbeddedTwoDeep(t *testing.T) {
	type attached struct{ Attachment io.Reader }
	type message struct {
		attached
		Body io.Reader
	}
	type mail struct{ message }
	var attachments []bool
	equal(t, "body", readTwice(t, mail{message{attached{lines()}, lines()}}, func(m mail) io.Reader {
		attachments = append(attachments, m.Attachment != nil)
		return m.Body
	}), "1\n2\n")
	equal(t, "attachments", attachments, []bool{true, true})
}
