package binary_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/robustretry/retry/integration/internal/kit"
)

// Some uses of reflection make the linker keep every exported method, and net/http
// adds 2 MB. A small program that uses package retry must pay for neither.
func TestASmallProgramStaysSmall(t *testing.T) {
	dir := t.TempDir()
	source, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "program")
	kit.Check(t, os.WriteFile(source, []byte(`package main

import (
	"context"

	"github.com/robustretry/retry"
)

type failure struct{}

func (failure) Error() string { return "" }

//go:noinline
func (failure) NeverCalled() { println() }

func main() {
	_ = retry.WrapFunc(func(context.Context) error { return failure{} }, retry.Recommended())(context.Background())
}
`), 0o600))
	if out, err := exec.Command("go", "build", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	symbols := string(kit.Must(exec.Command("go", "tool", "nm", program).Output()))
	for symbol, kept := range map[string]bool{"main.failure.Error": true, "NeverCalled": false, "net/http.": false} {
		kit.Want(t, symbol, strings.Contains(strings.ReplaceAll(symbols, "(*failure)", "failure"), symbol), kept)
	}
}
