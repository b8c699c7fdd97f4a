// Package integration tests retry with other people's software, and benchmarks
// it beside its peers. It is a module of its own so that those dependencies
// reach no user. Nothing imports it.
//
// Each topic is a package, so that its tests compile without the other topics'
// libraries. What they share is under internal.
package integration
