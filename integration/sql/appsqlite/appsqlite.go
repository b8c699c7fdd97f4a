// Package appsqlite stands for a program's own package, whose path has "sqlite" in it.
package appsqlite

// An Error has a code of the program's own.
type Error struct{ Code int }

func (Error) Error() string { return "the program's own error" }
