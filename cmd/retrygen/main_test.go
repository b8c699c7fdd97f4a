package main

import (
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestMain lets command run this binary as retrygen.
func TestMain(m *testing.M) {
	if os.Getenv("BE_RETRYGEN") != "" {
		main()
		return
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, file, text string) {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func read(file string) string { return string(must(os.ReadFile(file))) }

// userModule copies testdata into a module that uses this checkout of package retry,
// and returns the folder of one of its packages.
func userModule(t *testing.T, pkg string) string {
	dir, root := t.TempDir(), must(filepath.Abs("../.."))
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, "go.mod"), "module example.com/user\ngo 1.26.0\nrequire "+retryPath+" v0.0.0\nreplace "+retryPath+" => \""+filepath.ToSlash(root)+"\"\n")
	return filepath.Join(dir, pkg)
}

// generate splits its arguments at spaces, as go generate does.
func generate(t *testing.T, dir, args string) (report string) {
	t.Helper()
	var out strings.Builder
	if err := run(dir, strings.Fields(args), &out); err != nil {
		t.Fatalf("%s: %v", args, err)
	}
	return oneLine(out.String())
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// command runs retrygen as a process, which must exit with status 0.
func command(t *testing.T, dir, args string) (stdout, stderr string) {
	t.Helper()
	var messages strings.Builder
	cmd := exec.Command(must(os.Executable()), strings.Fields(args)...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "BE_RETRYGEN=1"), &messages
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, &messages)
	}
	return string(out), messages.String()
}

func goCommand(t *testing.T, dir string, args ...string) {
	t.Helper()
	if out, err := exec.Command("go", append([]string{"-C", dir}, args...)...).CombinedOutput(); err != nil {
		t.Errorf("go %s: %v\n%s", args, err, out)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func TestAwkwardTypesCompileAndBehave(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "home")
	report := generate(t, dir, "-type Awkward -only '*' -allow Literals,Send")
	for _, name := range []string{"Store", "Cache", "Ints", "Handler", "lib.Sealed"} {
		generate(t, dir, "-only * -allow * -type "+name)
	}
	mentions(t, generate(t, dir, "-only * -type *example.com/user/lib.Client"), "retries 2 of the 5 methods", "Get is retried Renew is retried",
		"Reveal passes through, because its signature has example.com/user/lib/internal/hidden.Secret")

	for _, name := range []string{"Rows", "Begin", "Watch", "All", "Download"} {
		mentions(t, report, " "+name+" is retried ")
	}
	for _, name := range []string{"ToWriter", "ToFile", "ToBuffer", "FromReader", "FromChannel"} {
		mentions(t, report, " "+name+" passes through, because it takes")
	}
	mentions(t, report, "Select is retried Send", "Row passes through, because its error is inside its result",
		"Count passes through, because its last result is not of type error", "Close passes through, because its first parameter is not a context")

	code := read(filepath.Join(dir, "retrying_awkward.go"))
	mentions(t, code, "// Count passes through, because its last result is not of type error.\nfunc")
	if string(must(format.Source([]byte(code)))) != code || !regexp.MustCompile(`^// Code generated .* DO NOT EDIT\.\n`).MatchString(code) {
		t.Errorf("want formatted code under the standard line, got:\n%s", code)
	}
	if generate(t, dir, "-type Awkward -only * -allow Literals,Send"); read(filepath.Join(dir, "retrying_awkward.go")) != code {
		t.Error("a second run wrote other bytes")
	}
	goCommand(t, dir, "vet")
	goCommand(t, dir, "test")
}

func TestCodeFromTheReleasedGeneratorStillWorks(t *testing.T) {
	t.Parallel()
	goCommand(t, userModule(t, "released"), "test")
}

func TestADashWritesToStandardOutput(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "small")
	file := filepath.Join(dir, "retrying_store.go")
	generate(t, dir, "-type Store -only Get")
	want := read(file)
	write(t, file, "") // as a shell does before it runs "retrygen -o - > file"

	code, report := command(t, dir, "-type Store -only Get -o -")
	if code != want {
		t.Errorf("got:\n%s\nwant the file's code alone", code)
	}
	mentions(t, report, "retries 1 of")
	if entries := must(os.ReadDir(dir)); len(entries) != 2 || read(file) != "" {
		t.Errorf("a file was written: %v", entries)
	}
}

func TestPatternsAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "small")
	for _, args := range []string{"-only 'Put*,Get' -skip PutAll", "-only 'Put*, Get' -skip='PutAll'", "-only Put;Get", "-only Put -only Get"} {
		mentions(t, generate(t, dir, args+" -type Store -name Test"), "retrying_test_gen.go: RetryingTest retries 2 of")
	}
}

func TestStaleOutputIsReplaced(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "small")
	write(t, filepath.Join(dir, "use.go"), "package small\nvar _ Store = NewRetryingStore(nil, nil)\ntype user struct{ *RetryingStore }\n")
	file := filepath.Join(dir, "retrying_store.go")
	write(t, file, header+"\r\n\r\npackage renamed\r\nimport \"example.com/gone\"\r\n<<<<<<< a conflict")
	generate(t, dir, "-type Store -only Get")
	mentions(t, read(file), "func NewRetryingStore(")
}

func TestALinkIsNotReplaced(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "small")
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	write(t, target, header)
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	err := run(dir, []string{"-type", "Store", "-only", "Get", "-o", link}, new(strings.Builder))
	if err == nil || must(os.Lstat(link)).Mode().IsRegular() || read(target) != header {
		t.Errorf("got %v, want an error, with the link and its target left as they were", err)
	}
}

func TestAFailedRunSaysWhyAndChangesNothing(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "small")
	generate(t, dir, "-type Store -only Get")
	before := read(filepath.Join(dir, "retrying_store.go")) + read(filepath.Join(dir, "small.go"))
	fails := func(args, want string) {
		t.Helper()
		err := run(dir, strings.Fields(args), new(strings.Builder))
		if err == nil {
			t.Fatalf("%s: no error", args)
		}
		mentions(t, err.Error(), want)
		if read(filepath.Join(dir, "retrying_store.go"))+read(filepath.Join(dir, "small.go")) != before {
			t.Fatalf("%s changed a file", args)
		}
	}
	for args, want := range map[string]string{
		"-type Store":                                             "-only is required",
		"-only *":                                                 "-type is required",
		"-type Stoer -only *":                                     "has no type Stoer; did you mean Store?",
		"-type Store -only Get,put*":                              "-only put* matches no method (letter case counts); did you mean Put",
		"-type Store -only * -skip Delete*":                       "-skip Delete* matches no method",
		"-type Store -only * -allow Delete*":                      "-allow Delete* matches no method",
		"-type Store -only Count -allow Count":                    "none of the chosen methods can be retried",
		"-type Store -only Get -o .":                              "is not a regular file",
		"-type Store -only Get Put":                               `"Put" follows no flag`,
		"-type Store -only [":                                     "syntax error in pattern",
		"-type Store -only Count":                                 "none of the chosen methods can be retried",
		"-type Store -only Get -o small.go":                       "was not written by retrygen",
		"-type Store -only Get -name a-b":                         "-name is",
		"-type lib.Client -only *":                                "give its whole import path",
		"-type Cache[int] -only *":                                "declare an alias",
		"-type Number -only *":                                    "is a constraint",
		"-type example.com/user/gone.T -only *":                   "does not load",
		"-type example.com/user/lib/internal/hidden.Base -only *": "cannot name",
	} {
		fails(args, want)
	}
	for code, want := range map[string]string{
		"func broken( {":               "does not load",
		"type Other interface{ Gone }": "undefined: Gone",
		"type RetryingStore int":       "pick another name with -name",
	} {
		write(t, filepath.Join(dir, "more.go"), "package small\n"+code)
		fails("-type Store -only Get", want)
	}
}
