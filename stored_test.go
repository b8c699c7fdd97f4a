package retry_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/robustretry/retry"
)

// meaning spells out all that policy text can set.
func meaning(p retry.Policy) string {
	budget := "none"
	if b := p.Budget; b != nil {
		burst := b.Available()
		b.Withdraw()
		b.Deposit()
		budget = fmt.Sprintf("%v tokens, and %v after a retry that succeeds", burst, b.Available())
	}
	attempts := fmt.Sprint(p.MaxAttempts)
	if p.MaxAttempts == retry.Unlimited {
		attempts = "Unlimited"
	}
	return fmt.Sprintf("MaxAttempts %v, BaseDelay %v, MaxDelay %v, Multiplier %v, %v %v, AttemptTimeout %v, MaxElapsed %v, Budget %s",
		attempts, p.BaseDelay, p.MaxDelay, p.Multiplier, p.Jitter, p.JitterFraction, p.AttemptTimeout, p.MaxElapsed, budget)
}

// The file holds texts, and what the first release made of each.
func TestStoredPolicyTextKeepsItsMeaning(t *testing.T) {
	var stored map[string]string
	equal(t, "error", json.Unmarshal(must(os.ReadFile("testdata/policy-text-1.json")), &stored), nil)
	equal(t, "texts", len(stored), 20)
	for text, want := range stored {
		equal(t, text, meaning(must(retry.ParsePolicy(text, retry.Policy{}))), want)
	}
}
