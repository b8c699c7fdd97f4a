package replay

import (
	"reflect"
	"slices"

	"github.com/robustretry/retry/internal/stream"
)

// A common is what the items of a batch share, such as a parent that lists them.
type common struct {
	sources []*source // those that belong to no item
	checked bool      // in this round
	err     error
	trail   stream.Trail
}

// A Batch is the items of one call, each of which may be sent again without the others.
type Batch struct {
	Items  []*Argument
	common common
}

// MarkEach is Mark for each element of a slice. It goes through what they share only
// once, so its cost is linear. A shared stream is never put back: it must not have moved.
func MarkEach(items reflect.Value) *Batch {
	var whole walk
	for _, item := range items.Seq2() {
		whole.visit(item, item.Type(), false)
	}
	b := new(Batch)
	owners := map[stream.Address]int{}
	for _, item := range items.Seq2() {
		a := find([]reflect.Value{item}, whole.twice)
		a.common, a.trail = &b.common, &b.common.trail
		b.Items = append(b.Items, a)
		for _, s := range a.sources {
			s.mark()
			owners[s.address()]++
		}
	}
	for _, a := range b.Items {
		a.sources = slices.DeleteFunc(a.sources, func(s *source) bool {
			shared := s.value.Kind() == reflect.Pointer && owners[s.address()] > 1
			if shared {
				a.watched = append(a.watched, s)
			}
			return shared
		})
	}
	for _, s := range whole.sources {
		// A stream that is no pointer has no address to know it by. It counts as shared
		// if anything is.
		if len(whole.twice) > 0 && (s.value.Kind() != reflect.Pointer || owners[s.address()] == 0) {
			s.mark()
			b.common.sources = append(b.common.sources, s)
		}
	}
	return b
}

func (s *source) address() (at stream.Address) {
	if s.value.Kind() == reflect.Pointer {
		return stream.AddressOf(s.value)
	}
	return at
}

// NextRound forgets what Check has found out about the things that the items share.
func (b *Batch) NextRound() { b.common.checked, b.common.trail = false, stream.Trail{} }

func (a *Argument) checkShared() error {
	c := a.common
	if c == nil {
		return nil
	}
	if !c.checked {
		c.checked, c.err = true, allUnmoved(c.sources)
	}
	if c.err != nil {
		return c.err
	}
	return allUnmoved(a.watched)
}

func allUnmoved(sources []*source) error {
	for _, s := range sources {
		if err := s.unmoved(); err != nil {
			return err
		}
	}
	return nil
}
