package retry_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/robustretry/retry"
)

// A store reads a few bytes and fails, twice, and then reads it all.
type store struct {
	attempts int
	stored   string
}

func (s *store) put(_ ctxT, r io.Reader) (int, error) {
	if s.attempts++; s.attempts < 3 {
		_, _ = r.Read(make([]byte, 3))
		return s.attempts, errFlaky
	}
	s.stored = string(must(io.ReadAll(r)))
	return s.attempts, nil
}

type (
	part  struct{ Content io.Reader }
	input struct {
		Key   string
		Body  io.Reader
		Parts []*part
		Next  *input
	}
)

// uploaders passes a reader to put in each way that a decorator can.
func uploaders(put func(ctxT, io.Reader) (int, error), p retry.Policy) map[string]func(ctxT, io.Reader) error {
	only := func(_ int, err error) error { return err }
	wrap1, wrap2 := retry.Wrap1(put, p), retry.Wrap2(func(ctx ctxT, _ error, r io.Reader) (int, error) { return put(ctx, r) }, p)
	void2 := retry.WrapVoid2(func(ctx ctxT, r io.Reader, _ int) error { return only(put(ctx, r)) }, p)
	field := retry.WrapFunc(func(ctx ctxT, in *input, _ ...int) (int, error) { return put(ctx, in.Body) }, p)
	nested := retry.WrapInput(func(ctx ctxT, in input) (int, error) { return put(ctx, in.Parts[1].Content) }, p)
	variadic := retry.WrapFunc(func(ctx ctxT, rs ...io.Reader) (int, error) { return put(ctx, rs[0]) }, p)
	return map[string]func(ctxT, io.Reader) error{
		"Wrap1":     func(ctx ctxT, r io.Reader) error { return only(wrap1(ctx, r)) },
		"Wrap2":     func(ctx ctxT, r io.Reader) error { return only(wrap2(ctx, nil, r)) },
		"WrapVoid1": retry.WrapVoid1(func(ctx ctxT, r io.Reader) error { return only(put(ctx, r)) }, p),
		"WrapVoid2": func(ctx ctxT, r io.Reader) error { return void2(ctx, r, 0) },
		"a field":   func(ctx ctxT, r io.Reader) error { return only(field(ctx, &input{Body: r})) },
		"nested":    func(ctx ctxT, r io.Reader) error { return only(nested(ctx, input{Parts: []*part{nil, {r}}})) },
		"variadic":  func(ctx ctxT, r io.Reader) error { return only(variadic(ctx, r)) },
	}
}

func openFile(t *testing.T, text string) *os.File {
	name := filepath.Join(t.TempDir(), "upload.txt")
	equal(t, "error", os.WriteFile(name, []byte(text), 0o600), nil)
	file := must(os.Open(name))
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestARetryGetsTheWholeReader(t *testing.T) {
	const text = "skip:the whole upload"
	var s *store
	for name, upload := range uploaders(func(ctx ctxT, r io.Reader) (int, error) { return s.put(ctx, r) }, instant()) {
		for _, r := range []io.ReadSeeker{strings.NewReader(text), bytes.NewReader([]byte(text)), openFile(t, text), struct{ io.ReadSeeker }{strings.NewReader(text)}} {
			s = new(store)
			must(r.Seek(int64(len("skip:")), io.SeekStart))
			equal(t, name, upload(t.Context(), r), nil)
			equal(t, name, s.stored, "the whole upload")
		}
	}
}

func TestAReaderThatIsUsedUpEndsTheCall(t *testing.T) {
	p, calls := instant(), 0
	logs := logTo(&p)
	for name, upload := range uploaders(func(_ ctxT, r io.Reader) (int, error) {
		if calls++; r != nil {
			_, _ = r.Read(make([]byte, 1))
			if file, ok := r.(*os.File); ok {
				_ = file.Close()
			}
		}
		return 0, errFlaky
	}, p) {
		for _, r := range []io.Reader{bytes.NewBufferString("x"), openFile(t, "x")} {
			logs.Reset()
			calls = 0
			err := upload(t.Context(), r)
			matches(t, err, errFlaky)
			equal(t, name+": permanent", retry.IsPermanent(err), true)
			equal(t, name+": calls", calls, 1)
			equal(t, name+": log lines", strings.Count(logs.String(), "\n"), 1)
			mentions(t, logs.String(), "WARN", "cannot be read again")
		}
		for _, empty := range []io.Reader{nil, http.NoBody} {
			equal(t, name+": attempts with nothing to use up", gaveUp(t, upload(t.Context(), empty)).Attempts, 4)
		}
	}
}

func TestAReaderThatIsClosedDuringTheWaitEndsTheCall(t *testing.T) {
	file, p, s := openFile(t, "text"), instant(), new(store)
	p.Observer = func(ctxT, retry.Event) { _ = file.Close() }
	_, err := retry.Wrap1(s.put, p)(t.Context(), file)
	equal(t, "permanent", retry.IsPermanent(err), true)
	equal(t, "attempts", s.attempts, 1)
}

func TestAnErrorThatIsNotRetriedIsLeftAlone(t *testing.T) {
	p := instant()
	p.RetryIf = retry.Is(errOther)
	_, err := retry.Wrap1(new(store).put, p)(t.Context(), new(bytes.Buffer))
	equal(t, "error", err, errFlaky)
}

func TestAnEarlierAttemptMayGoOnReading(t *testing.T) {
	text := strings.Repeat("0123456789", 10_000)
	file, in := openFile(t, text), new(input)
	in.Body = file
	var late sync.WaitGroup
	err := retry.WrapFunc(func(ctx context.Context, got *input) error {
		if retry.Retries(ctx) == 0 {
			equal(t, "the first attempt's input is the caller's", got == in, true)
			return errFlaky
		}
		late.Go(func() { _, _ = io.Copy(io.Discard, file) })
		late.Wait()
		equal(t, "whole", string(must(io.ReadAll(got.Body))) == text, true)
		equal(t, "name", got.Body.(interface{ Name() string }).Name(), file.Name())
		return nil
	}, instant())(t.Context(), in)
	equal(t, "error", err, nil)
	equal(t, "the caller's input is unchanged", in.Body == io.Reader(file), true)
}

func TestADeclaredTypeThatASectionDoesNotFitIsSoughtBack(t *testing.T) {
	s := new(store)
	_, _ = retry.Wrap1(func(ctx ctxT, r io.ReadCloser) (int, error) { return s.put(ctx, r) }, instant())(t.Context(), openFile(t, "all of it"))
	equal(t, "stored", s.stored, "all of it")
}

func TestWhatMayBeAnOutputIsRetriedIfItHasNotMoved(t *testing.T) {
	ctx, buffer := t.Context(), new(bytes.Buffer)
	for _, err := range []error{
		retry.WrapVoid1(func(ctxT, *bytes.Buffer) error { return errFlaky }, instant())(ctx, buffer),
		retry.WrapVoid1(func(ctxT, io.ReadWriter) error { return errFlaky }, instant())(ctx, buffer),
		retry.WrapFunc(func(ctxT, *http.Request) error { return errFlaky }, instant())(ctx, &http.Request{Body: io.NopCloser(buffer)}),
	} {
		equal(t, "attempts", gaveUp(t, err).Attempts, 4)
	}
}

func TestOffsetsMeanTheSameToARetry(t *testing.T) {
	file := openFile(t, "head:body")
	must(file.Seek(0, io.SeekEnd))
	text, _ := retry.Wrap1(func(ctx ctxT, r io.ReadSeeker) (string, error) {
		must(r.Seek(5, io.SeekStart))
		return string(must(io.ReadAll(r))), failsOnce(ctx)
	}, instant())(t.Context(), file)
	equal(t, "text", text, "body")
}

func failsOnce(ctx ctxT) error {
	if retry.Retries(ctx) == 0 {
		return errFlaky
	}
	return nil
}

// readTwice returns what a retry reads from the reader that pick finds in its argument.
func readTwice[A any](t *testing.T, a A, pick func(A) io.Reader) string {
	text, err := retry.WrapInput(func(ctx ctxT, a A) (string, error) { return string(must(io.ReadAll(pick(a)))), failsOnce(ctx) }, instant())(t.Context(), a)
	if err != nil {
		return "refused"
	}
	return text
}

func TestReadersInEveryShapeOfArgument(t *testing.T) {
	type embedding struct{ *part }
	type locked struct {
		mu sync.Mutex
		In io.Reader
	}
	data := func() io.Reader { return strings.NewReader("data") }
	ring := &input{Next: &input{Body: data()}}
	ring.Next.Next = ring
	equal(t, "a type that holds itself", readTwice(t, ring, func(in *input) io.Reader { return in.Next.Next.Next.Body }), "data")
	equal(t, "an embedded pointer", readTwice(t, embedding{&part{data()}}, func(e embedding) io.Reader { return e.Content }), "data")
	equal(t, "a map", readTwice(t, map[string]part{"a": {data()}}, func(m map[string]part) io.Reader { return m["a"].Content }), "data")
	equal(t, "a limit", readTwice(t, &io.LimitedReader{R: data(), N: 2}, func(r *io.LimitedReader) io.Reader { return r }), "refused")
	session := &locked{In: data()}
	equal(t, "beside a lock", readTwice(t, session, func(l *locked) io.Reader {
		equal(t, "the very struct", l == session && l.mu.TryLock(), true)
		l.mu.Unlock()
		return l.In
	}), "data")

	job := &input{Body: data()}
	equal(t, "a struct that an attempt changes", readTwice(t, job, func(in *input) io.Reader { in.Key += "+"; return in.Body }), "refused")
	equal(t, "what the attempt wrote", job.Key, "+")
}
