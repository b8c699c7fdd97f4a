// Retrygen writes a type that wraps a whole client, and retries the methods that
// you choose.
//
// Usage:
//
//	//go:generate go tool retrygen -type Querier -only 'Get*,List*'
//
// That writes retrying_querier.go in the current package, with the type
// RetryingQuerier and its constructor NewRetryingQuerier, and prints what it did
// with each method. The flags are:
//
//	-type   an interface or a concrete type: Name, or import/path.Name
//	-only   the methods to retry, as patterns; '*' means all. It is required, so
//	        that nobody retries a write by accident
//	-skip   methods to take out of that choice
//	-allow  chosen methods to retry although retrygen cannot see that their
//	        arguments are safe to use again, such as one that takes a function
//	-name   what follows "Retrying" in the new type's name; by default the type's own
//	-o      the file to write, or - for standard output
//
// The exit status is 1 after any error, and the old file is then left as it was.
package main

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"go/build"
	"go/token"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	if err := run(".", os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "retrygen:", err)
		os.Exit(1)
	}
}

type options struct {
	typeName, name, output string
	choice
}

// run generates for the package in dir, and writes its report to out. With -o -
// the code goes there instead, and the report to standard error.
func run(dir string, args []string, out io.Writer) error {
	o, err := parseFlags(args, out)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	}
	if err != nil {
		return err
	}
	src, err := load(dir, o.typeName)
	if err != nil {
		return err
	}
	name := cmp.Or(o.name, upperFirst(src.object.Name()))
	w, err := newWrapper(src, name, o.choice)
	if err != nil {
		return err
	}
	code, err := w.render()
	if err != nil {
		return err
	}
	if w.retried() == 0 {
		// This is no error, so that a stricter retrygen does not stop a build that worked.
		fmt.Fprintf(os.Stderr, "retrygen: warning: %s retries nothing, because no chosen method has arguments that are visibly safe to use again; name those that you know to be safe in -allow\n", w.name)
	}
	if o.output == "-" {
		fmt.Fprint(os.Stderr, w.report())
		_, err := out.Write(code)
		return err
	}
	file := cmp.Or(o.output, fileFor(name))
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	if err := replaceFile(file, code); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s: %s", file, w.report())
	return err
}

func parseFlags(args []string, out io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("retrygen", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.typeName, "type", "", "the `type` to wrap: Name, or import/path.Name")
	flags.Func("only", "the methods to retry, as `patterns` such as 'Get*,List*'; '*' means all", o.only.add)
	flags.Func("skip", "`patterns` of methods to take out of that choice", o.skip.add)
	flags.Func("allow", "`patterns` of chosen methods to retry although their arguments are not visibly safe to use again", o.allow.add)
	flags.StringVar(&o.name, "name", "", "the `name` that follows Retrying in the new type's (default: the type's own)")
	flags.StringVar(&o.output, "o", "", "the `file` to write, or - for standard output (default retrying_NAME.go)")
	err = flags.Parse(unquote(args))
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintln(out, "usage: retrygen -type TYPE -only PATTERNS [flags]")
		flags.SetOutput(out)
		flags.PrintDefaults()
	case err != nil:
		err = fmt.Errorf("%w (see retrygen -h)", err)
	case flags.NArg() > 0:
		err = fmt.Errorf("%q follows no flag; put a list of patterns in quotes, as in -only 'Get*,List*'", flags.Arg(0))
	case o.typeName == "":
		err = errors.New("-type is required: the interface or type to wrap")
	case len(o.only) == 0:
		err = errors.New("-only is required, so that no write is retried by accident: name the methods, as in -only 'Get*,List*', or '*' for all")
	case !token.IsIdentifier("Retrying" + o.name):
		err = fmt.Errorf("-name is %q, want letters and digits", o.name)
	}
	return o, err
}

// unquote does for single quotes what a shell would. go generate passes them on,
// and splits the text between them at its spaces.
func unquote(args []string) (words []string) {
	open := false
	for _, arg := range args {
		word := strings.ReplaceAll(arg, "'", "")
		if open {
			words[len(words)-1] += " " + word
		} else {
			words = append(words, word)
		}
		open = open != (strings.Count(arg, "'")%2 == 1)
	}
	return words
}

// fileFor returns the default file for a name. It avoids endings such as _test.go
// and _windows.go, which mean something to the go command.
func fileFor(name string) string {
	stem := "retrying_" + strings.ToLower(name)
	if !matches(build.Context{}, stem+".go", nil) || strings.HasSuffix(stem, "_test") {
		return stem + "_gen.go"
	}
	return stem + ".go"
}

const header = "// Code generated by retrygen. DO NOT EDIT."

// isReplaceable reports whether retrygen wrote code, perhaps under a licence that was
// put on top. It is also true of an empty file, which is what a shell makes of the
// old output before it runs "retrygen -o - > file".
func isReplaceable(code []byte) bool {
	for line := range bytes.Lines(bytes.TrimPrefix(code, []byte("\uFEFF"))) {
		if string(bytes.TrimSpace(line)) == header {
			return true
		}
		if bytes.HasPrefix(line, []byte("package ")) {
			break
		}
	}
	return len(code) == 0
}

// replaceFile writes code in one step, so that a failure leaves the old file whole.
func replaceFile(file string, code []byte) error {
	// Renaming would replace a link itself, such as /dev/stdout, and not write through it.
	if info, err := os.Lstat(file); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name one with -o, or give -o - for standard output", file)
	}
	old, err := os.ReadFile(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !isReplaceable(old):
		return fmt.Errorf("%s was not written by retrygen, so it is left alone; pick another file with -o", file)
	case bytes.Equal(old, code):
		return nil
	}
	temp, err := os.CreateTemp(filepath.Dir(file), ".retrygen-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(code)
	if err := errors.Join(err, temp.Chmod(0o644), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), file)
}
