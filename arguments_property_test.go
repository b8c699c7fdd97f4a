package retry_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/robustretry/retry"
)

// A folder holds readers in every kind of place, itself included.
type folder struct {
	Note   string
	Body   io.Reader
	Files  []file
	Pair   [1]file
	ByName map[string]file
	Subs   []*folder
	Links  map[string]*folder
}

type file struct {
	Name string
	Body io.Reader
}

// randomFolder gives equal folders for equal seeds. It also returns all their readers.
func randomFolder(seed uint64) (root *folder, readers []io.Reader) {
	r := rand.New(rand.NewPCG(seed, 1))
	reader := func() io.Reader {
		text := fmt.Sprint("contents of reader ", len(readers))
		kinds := []io.Reader{bytes.NewReader([]byte(text)), io.NopCloser(strings.NewReader(text)), &ownSeeker{strings.NewReader(text)}, bytes.NewBufferString(text)}
		switch n := r.IntN(40); {
		case n < len(kinds):
			readers = append(readers, kinds[n])
		case n < 15:
			return nil
		case n < 17 && len(readers) > 0:
			return readers[r.IntN(len(readers))]
		default:
			readers = append(readers, strings.NewReader(text))
		}
		return readers[len(readers)-1]
	}
	var grow func(depth int) *folder
	grow = func(depth int) *folder {
		f := &folder{Body: reader(), Pair: [1]file{{"pair", reader()}}, ByName: map[string]file{}}
		if root == nil {
			root = f
		}
		for range r.IntN(3) {
			f.Files = append(f.Files, file{fmt.Sprint(r.IntN(100)), reader()})
		}
		switch r.IntN(12) {
		case 0, 1:
			f.ByName["a"] = file{"a", reader()}
		case 2:
			f.Links = map[string]*folder{"root": root}
		case 3:
			f.Subs = append(f.Subs, f)
		}
		for range r.IntN(depth + 1) {
			f.Subs = append(f.Subs, grow(depth-1))
		}
		return f
	}
	grow(r.IntN(3))
	return root, readers
}

// each visits every folder once. A copy may have stood in for the root, so it knows the
// cycles by their places.
func (f *folder) each(visit func(*folder)) {
	visit(f)
	for _, sub := range f.Subs {
		if sub != f {
			sub.each(visit)
		}
	}
}

// work reads, sorts and writes as the seed says, and returns what it read. It stops after
// so many steps.
func work(root *folder, seed uint64, steps int) (stored string) {
	r := rand.New(rand.NewPCG(seed, 2))
	read := func(name string, body io.Reader) {
		n := int64(r.IntN(30))
		if steps--; steps >= 0 && body != nil {
			stored += fmt.Sprintf("%s=%s;", name, must(io.ReadAll(io.LimitReader(body, n))))
		}
	}
	change := func(f func()) {
		if steps--; r.IntN(8) == 0 && steps >= 0 {
			f()
		}
	}
	root.each(func(f *folder) {
		read("body", f.Body)
		change(func() { slices.SortFunc(f.Files, func(a, b file) int { return strings.Compare(a.Name, b.Name) }) })
		for i := range f.Files {
			read(f.Files[i].Name, f.Files[i].Body)
			if f.Files[i].Body != nil {
				change(func() { f.Files[i].Name += "+" })
			}
		}
		read("pair", f.Pair[0].Body)
		read("a", f.ByName["a"].Body)
		if f.Body != nil {
			change(func() { f.Note += "+" })
		}
	})
	return stored
}

// describe tells which reader is where, and what is left of each.
func describe(root *folder, readers []io.Reader) (text string) {
	root.each(func(f *folder) {
		text += fmt.Sprint(f.Note, slices.Index(readers, f.Body))
		for _, file := range slices.Concat(f.Files, f.Pair[:], slices.Collect(maps.Values(f.ByName))) {
			text += fmt.Sprint(" ", file.Name, ":", slices.Index(readers, file.Body))
		}
	})
	for _, r := range readers {
		text += "|" + string(must(io.ReadAll(r)))
	}
	return text
}

func TestANilErrorLeavesArgumentsAsOneAttemptWould(t *testing.T) {
	const seeds = 3000
	retried := 0
	for seed := range uint64(seeds) {
		once, onceReaders := randomFolder(seed)
		wantStored := work(once, seed, 1000)

		root, readers := randomFolder(seed)
		r, attempts := rand.New(rand.NewPCG(seed, 3)), 0
		stored, err := retry.Wrap1(func(_ ctxT, f *folder) (string, error) {
			if attempts++; attempts == 1 || attempts < 4 && r.IntN(2) == 0 {
				return work(f, seed, r.IntN(8)), errFlaky
			}
			return work(f, seed, 1000), nil
		}, instant())(t.Context(), root)
		if err != nil {
			equal(t, "an error is permanent", retry.IsPermanent(err), true)
			continue
		}
		retried++
		equal(t, fmt.Sprint("what seed ", seed, " stored"), stored, wantStored)
		equal(t, fmt.Sprint("what seed ", seed, " left"), describe(root, readers), describe(once, onceReaders))
		if t.Failed() {
			return
		}
	}
	if retried < seeds/3 {
		t.Errorf("only %d of %d calls were retried to a success", retried, seeds)
	}
}
