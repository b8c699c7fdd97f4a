package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fenced   = regexp.MustCompile("(?s)```.*?```")
	codeSpan = regexp.MustCompile("`[^`]*`")
	link     = regexp.MustCompile(`\]\(([^)]*)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInID  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its blocks of code.
func prose(root fs.FS, name string) (string, error) {
	text, err := fs.ReadFile(root, name)
	return fenced.ReplaceAllString(string(text), ""), err
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(notInID.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

// Each link in the manual must lead to a file of the repository, and to a heading
// if it names one. The README must link to every page.
func TestEveryLinkResolves(t *testing.T) {
	root := os.DirFS("../..")
	pages, err := fs.Glob(root, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	pages = append(pages, "CHANGELOG.md", "README.md")
	inReadme := map[string]bool{"README.md": true}
	for _, name := range pages {
		page, err := prose(root, name)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(page, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if name == "README.md" {
				inReadme[target] = true
			}
			if _, err := fs.Stat(root, target); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			} else if anchor != "" {
				if text, err := prose(root, target); err != nil || !slices.Contains(anchors(text), anchor) {
					t.Errorf("%s links to %s, which is no heading", name, match[1])
				}
			}
		}
	}
	for _, name := range pages {
		if !inReadme[name] {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}
