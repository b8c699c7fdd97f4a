package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheOutputCarriesTheBuildConstraint(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "tagged")
	for _, row := range []struct{ why, pkg, typ, want string }{
		{"the type has a tag", "tagged", "Store", "integration && !short"},
		{"one method has a tag", "tagged", "Conn", "!lite"},
		{"every build has the type", "tagged", "Either", ""},
		{"another package's type has a tag", "small", "example.com/user/tagged.Store", "integration && !short"},
		{"the whole package has a tag", "alltagged", "example.com/user/small.Store", "e2e"},
	} {
		home := filepath.Join(dir, "..", row.pkg)
		name := row.typ[strings.LastIndex(row.typ, ".")+1:]
		generate(t, home, "-only Get -type "+row.typ)
		_, got, _ := strings.Cut(read(filepath.Join(home, fileFor(name))), "//go:build ")
		if got, _, _ := strings.Cut(got, "\n"); got != row.want {
			t.Errorf("%s: got the constraint %q, want %q", row.why, got, row.want)
		}
	}
	for _, tags := range []string{"", "integration,lite,e2e"} {
		goCommand(t, filepath.Dir(dir), "build", "-tags="+tags, "./tagged", "./small", "./allta...")
	}
}

func TestATypeOfAnotherPlatform(t *testing.T) {
	dir := userModule(t, "tagged")
	err := run(dir, strings.Fields("-type Pipe -only Get"), new(strings.Builder))
	if err == nil {
		t.Fatal("no error")
	}
	mentions(t, err.Error(), "plan9 && arm", "GOOS")

	t.Setenv("GOOS", "plan9")
	t.Setenv("GOARCH", "arm")
	code, _ := command(t, dir, "-type Pipe -only Get -o -")
	mentions(t, code, "//go:build plan9 && arm\n")
}
