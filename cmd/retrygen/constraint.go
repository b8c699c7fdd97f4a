package main

import (
	"go/ast"
	"go/build"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// In this file, a nil constraint.Expr is one that every build meets.

// availability says which builds have a package, and each of its declarations.
type availability struct {
	pkg constraint.Expr
	// The keys are "Type" and "Type.Method". Those of files with no constraint are left out.
	decls map[string]constraint.Expr
}

// availabilityOf reads p's files, with those that the current build leaves out.
func availabilityOf(p *packages.Package) availability {
	var all []constraint.Expr
	declaring := map[string][]constraint.Expr{}
	for _, name := range slices.Sorted(slices.Values(slices.Concat(p.GoFiles, p.IgnoredFiles))) {
		code, err := os.ReadFile(name)
		if err != nil || filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || isReplaceable(code) {
			continue // loading reports a file that matters and cannot be read
		}
		x := fileConstraint(name, code)
		if slices.Contains(tagsIn(x), "ignore") {
			continue
		}
		all = append(all, x)
		if x != nil {
			for _, key := range declarations(code) {
				declaring[key] = append(declaring[key], x)
			}
		}
	}
	a := availability{anyOf(all), map[string]constraint.Expr{}}
	for key, list := range declaring {
		a.decls[key] = anyOf(list)
	}
	return a
}

// fileConstraint joins what a file's //go:build line and its name ask for.
func fileConstraint(name string, code []byte) constraint.Expr {
	var parts []constraint.Expr
	file, _ := parser.ParseFile(token.NewFileSet(), name, code, parser.PackageClauseOnly|parser.ParseComments)
	for _, group := range file.Comments {
		for _, line := range group.List {
			if x, err := constraint.Parse(line.Text); err == nil && constraint.IsGoBuild(line.Text) {
				parts = append(parts, x)
			}
		}
	}
	// The name asks for as few of its last words as make it match.
	base := filepath.Base(name)
	stem, _, _ := strings.Cut(base, ".")
	words, n := strings.Split(stem, "_"), 0
	for n < len(words) && !matches(build.Context{BuildTags: words[len(words)-n:]}, base, nil) {
		n++
	}
	for _, word := range words[len(words)-n:] {
		parts = append(parts, &constraint.TagExpr{Tag: word})
	}
	return allOf(parts...)
}

// declarations returns the types and methods in code, as "Type" and "Type.Method".
func declarations(code []byte) (keys []string) {
	file, _ := parseDeclarations(token.NewFileSet(), "", code)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv.NumFields() == 1 {
				keys = append(keys, firstName(node.Recv.List[0].Type)+"."+node.Name.Name)
			}
		case *ast.TypeSpec:
			keys = append(keys, node.Name.Name)
			if iface, ok := node.Type.(*ast.InterfaceType); ok {
				for _, method := range iface.Methods.List {
					keys = append(keys, node.Name.Name+"."+firstName(method))
				}
			}
		}
		return true
	})
	return keys
}

func firstName(root ast.Node) string {
	for node := range ast.Preorder(root) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}

// matches reports whether a build includes a file with this name and constraint.
func matches(c build.Context, name string, x constraint.Expr) bool {
	c.OpenFile = func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(buildLine(x) + "package p")), nil
	}
	match, _ := c.MatchFile("", name)
	return match
}

func buildLine(x constraint.Expr) string {
	if x == nil {
		return ""
	}
	return "//go:build " + x.String() + "\n\n"
}

// tagsFor returns build tags with which this platform meets x, if there are any.
func tagsFor(x constraint.Expr) (tags []string, ok bool) {
	c := build.Default
	for _, tags := range subsets(slices.DeleteFunc(tagsIn(x), isSetByGo)) {
		c.BuildTags = tags
		if matches(c, "p.go", x) {
			return tags, true
		}
	}
	return nil, false
}

// isSetByGo reports whether a tag describes the platform or the toolchain.
func isSetByGo(tag string) bool {
	return !matches(build.Context{}, "p_"+tag+".go", nil) || strings.Contains(tag, ".") ||
		slices.Contains([]string{"unix", "cgo", "gc", "gccgo"}, tag)
}

func allOf(list ...constraint.Expr) (all constraint.Expr) {
	seen := map[string]bool{}
	for _, x := range list {
		if x == nil || seen[x.String()] {
			continue
		}
		seen[x.String()] = true
		if all != nil {
			x = &constraint.AndExpr{X: all, Y: x}
		}
		all = x
	}
	return all
}

// anyOf returns nil where the alternatives cover every build, as a tag and its
// negation do.
func anyOf(list []constraint.Expr) (either constraint.Expr) {
	if len(list) == 0 || slices.Contains(list, nil) {
		return nil
	}
	seen := map[string]bool{}
	for _, x := range list {
		if seen[x.String()] {
			continue
		}
		seen[x.String()] = true
		if either != nil {
			x = &constraint.OrExpr{X: either, Y: x}
		}
		either = x
	}
	tags := tagsIn(either)
	fails := func(set []string) bool {
		return !either.Eval(func(tag string) bool { return slices.Contains(set, tag) })
	}
	if len(tags) <= maxTags && !slices.ContainsFunc(subsets(tags), fails) {
		return nil
	}
	return either
}

func tagsIn(x constraint.Expr) (tags []string) {
	if x != nil {
		x.Eval(func(tag string) bool { // Eval visits every tag
			tags = append(tags, tag)
			return false
		})
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// maxTags bounds the search through every combination of tags.
const maxTags = 12

// subsets returns each subset of the first maxTags tags, after all of its own subsets.
func subsets(tags []string) [][]string {
	sets := [][]string{nil}
	for _, tag := range tags[:min(len(tags), maxTags)] {
		for _, set := range sets {
			sets = append(sets, append(slices.Clip(set), tag))
		}
	}
	return sets
}
