package replay

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strings"

	"github.com/robustretry/retry/internal/stream"
)

// A source is one stream in an argument, and where it stood before the first attempt.
type source struct {
	value reflect.Value
	slots []reflect.Type // the types that it is declared as, one for each place that holds it

	// where returns the position. It is nil if nothing shows whether the stream has moved.
	where func() (position, error)
	start position

	seeker   io.Seeker // nil if it cannot be put back
	inMemory io.ReadSeeker
	output   bool // it is declared as something that can be written to
	nested   bool // it lies behind a pointer, a slice or a map, which other calls may share

	stopped position      // where the latest failure left it, if it is to be put back by seeking
	twin    io.ReadSeeker // what the latest retry got in its place, if anything
}

// A position has more than an offset where a write may leave that alone.
type position struct {
	offset, size int64
	sum          uint64 // of a buffer's bytes
}

// newSource returns nil if v has no state that an attempt could change.
func newSource(v reflect.Value) *source {
	if name := v.Type().String(); name == "http.noBody" || name == "io.discard" {
		return nil
	}
	s := &source{value: v}
	if !v.CanInterface() {
		return s
	}
	switch x := v.Interface().(type) {
	case *bytes.Buffer:
		s.where = func() (position, error) {
			now := peek(x)
			p := position{offset: int64(now.Len())}
			if s.output { // it may be read and then filled again
				p.sum = maphash.Bytes(seed, x.Bytes())
			}
			return p, nil
		}
	case *strings.Builder:
		s.where = lengthOf(x)
	case io.Seeker:
		if !stream.Embeds(v.Type()) { // or its Read and its Seek may be those of different types
			s.seeker, s.where = x, offsetOf(x)
		}
	default:
		if isFilled(v.Type()) && !stream.Is(v.Type()) {
			s.where = lengthOf(v.Elem())
		}
	}
	return s
}

var seed = maphash.MakeSeed()

// lengthOf is for the types whose Len we know. Others mean by it their whole size.
func lengthOf(x interface{ Len() int }) func() (position, error) {
	return func() (position, error) { return position{offset: int64(x.Len())}, nil }
}

func offsetOf(x io.Seeker) func() (position, error) {
	return func() (p position, err error) {
		if own := clone(x); own != nil { // even this Seek writes, and other calls may share x
			p.offset, err = own.Seek(0, io.SeekCurrent)
			return p, err
		}
		p.offset, err = x.Seek(0, io.SeekCurrent)
		if file, ok := x.(interface{ Stat() (fs.FileInfo, error) }); ok && err == nil {
			if info, err := file.Stat(); err == nil {
				p.size = info.Size()
			}
		}
		return p, err
	}
}

// declaredAs records one place that holds s.
func (s *source) declaredAs(t reflect.Type) {
	s.slots = append(s.slots, t)
	s.output = s.output || t.Implements(writerType)
	if t.Implements(writerAtType) && !t.Implements(writerType) {
		s.where = nil // WriteAt moves no offset
	}
}

// mark notes where s stands.
func (s *source) mark() {
	if s.where == nil {
		return
	}
	var err error
	s.start, err = s.where()
	if err != nil { // a pipe or a terminal
		s.where = nil
	}
	s.inMemory = clone(s.value.Interface())
}

// clone returns a reader of the same type as r that stands where r does, or nil.
func clone(r any) io.ReadSeeker {
	switch r := r.(type) {
	case *bytes.Reader:
		return new(peek(r))
	case *strings.Reader:
		return new(peek(r))
	case *io.SectionReader:
		return new(peek(r))
	}
	return nil
}

// peek copies a reader. Of a copy made after an attempt has had r, use only the offset or length.
//
// This is a data race if net/http still reads it for an attempt that has failed, and nothing
// can order the two. Go's memory model lets such a read of one word give an earlier value and
// nothing worse, and putBack looks again after the wait. So the race detector is told to skip
// this look. It still reports two attempts that read the same reader.
//
//go:norace
//go:noinline
func peek[R any](r *R) R { return *r }

// now returns where s stands, or the reason why that is not known.
func (s *source) now() (position, error) {
	if s.where == nil {
		return position{}, s.fault("cannot be read again or taken back, and may have been used")
	}
	p, err := s.where()
	if err != nil {
		return p, s.fault("cannot be read again: " + err.Error())
	}
	return p, nil
}

// unmoved returns an error unless s is certainly where it started.
func (s *source) unmoved() error {
	p, err := s.now()
	if err == nil && p != s.start {
		return s.fault("has been used, and cannot be read again or taken back")
	}
	return err
}

func (s *source) fault(what string) error {
	return fmt.Errorf("the %v among the arguments %s", s.value.Type(), what)
}

// rewinds reports whether s is a reader that can be had again after it has moved.
func (s *source) rewinds() bool {
	return s.where != nil && s.seeker != nil && !s.output && s.value.Type().Implements(readerType)
}

// newTwin returns a reader of the same bytes with an offset of its own, or nil. That is
// safer than seeking, because an earlier attempt may still be reading s.
func (s *source) newTwin() io.ReadSeeker {
	if s.inMemory != nil {
		return clone(s.inMemory)
	}
	var twin io.ReadSeeker
	if file := s.reopen(); file != nil {
		twin = file
	} else {
		twin = s.section()
	}
	if twin == nil {
		return nil
	}
	_, _ = twin.Seek(s.start.offset, io.SeekStart) // fails only below zero
	return twin
}

// reopen returns a second handle of a file, so that a retry still gets an *os.File.
func (s *source) reopen() *os.File {
	file, ok := s.seeker.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	again, err := os.Open(file.Name())
	if err != nil {
		return nil
	}
	if found, err := again.Stat(); err != nil || !os.SameFile(info, found) {
		_ = again.Close()
		return nil
	}
	return again
}

// section returns a reader over the whole of s, so that an offset means what it did to
// the first attempt. It returns nil if some place that holds s could not hold that.
func (s *source) section() io.ReadSeeker {
	at, ok := s.seeker.(io.ReaderAt)
	size := s.start.size
	if sized, ok := s.seeker.(interface{ Size() int64 }); ok {
		size = sized.Size()
	}
	if !ok || size == 0 { // the files in /proc claim to be empty
		return nil
	}
	section := io.NewSectionReader(at, 0, size)
	var twin io.ReadSeeker = section
	if file, ok := at.(named); ok {
		twin = namedSection{section, file}
	}
	for _, slot := range s.slots {
		if !reflect.TypeOf(twin).AssignableTo(slot) {
			return nil
		}
	}
	return twin
}

type named interface{ Name() string }

// A namedSection keeps a file's name, which SDKs send with a multipart upload.
type namedSection struct {
	*io.SectionReader
	named
}

// dropTwin lets go of the reader that the latest retry got.
func (s *source) dropTwin() {
	if file, ok := s.twin.(*os.File); ok {
		_ = file.Close()
	}
	s.twin = nil
}
