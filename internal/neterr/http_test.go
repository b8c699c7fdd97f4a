package neterr

import (
	"errors"
	"go/build"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGoStillUsesEachWording(t *testing.T) {
	for _, w := range wordings {
		if w.rest == nil && !Transient(errors.New(w.words)) {
			t.Errorf("%q is not transient", w.words)
		}
		if w.source == "" {
			continue // the module integration tries it on the real client
		}
		source, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", w.source))
		if err != nil || !strings.Contains(string(source), `"`+w.words) {
			t.Errorf("%q is not in %s (%v); find the new words", w.words, w.source, err)
		}
	}
}
