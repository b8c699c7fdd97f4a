package retrytest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/subtest"
	"github.com/robustretry/retry/retrytest"
)

// This file holds the code of docs/testing.md, and the fakes of the other tests.

type Ledger struct{ Cents int }

// A Bank is a fake. It applies a charge once for each key, and each time if there is none.
type Bank struct {
	Ledger Ledger
	keys   map[string]bool
}

func NewBank() *Bank { return &Bank{keys: map[string]bool{}} }

func (b *Bank) Charge(_ context.Context, key string, cents int) error {
	if key == "" || !b.keys[key] {
		b.keys[key] = true
		b.Ledger.Cents += cents
	}
	return nil
}

func policy(name string) retry.Policy {
	p := retry.Recommended()
	p.Name = name
	return p
}

func checkoutWithNewKeys(ctx context.Context, bank *Bank, cents int) error {
	return retry.DoVoid(ctx, policy("charge"), func(ctx context.Context) error {
		return bank.Charge(ctx, rand.Text(), cents) // the first argument is an idempotency key
	})
}

func checkoutWithKey(ctx context.Context, bank *Bank, cents int) error {
	key := rand.Text() // once for the payment, not once for each attempt
	return retry.DoVoid(ctx, policy("charge"), func(ctx context.Context) error {
		return bank.Charge(ctx, key, cents)
	})
}

var Checkout = checkoutWithKey

func TestCheckout(t *testing.T) {
	retrytest.Explore(t, func(_ *testing.T, ctx context.Context) (Ledger, error) {
		bank := NewBank() // each run has its own
		err := Checkout(ctx, bank, 500)
		return bank.Ledger, err
	})
}

func TestTheManualShowsARealFailure(t *testing.T) {
	result := subtest.Run(t, func(t *testing.T) {
		Checkout = checkoutWithNewKeys
		TestCheckout(t)
	}, "-test.v=false").Failed("charge@1=lost-reply")

	got := strings.ReplaceAll(strings.TrimSuffix(result.Output, "FAIL\n"), t.Name(), "TestCheckout")
	got = regexp.MustCompile(` \(\d+\.\d+s\)|(?s)FAIL\ncoverage.*`).ReplaceAllString(got, "")
	page, err := os.ReadFile("../docs/testing.md")
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	if err != nil || !strings.Contains(squeeze(string(page)), squeeze(got)) {
		t.Errorf("docs/testing.md (%v) lacks this output:\n%s", err, got)
	}
}

func TestCheckoutGivesUp(t *testing.T) {
	ctx, script := retrytest.New(t)
	script.Fail("charge", syscall.ECONNRESET) // every attempt; add 1, 2 for only the first two
	err := Checkout(ctx, NewBank(), 500)
	if !errors.Is(err, retry.ErrAttempts) || script.Attempts("charge") != 4 {
		t.Errorf("got %v after the waits %v", err, script.Waits())
	}
}

// A Mailer is a fake that marks what its server would do.
type Mailer struct{ Sent []string }

func (m *Mailer) Send(ctx context.Context, to string) error {
	return retrytest.Remote(ctx, "send", func() error {
		m.Sent = append(m.Sent, to)
		return nil
	})
}
