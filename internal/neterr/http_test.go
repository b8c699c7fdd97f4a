package neterr

import (
	"go/build"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// No test can make net/http give this error at will, as retryhttp's tests do for the others.
func TestGoStillSaysThatAConnIsClosed(t *testing.T) {
	const words = "http2: client conn is closed"
	if lost, _ := LostInWords(words); !lost {
		t.Errorf("%q is not transient", words)
	}
	for _, file := range []string{"net/http/h2_bundle.go", "net/http/internal/http2/transport.go"} { // Go 1.26, and later
		source, _ := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", file))
		if strings.Contains(string(source), strconv.Quote(words)) {
			return
		}
	}
	t.Errorf("%q is not in Go's source; find the new words", words)
}
