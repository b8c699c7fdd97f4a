package main

import (
	"go/types"
	"slices"
	"strings"
)

// unsafeArgument says which of the parameters after the context a retry might not
// get as the first attempt did, and why. It returns "" if all are visibly safe.
func unsafeArgument(sig *types.Signature) string {
	for i, param := range slices.Collect(sig.Params().Variables())[1:] {
		t := param.Type()
		if sig.Variadic() && i == sig.Params().Len()-2 {
			t = t.(*types.Slice).Elem()
			if isOption(t) {
				continue
			}
		}
		if why := (inspection{}).check(t, place{}); why != "" {
			return "it takes " + why
		}
	}
	return ""
}

// isOption reports whether ...t is a list of options, or ...any. An option that is a
// function takes what it configures, which a function that produces items does not.
func isOption(t types.Type) bool {
	if sig, isFunc := t.Underlying().(*types.Signature); isFunc {
		return sig.Params().Len() > 0 && !isIterator(t)
	}
	return types.IsInterface(t) && !isStream(t)
}

// A place is where in an argument a type stands.
type place struct {
	fields []string // that lead to it
	inList bool     // it is inside a slice, an array or a map
	hidden bool     // package retry cannot look there, so it cannot replay a reader
}

func (at place) inField() bool { return len(at.fields) > 0 }

func (at place) enter(field *types.Var) place {
	_, isStruct := pointee(field.Type()).Underlying().(*types.Struct)
	at.fields = append(slices.Clip(at.fields), field.Name())
	visible := field.Exported() || field.Embedded() && isStruct
	at.hidden = at.hidden || !visible
	return at
}

func (at place) refuse(t types.Type, why string) string {
	if at.inField() {
		return brief(t) + " in the field " + strings.Join(at.fields, ".") + ", which " + why
	}
	return brief(t) + ", which " + why
}

// An inspection holds what has been looked at in one argument, since types may hold
// each other. The same type may be safe in one place and not in another.
type inspection map[visit]bool

type visit struct {
	t                       types.Type
	inField, inList, hidden bool
}

// check names the first part of t that is not visibly safe, or returns "".
func (seen inspection) check(t types.Type, at place) string {
	v := visit{t, at.inField(), at.inList, at.hidden}
	if seen[v] {
		return ""
	}
	seen[v] = true

	switch {
	case isReader(t) && at.hidden:
		return at.refuse(t, "is out of reach for a replay")
	case isReader(t):
		return ""
	case isStream(t):
		return at.refuse(t, "an attempt may write to or use up")
	case isProtobuf(t):
		return ""
	}
	switch u := t.Underlying().(type) {
	case *types.Signature:
		return at.refuse(t, "a retry would call again")
	case *types.Interface:
		return seen.checkInterface(t, u, at)
	case *types.Pointer:
		// In a field, such a pointer is how SDKs tell an empty list from an absent one.
		if isGrowable(u.Elem()) && !at.inField() {
			return at.refuse(t, "a failed attempt may leave partly filled")
		}
		return seen.check(u.Elem(), at)
	case *types.Map:
		at.inList = true
		return seen.checkAll([]types.Type{u.Key(), u.Elem()}, at)
	case interface{ Elem() types.Type }:
		at.inList = true
		return seen.check(u.Elem(), at)
	case *types.Union:
		for term := range u.Terms() {
			if why := seen.check(term.Type(), at); why != "" {
				return why
			}
		}
	case *types.Struct:
		for field := range u.Fields() {
			if field.Name() == "_" {
				continue
			}
			if why := seen.check(field.Type(), at.enter(field)); why != "" {
				return why
			}
		}
	}
	return ""
}

func (seen inspection) checkAll(list []types.Type, at place) string {
	for _, t := range list {
		if why := seen.check(t, at); why != "" {
			return why
		}
	}
	return ""
}

// checkInterface is check for an interface or a type parameter that is no stream.
func (seen inspection) checkInterface(t types.Type, u *types.Interface, at place) string {
	switch {
	case !u.IsMethodSet() && u.NumMethods() == 0: // a constraint: comparable, or a list of types
		return seen.checkAll(slices.Collect(u.EmbeddedTypes()), at)
	case u.Empty() && (at.inField() || at.inList):
		// There an any is nearly always data, and package retry judges its value. A lone
		// one is as often a place to decode into.
		return ""
	case at.inField() && isUnion(u):
		at.hidden = true
		return seen.checkAll(members(u), at)
	}
	return at.refuse(t, "may hold something that an attempt changes")
}

// isUnion reports whether u has only unexported methods. SDKs write "one of these
// structs" so, and all that the interface can hold is then in one package.
func isUnion(u *types.Interface) bool {
	return u.NumMethods() > 0 && !slices.ContainsFunc(slices.Collect(u.Methods()), (*types.Func).Exported)
}

func members(union *types.Interface) (found []types.Type) {
	pkg := union.Method(0).Pkg()
	for _, name := range typeNames(pkg) {
		t := pkg.Scope().Lookup(name).Type()
		if !types.IsInterface(t) && methodsOf(t).Lookup(pkg, union.Method(0).Name()) != nil {
			found = append(found, t)
		}
	}
	return found
}

// isProtobuf reports whether t is itself a protobuf message. Such a message is plain
// data, although its private fields lead to the functions of its codec.
func isProtobuf(t types.Type) bool {
	method := methodsOf(t).Lookup(nil, "ProtoReflect")
	return method != nil && len(method.Index()) == 1 && !types.IsInterface(t)
}

// isReader reports whether t is an interface that can be read and not written.
// Package retry replays such a reader, or else makes no retry.
func isReader(t types.Type) bool {
	_, isParam := types.Unalias(t).(*types.TypeParam)
	return types.IsInterface(t) && !isParam && hasIO(t, "Read") && !hasIO(t, "Write") && !hasIO(t, "WriteAt")
}

// isStream reports whether t is a channel, or has a method that moves it on. The
// signatures count, because plain data has such names too: a date's Next, or the
// Scan of a database's value.
func isStream(t types.Type) bool {
	if isChan(t) || hasIO(t, "Read") || hasIO(t, "Write") || hasIO(t, "WriteAt") {
		return true
	}
	for method := range methodsOf(t).Methods() {
		sig := method.Type().(*types.Signature)
		params := sig.Params()
		switch method.Obj().Name() {
		case "Next", "NextPage", "NextPart", "ReadMessage", "Recv", "RecvMsg", "Receive", "SendMsg", "WriteByte", "WriteString":
			if canRunOut(sig) {
				return true
			}
		case "Read", "ReadByte", "ReadRune", "Scan":
			if params.Len() == 0 && canRunOut(sig) {
				return true
			}
		case "Decode", "Encode":
			if params.Len() == 1 && types.Identical(params.At(0).Type(), anyType) {
				return true
			}
		}
	}
	return false
}

// canRunOut reports whether the last result is an error or a bool.
func canRunOut(sig *types.Signature) bool {
	if sig.Results().Len() == 0 {
		return false
	}
	last := sig.Results().At(sig.Results().Len() - 1).Type()
	return types.Identical(last, errorType) || types.Identical(last, types.Typ[types.Bool])
}

func isGrowable(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Slice, *types.Map:
		return true
	}
	return false
}

// pointee returns what t points to, or else t.
func pointee(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}
