package retrytest

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/robustretry/retry/internal/hook"
)

// pointName returns the name of a point, given what the product calls it and its call.
func pointName(kind hook.Kind, name, call string) string {
	switch kind {
	case hook.Begin:
		return call + "_BEGIN"
	case hook.Commit:
		return call + "_COMMIT"
	}
	return cmp.Or(name, call)
}

// plain returns name in a form that needs no quoting, in a shell or as a -run pattern. It turns
// "billing.(*Client).Charge" into "billing.Client.Charge", and "GET /a/b" into "GET_a_b".
func plain(name string) string {
	name = strings.NewReplacer("(*", "", ")", "", "[...]", "").Replace(name)
	words := strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	})
	return cmp.Or(strings.Join(words, "_"), "call")
}

// paths tells the ids in the paths of HTTP requests from the rest.
type paths struct {
	fixed     map[string]bool // the parts that both runs with no fault had
	beforeIDs map[string]bool // the beginnings of names that an id has followed in those runs
}

// learnPaths finds the ids as the parts that differ between two runs.
func learnPaths(a, b *run) *paths {
	p := &paths{fixed: partsIn(a), beforeIDs: map[string]bool{}}
	others := partsIn(b)
	for part := range p.fixed {
		p.fixed[part] = others[part]
	}
	for _, r := range []*run{a, b} {
		for _, v := range r.visits {
			if isHTTP(v) {
				withoutIDs(v.name, func(before, part string) bool {
					p.beforeIDs[before] = p.beforeIDs[before] || !p.fixed[part]
					return !p.fixed[part]
				})
			}
		}
	}
	return p
}

func isHTTP(v *visit) bool { return v.kind == hook.HTTP || v.kind == hook.Download }

func partsIn(r *run) map[string]bool {
	parts := map[string]bool{}
	for _, v := range r.visits {
		if isHTTP(v) {
			for part := range strings.SplitSeq(v.name, "/") {
				parts[part] = true
			}
		}
	}
	return parts
}

// nameOf returns the name of v's point, as a run's name has it.
func (p *paths) nameOf(v *visit) string {
	if !isHTTP(v) {
		return plain(v.name)
	}
	// A path that only a fault reaches has no second run to be compared with. There a part
	// is an id if it is as long as random ones are.
	const shortestRandom = 20
	return plain(withoutIDs(v.name, func(before, part string) bool {
		return !p.fixed[part] && (p.beforeIDs[before] || len(part) >= shortestRandom)
	}))
}

// withoutIDs returns a request's method and path, with "ID" for each number and each part that
// isID picks. That gets the path before the part, which has no ids either.
func withoutIDs(request string, isID func(before, part string) bool) string {
	method, path, _ := strings.Cut(request, " ")
	name := ""
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if strings.Trim(part, "0123456789") == "" || isID(name, part) {
			part = "ID"
		}
		name += "/" + part
	}
	return method + name
}
