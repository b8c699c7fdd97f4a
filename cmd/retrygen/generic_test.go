//go:build go1.27

package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAGenericMethodPassesThrough(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "generic")
	mod := filepath.Join(dir, "..", "go.mod")
	write(t, mod, strings.Replace(read(mod), "go 1.26.0", "go 1.27.0", 1))
	for _, name := range []string{"Client", "Table"} {
		mentions(t, generate(t, dir, "-only * -allow * -type "+name), "Get is retried", "Map passes through, because it has type parameters")
	}
	goCommand(t, dir, "test")
}
