package neterr

import (
	"go/build"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGoStillUsesEachWording(t *testing.T) {
	for _, w := range wordings {
		if lost, _ := LostInWords(w.words); w.rest == nil && !lost {
			t.Errorf("%q is not transient", w.words)
		}
		if w.source == "" {
			continue // other tests have the real client produce it
		}
		source, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", w.source))
		if err != nil || !strings.Contains(string(source), `"`+w.words) {
			t.Errorf("%q is not in %s (%v); find the new words", w.words, w.source, err)
		}
	}
}
