package replay

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"

	"github.com/robustretry/retry/internal/stream"
)

// An Argument is all that one call was given, or one item of a batch.
type Argument struct {
	given   []reflect.Value
	roots   []*node // of those that hold a stream, each with its index
	sources []*source
	slots   []slot
	tangled bool

	watched []*source     // shared with other items of a batch, so never put back
	common  *common       // nil outside a batch
	copies  []copied      // made for the latest retry
	trail   *stream.Trail // of the search in interfaces, if a batch shares one
}

// Mark notes where the streams in the values stand. Each value must have the type that
// it was declared with.
func Mark(values []reflect.Value) *Argument {
	a := find(values, nil)
	for _, s := range a.sources {
		s.mark()
	}
	return a
}

func find(values []reflect.Value, fence map[stream.Address]bool) *Argument {
	a, w := &Argument{given: values}, walk{fence: fence}
	for i, v := range values {
		if root := w.visit(v, v.Type(), false); root != nil {
			root.index = i
			a.roots = append(a.roots, root)
		}
	}
	a.sources, a.slots, a.tangled = w.sources, w.slots, w.tangled
	return a
}

var errChanged = errors.New("an attempt has changed an argument that holds a reader or a writer")

// Check returns the reason why a retry could not get what the first attempt got, or nil.
// Call it right after a failure.
func (a *Argument) Check() error {
	if err := a.checkShared(); err != nil {
		return err
	}
	for _, root := range a.roots {
		if !root.unchanged() {
			return errChanged
		}
	}
	for _, s := range a.slots {
		if !same(s.variable, s.held) {
			return errChanged
		}
	}
	for _, c := range a.copies {
		if !sameContent(c.copy, c.given) {
			return errChanged
		}
	}
	for _, s := range a.sources {
		if err := a.check(s); err != nil {
			return err
		}
	}
	trail := cmp.Or(a.trail, new(stream.Trail))
	for _, v := range a.given {
		if err := unmarked(v, false, trail, atItsStart); err != nil {
			*trail = stream.Trail{} // what it has been through is not all clean
			return err
		}
	}
	return nil
}

func (a *Argument) check(s *source) (err error) {
	switch {
	case !s.rewinds() || !a.mayReplace(s) && !a.maySeek(s):
		return s.unmoved()
	case s.inMemory != nil && a.mayReplace(s):
		return nil // without a look at it, which would race with an attempt that still reads
	}
	s.stopped, err = s.now()
	return err
}

func (a *Argument) mayReplace(s *source) bool { return !s.nested || !a.tangled }

// maySeek is false for one of several readers in a value that other calls may share,
// because one of those calls may be reading it.
func (a *Argument) maySeek(s *source) bool { return !s.nested || len(a.sources) == 1 }

// Again returns the argument for a retry, after Check has passed and the wait is over.
func (a *Argument) Again() ([]reflect.Value, error) {
	a.copies = nil
	for _, s := range a.sources {
		if err := a.putBack(s); err != nil {
			return nil, err
		}
	}
	again := slices.Clone(a.given)
	for _, root := range a.roots {
		if root.findTwins() {
			again[root.index] = a.withTwins(root, again[root.index])
		}
	}
	return again, nil
}

// putBack gives s a twin, or seeks it back, if it needs either.
func (a *Argument) putBack(s *source) error {
	s.dropTwin()
	if !s.rewinds() {
		return s.unmoved()
	}
	p, err := s.now()
	if err != nil {
		return err
	}
	// An SDK hands the file in its input to net/http, which may begin to read only after
	// the attempt has returned. So such a file gets a twin even if it has not moved.
	_, isFile := s.seeker.(*os.File)
	if a.mayReplace(s) && (p != s.start || isFile && s.nested) {
		s.twin = s.newTwin()
	}
	switch {
	case s.twin != nil || p == s.start:
		return nil
	case !a.maySeek(s):
		return s.unmoved()
	case p != s.stopped:
		return s.fault("is still being read by an earlier attempt")
	}
	_, err = s.seeker.Seek(s.start.offset, io.SeekStart)
	return err
}

var errReadElsewhere = errors.New("a reader among the arguments has moved though the retry did not read it")

// Settle follows a successful attempt. It moves each of the caller's readers to where its
// twin stands, and passes on what the attempt wrote to a copy. An error means that the
// caller's values are not as that attempt alone would have left them.
func (a *Argument) Settle() (err error) {
	for _, s := range a.sources {
		if s.twin != nil {
			err = cmp.Or(err, a.follow(s))
		}
	}
	for _, c := range a.copies {
		err = cmp.Or(err, c.passOn())
	}
	return err
}

func (a *Argument) follow(s *source) error {
	offset, err := s.twin.Seek(0, io.SeekCurrent)
	if errors.Is(err, fs.ErrClosed) {
		_ = s.seeker.(*os.File).Close() // only a file's twin can be closed
		return nil
	}
	p, err := s.where()
	switch {
	case err != nil || p.offset == offset:
		return nil // an earlier attempt has closed it, as this one might have
	case offset == s.start.offset && !a.maySeek(s):
		return errReadElsewhere
	}
	_, err = s.seeker.Seek(offset, io.SeekStart)
	return err
}

// Close closes the files that Again opened. Skip it if a result may still be reading one,
// which is then closed once nothing refers to it.
func (a *Argument) Close() {
	for _, s := range a.sources {
		s.dropTwin()
	}
}

// HoldsStream reports whether v holds any stream, as declared or inside an interface.
func HoldsStream(v reflect.Value) bool {
	var trail stream.Trail
	return len(find([]reflect.Value{v}, nil).sources) > 0 || unmarked(v, false, &trail, anyStream) != nil
}

func anyStream(v reflect.Value) error {
	if s := newSource(v); s != nil {
		return s.fault("is hidden in an interface")
	}
	return nil
}
