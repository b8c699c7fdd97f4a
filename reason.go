package retry

import (
	"context"
	"math/bits"
	"slices"
	"strings"

	"github.com/robustretry/retry/internal/errtree"
	"github.com/robustretry/retry/internal/meaning"
)

// This file has the words of Diagnosis.Veto and Event.Reason.

// vetoWords are in the order of the vetoes in package meaning.
var vetoWords = [...]string{
	"server_stop", "may_be_applied", "used_up", "permanent", "exhausted", "client_retried", "not_retryable", "will_not_pass", "too_large",
}

// veto returns the word of f's first veto, or "".
func (f *failure) veto() string {
	vetoes := uint32(f.Facts & meaning.Vetoes)
	if first := bits.TrailingZeros32(vetoes); first < len(vetoWords) {
		return vetoWords[first]
	}
	return f.usersVeto
}

// addVeto takes a word from Policy.Diagnose.
func (f *failure) addVeto(word string) {
	f.Facts |= meaning.TaughtVeto
	switch i := slices.Index(vetoWords[:], strings.ToLower(strings.TrimSpace(word))); {
	case i >= 0:
		f.Facts |= 1 << i
	default:
		f.Facts, f.usersVeto = f.Facts|meaning.UsersVeto, word
	}
}

// whyNot returns the word for a failure that p does not retry.
func (p *Policy) whyNot(f *failure) string {
	switch {
	case f.Has(meaning.Vetoes):
		return f.veto()
	case p.maxAttempts() == 1:
		return "retries_off"
	case f.Kind.Retried():
		return "retry_if"
	}
	return Kind(f.Kind).String() // "answer" or "unknown"
}

// whyGaveUp returns the word for an Error's Reason.
func whyGaveUp(reason error) string {
	switch reason {
	case ErrAttempts:
		return "attempts"
	case ErrRetryAfter:
		return "retry_after"
	case ErrElapsed:
		return "elapsed"
	case ErrDeadline:
		return "deadline"
	case ErrBudget:
		return "budget"
	case ErrCallerRetrying:
		return "caller_retrying"
	case ErrServerStop:
		return "server_stop"
	}
	if errtree.Is(reason, context.Canceled) {
		return "canceled"
	}
	return "deadline_exceeded"
}
