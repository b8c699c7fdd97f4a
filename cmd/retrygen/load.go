package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A source is the type to wrap, and the package that is to get the wrapper.
type source struct {
	object *types.TypeName
	home   *types.Package
	builds constraint.Expr // those that have that package, the type and all its methods
}

// load finds typeName, as seen from the package in dir.
func load(dir, typeName string) (source, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return source{}, err
	}
	typeName = strings.TrimLeft(strings.TrimSpace(typeName), "*")
	if strings.Contains(typeName, "[") {
		return source{}, fmt.Errorf("-type is %s, want no type arguments; name the generic type, or declare an alias for this one", typeName)
	}
	path, name := "", typeName
	if dot := strings.LastIndex(typeName, "."); dot >= 0 {
		path, name = typeName[:dot], typeName[dot+1:]
	}

	home, from, err := loadPackages(dir, path, nil)
	if err != nil {
		return source{}, err
	}
	declared := availabilityOf(from)
	needs := []constraint.Expr{availabilityOf(home).pkg, declared.decls[name]}
	if builds := allOf(needs...); builds != nil && (len(home.GoFiles) == 0 || lookupType(from, name) == nil) {
		// go generate does not pass its -tags on, so they are worked out from the files.
		tags, ok := tagsFor(builds)
		if !ok {
			return source{}, fmt.Errorf("%s needs a build with %s; set GOOS and GOARCH for retrygen to match", typeName, builds)
		}
		home, from, err = loadPackages(dir, path, []string{"-tags=" + strings.Join(tags, ",")})
		if err != nil {
			return source{}, err
		}
	}
	if err := checkPackages(home, from, dir, path); err != nil {
		return source{}, err
	}
	object := lookupType(from, name)
	if object == nil {
		return source{}, fmt.Errorf("package %s has no type %s%s", from.PkgPath, name, suggest(name, typeNames(from.Types)))
	}
	for method := range methodsOf(object.Type()).Methods() {
		if m := method.Obj().(*types.Func); m.Pkg() == from.Types && (m.Exported() || from == home) {
			needs = append(needs, declared.decls[receiverName(m)+"."+m.Name()])
		}
	}
	return source{object, home.Types, allOf(needs...)}, nil
}

func lookupType(p *packages.Package, name string) *types.TypeName {
	if p.Types == nil {
		return nil
	}
	object, _ := p.Types.Scope().Lookup(name).(*types.TypeName)
	return object
}

// receiverName returns the name of the type that declares a method, or "".
func receiverName(method *types.Func) string {
	if named, ok := types.Unalias(pointee(method.Signature().Recv().Type())).(*types.Named); ok {
		return named.Obj().Name()
	}
	return ""
}

// loadPackages returns the package in dir, and the one that path names. An empty
// path means the first. Either may have faults, or no file in this build.
func loadPackages(dir, path string, flags []string) (home, from *packages.Package, err error) {
	config := &packages.Config{
		Dir:        dir,
		BuildFlags: flags,
		Mode:       packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps | packages.NeedSyntax | packages.NeedTypes,
		Overlay:    blankOurFiles(dir),
		ParseFile:  parseDeclarations,
	}
	patterns := []string{"."}
	if path != "" {
		patterns = append(patterns, path)
	}
	roots, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, nil, err
	}
	at := slices.IndexFunc(roots, func(p *packages.Package) bool { return sameDir(p.Dir, dir) })
	if at < 0 {
		return nil, nil, noPackage(dir)
	}
	home, from = roots[at], roots[len(roots)-1-at]
	if from.Name == "" {
		from = importedAs(home, path, from)
	}
	return home, from, nil
}

func noPackage(dir string) error {
	return fmt.Errorf("%s holds no Go package of a module to generate into", dir)
}

// checkPackages returns what is wrong with the results of loadPackages, or nil.
func checkPackages(home, from *packages.Package, dir, path string) error {
	switch {
	case home.Name == "":
		return noPackage(dir)
	case from.Name == "" && !strings.Contains(path, "/"):
		return fmt.Errorf("package %s does not load, and this package imports none of that name; give its whole import path", path)
	}
	return cmp.Or(loadError(home), loadError(from))
}

func sameDir(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// importedAs returns the one import of home that has the name, as s3 in "s3.Client",
// or else fallback.
func importedAs(home *packages.Package, name string, fallback *packages.Package) *packages.Package {
	var found []*packages.Package
	for _, p := range home.Imports {
		if p.Name == name {
			found = append(found, p)
		}
	}
	if len(found) == 1 {
		return found[0]
	}
	return fallback
}

// blankOurFiles hides earlier output, which may be stale and no longer compile.
func blankOurFiles(dir string) map[string][]byte {
	overlay := map[string][]byte{}
	entries, _ := os.ReadDir(dir) // loading will report any error
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if filepath.Ext(file) != ".go" {
			continue
		}
		if code, err := os.ReadFile(file); err == nil && isReplaceable(code) {
			overlay[file] = []byte("//go:build ignore\n\npackage ignored\n")
		}
	}
	return overlay
}

// parseDeclarations drops the bodies of functions. They cannot change a signature,
// checking them is slow, and they are where a package uses the code that is not yet
// generated.
func parseDeclarations(fset *token.FileSet, name string, code []byte) (*ast.File, error) {
	file, err := parser.ParseFile(fset, name, code, parser.SkipObjectResolution)
	if file != nil {
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok {
				f.Body = nil
			}
		}
	}
	return file, err
}

// loadError returns what is wrong with p's declarations, or nil.
func loadError(p *packages.Package) error {
	var faults []string
	for _, e := range p.Errors {
		if e.Kind != packages.TypeError {
			faults = append(faults, strings.TrimPrefix(e.Error(), "-: "))
		}
	}
	for _, e := range p.TypeErrors {
		// Soft errors, such as an unused import, come of dropping the bodies.
		notYetGenerated := strings.HasPrefix(e.Msg, "undefined: Retrying") || strings.HasPrefix(e.Msg, "undefined: NewRetrying")
		if !e.Soft && !notYetGenerated {
			faults = append(faults, e.Error())
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("package %s does not load:\n\t%s", p.ID, strings.Join(faults[:min(len(faults), 10)], "\n\t"))
}

func typeNames(p *types.Package) []string {
	return slices.DeleteFunc(p.Scope().Names(), func(name string) bool {
		_, isType := p.Scope().Lookup(name).(*types.TypeName)
		return !isType
	})
}

// suggest returns "; did you mean …?" with the names that are near to name, or "".
func suggest(name string, names []string) string {
	name = strings.ToLower(name)
	distanceTo := func(other string) int { return distance(name, strings.ToLower(other)) }
	near := slices.DeleteFunc(slices.Clone(names), func(other string) bool {
		return distanceTo(other) > max(len(name)/3, 2) && !strings.Contains(strings.ToLower(other), name)
	})
	if len(near) == 0 {
		return ""
	}
	slices.SortStableFunc(near, func(a, b string) int { return distanceTo(a) - distanceTo(b) })
	return "; did you mean " + strings.Join(near[:min(len(near), 3)], " or ") + "?"
}

// distance is the number of bytes to add, drop or change to make a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
