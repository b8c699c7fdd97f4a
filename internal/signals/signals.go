// Package signals holds the two rules that keep retries from multiplying across
// services. The library and the simulator both follow them from here.
package signals

// Facts are what is known when a remote call has failed.
type Facts struct {
	CallerRetries int     // what the request being served said; 0 on a first try
	BudgetFill    float64 // from 0 to 1, and 0 if there is no budget
	ServerStop    bool    // the server said that retries were spent below it

	Retried       bool // the call has retried a remote failure
	BudgetRefused bool // the budget has refused the retry
}

// A Ruling is what follows from the facts.
type Ruling struct {
	// Either of these forbids a retry.
	ServerStop, CallerRetrying bool

	// TellCaller says that if the call gives up now, the response should ask the
	// caller to make no retry.
	TellCaller bool
}

// healthy is the fill from which a budget shows that a dependency is well. Without
// this exception, a handler that fans out to a slightly flaky dependency would fail
// most of the retries that it serves.
const healthy = 0.9

// Rule applies the two rules.
//
// Down: while serving a retry, make none, unless the dependency is healthy.
//
// Up: tell the caller once retries have been spent, here or below. A hop that made
// none and heard of none says nothing, which leaves the retrying to its caller.
func Rule(f Facts) Ruling {
	switch {
	case f.ServerStop:
		return Ruling{ServerStop: true, TellCaller: true}
	case f.CallerRetries > 0 && f.BudgetFill < healthy:
		return Ruling{CallerRetrying: true}
	}
	return Ruling{TellCaller: f.Retried || f.BudgetRefused}
}
