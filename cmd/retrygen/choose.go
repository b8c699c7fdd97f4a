package main

import (
	"fmt"
	"go/types"
	"path"
	"slices"
	"strings"
)

// A choice is what the flags say about methods.
type choice struct{ only, skip, allow patterns }

// patterns are the value of -only, -skip or -allow, in the syntax of path.Match.
type patterns []string

func (p *patterns) add(list string) error {
	for pattern := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune(",;| \t\r\n\"", r) }) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%s: %w", pattern, err)
		}
		*p = append(*p, pattern)
	}
	return nil
}

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// check refuses a pattern that matches none of the names, since it is a slip.
func (p patterns) check(flag string, names []string) error {
	for _, pattern := range p {
		if !slices.ContainsFunc(names, patterns{pattern}.match) {
			return fmt.Errorf("%s %s matches no method (letter case counts)%s", flag, pattern, suggest(strings.Trim(pattern, "*"), names))
		}
	}
	return nil
}

// cannotRetry returns the reason why a method with this signature must pass
// through whatever the flags say, or "".
func cannotRetry(sig *types.Signature) string {
	params, results := slices.Collect(sig.Params().Variables()), slices.Collect(sig.Results().Variables())
	returnsError := len(results) > 0 && types.Identical(results[len(results)-1].Type(), errorType)
	switch {
	case !returnsError && len(results) == 1 && hasMethod(results[0].Type(), "Err"):
		return errorInside
	case len(params) == 0 || !isNamed(params[0].Type(), "context", "Context"):
		return "its first parameter is not a context"
	case !returnsError:
		return "its last result is not of type error"
	}
	return ""
}

const errorInside = "its error is inside its result"

var errorType, anyType = types.Universe.Lookup("error").Type(), types.Universe.Lookup("any").Type()

func isNamed(t types.Type, path, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == name && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == path
}

func isChan(t types.Type) bool {
	_, ok := t.Underlying().(*types.Chan)
	return ok
}

// isIterator reports whether t is a function that can be ranged over.
func isIterator(t types.Type) bool {
	sig, ok := t.Underlying().(*types.Signature)
	if !ok || sig.Params().Len() != 1 || sig.Results().Len() != 0 {
		return false
	}
	yield, ok := sig.Params().At(0).Type().Underlying().(*types.Signature)
	return ok && yield.Results().Len() == 1 && types.Identical(yield.Results().At(0).Type(), types.Typ[types.Bool])
}

// methodsOf returns the methods of a variable of type t, those of *t included.
func methodsOf(t types.Type) *types.MethodSet {
	if _, isPointer := t.Underlying().(*types.Pointer); isPointer || types.IsInterface(t) {
		return types.NewMethodSet(t)
	}
	return types.NewMethodSet(types.NewPointer(t))
}

func hasMethod(t types.Type, name string) bool { return methodsOf(t).Lookup(nil, name) != nil }

// hasIO reports whether t has a method with this name that takes bytes first, as
// those of io.Reader and io.Writer do.
func hasIO(t types.Type, name string) bool {
	method := methodsOf(t).Lookup(nil, name)
	if method == nil {
		return false
	}
	params := method.Type().(*types.Signature).Params()
	return params.Len() > 0 && types.Identical(params.At(0).Type(), types.NewSlice(types.Typ[types.Byte]))
}

// brief returns t for a message, on one line.
func brief(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }
