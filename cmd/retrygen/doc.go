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
// # Build constraints
//
// A type behind //go:build integration needs no flag: retrygen loads it with the tags that its file
// asks for. The output gets the constraint under which the current package, the type and all its
// methods exist, so other builds do not break. For a type that only another platform has, set GOOS
// and GOARCH when you run retrygen. If builds declare one method with different signatures, the
// output fits only the build that it was made for.
//
// # Errors
//
// A pattern that matches nothing, an unknown type, a choice in which no method has a shape that can
// be retried, and a package whose declarations do not compile are errors, with exit status 1. The
// old file is then left as it was. Stale output of its own does not stop retrygen, and it never
// overwrites a link, or a file with text that it did not write. It deletes nothing either: remove
// the old file after you rename a type or change -o. Two types with one name need a -name each.
//
// If nothing is retried only because of the chosen methods' arguments, retrygen writes the wrapper,
// prints a warning that names -allow, and exits with status 0.
package main
