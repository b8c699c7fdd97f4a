package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// Each Go snippet in the manual must stand, but for white space, in a Go file
// that the tests compile.
func TestEverySnippetIsTakenFromCode(t *testing.T) {
	var code strings.Builder
	pages := map[string]string{}
	root := os.DirFS("../..")
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if ext := path.Ext(name); err != nil || ext != ".go" && ext != ".md" {
			return err
		}
		text, err := fs.ReadFile(root, name)
		if path.Ext(name) == ".md" {
			pages[name] = string(text)
		} else {
			code.Write(text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}

	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	all, snippets := squeeze(code.String()), 0
	for name, page := range pages {
		for _, match := range regexp.MustCompile("(?s)```go\\s(.*?)```").FindAllStringSubmatch(page, -1) {
			if snippets++; !strings.Contains(all, squeeze(match[1])) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", name, match[1])
			}
		}
	}
	if snippets == 0 {
		t.Error("found no snippets")
	}
}
