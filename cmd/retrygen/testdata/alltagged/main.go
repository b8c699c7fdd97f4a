//go:build e2e

// Alltagged is a program that exists only with its tag.
package main

func main() {}
