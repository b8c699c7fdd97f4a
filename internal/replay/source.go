package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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
func newSource(slot reflect.Value) (s source) {
	reader, _ := reflect.TypeAssert[io.Reader](slot)
	seeker, ok := reader.(io.Seeker)
	if !ok {
		return source{err: fmt.Errorf("a %T cannot seek", reader)}
	}
	s.seeker = seeker
	s.start, s.err = seeker.Seek(0, io.SeekCurrent)
	at, ok := reader.(io.ReaderAt)
	if s.err != nil || !ok {
		return s
	}

	// These two keep their type, by which net/http and SDKs learn the length.
	switch r := reader.(type) {
	case *bytes.Reader:
		s.fresh = copier(r)
	case *strings.Reader:
		s.fresh = copier(r)
	default:
		// The end is found now, because seeking later would disturb an attempt.
		end, endErr := seeker.Seek(0, io.SeekEnd)
		_, s.err = seeker.Seek(s.start, io.SeekStart)
		if endErr == nil {
			s.fresh = sectioner(at, s.start, max(end-s.start, 0))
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

func sectioner(at io.ReaderAt, start, size int64) func() io.Reader {
	return func() io.Reader {
		section := io.NewSectionReader(at, start, size)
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
	case s.err != nil:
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
