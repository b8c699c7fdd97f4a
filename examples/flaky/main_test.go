package main

import (
	"strings"
	"testing"
)

func TestRunRetriesAndThenAnswers(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"name=main.(*Client).price", "EOF", "deadline exceeded", "503", "tea costs 250", "not retried: unicorn"} {
		// A test binary knows this package by its directory.
		if !strings.Contains(strings.ReplaceAll(out.String(), "flaky.", "main."), want) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}
