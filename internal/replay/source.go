package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
)

// A source is one reader, and how to have it again.
type source struct {
	err    error // why it cannot be had again
	seeker io.Seeker
	start  int64

	// fresh, if not nil, returns a reader that shares no offset with the first. That
	// is safer than seeking, because the attempt before may still be reading.
	fresh func() io.Reader
	at    io.ReaderAt
}

// newSource takes a value whose type is the one that the reader was declared with.
// replaceable says that a retry can be given another reader in its place.
func newSource(slot reflect.Value, replaceable bool) (s source) {
	if isEmpty(slot) {
		return s
	}
	reader, _ := reflect.TypeAssert[io.Reader](slot)
	seeker, ok := reader.(io.Seeker)
	if !ok {
		return source{err: fmt.Errorf("a %T cannot seek", reader)}
	}
	s.seeker = seeker
	s.start, s.err = seeker.Seek(0, io.SeekCurrent)
	at, ok := reader.(io.ReaderAt)
	if s.err != nil || !ok || !replaceable {
		return s
	}

	// These two keep their type, by which net/http and SDKs learn the length.
	switch r := reader.(type) {
	case *bytes.Reader:
		s.fresh = copier(r)
	case *strings.Reader:
		s.fresh = copier(r)
	default:
		if size, ok := s.size(); ok {
			s.fresh = sectioner(at, s.start, size)
		}
	}
	if s.fresh != nil && reflect.TypeOf(s.fresh()).Implements(slot.Type()) {
		s.at = at
	} else {
		s.fresh = nil
	}
	return s
}

func copier[R any, P interface {
	*R
	io.Reader
}](r P) func() io.Reader {
	saved := *r
	return func() io.Reader { return P(new(saved)) }
}

// isEmpty reports whether a reader has nothing that an attempt could use up.
func isEmpty(reader reflect.Value) bool {
	if reader.IsNil() {
		return true
	}
	v := reader.Elem()
	return v.Kind() == reflect.Pointer && v.IsNil() || v.Type().String() == "http.noBody"
}

// size is asked before the first attempt, because it may have to seek, which would
// disturb an attempt. It avoids that where it can, since others may share the reader.
func (s *source) size() (size int64, ok bool) {
	switch r := s.seeker.(type) {
	case interface{ Size() int64 }:
		return r.Size(), true
	case interface{ Stat() (fs.FileInfo, error) }:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return info.Size(), true
		}
	}
	size, err := s.seeker.Seek(0, io.SeekEnd)
	_, s.err = s.seeker.Seek(s.start, io.SeekStart)
	return size, err == nil && size > 0 // the files in /proc claim to be empty
}

// sectioner's readers span the whole source and stand at start, so that an offset
// means what it did to the first attempt.
func sectioner(at io.ReaderAt, start, size int64) func() io.Reader {
	return func() io.Reader {
		section := io.NewSectionReader(at, 0, size)
		_, _ = section.Seek(start, io.SeekStart) // fails only below zero
		if file, ok := at.(named); ok {
			return namedSection{section, file}
		}
		return section
	}
}

type named interface{ Name() string }

// A namedSection keeps a file's name, which SDKs send with a multipart upload.
type namedSection struct {
	*io.SectionReader
	named
}

// check also fails once the reader has been closed.
func (s *source) check() error {
	switch {
	case s.err != nil || s.seeker == nil:
		return s.err
	case s.at != nil:
		if _, err := s.at.ReadAt(make([]byte, 1), s.start); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	default:
		_, err := s.seeker.Seek(0, io.SeekCurrent)
		return err
	}
}
