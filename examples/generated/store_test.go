package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robustretry/retry"
)

func Example() {
	main()
	// Output: user 7
}

func ExampleNewRetryingStore() {
	var store Store = flakyStore{}

	store = NewRetryingStore(store, retry.Recommended(), func(method string, p *retry.Policy) {
		if method == "ListUsers" {
			p.AttemptTimeout = 30 * time.Second
		}
	})
	fmt.Println(store.GetUser(context.Background(), 7))
	// Output: user 7 <nil>
}

func TestTheGeneratedFileIsCurrent(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "fresh.go")
	if out, err := exec.Command("go", "tool", "retrygen", "-type", "Store", "-only", "Get*,List*,Open*", "-o", fresh).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	want, _ := os.ReadFile(fresh)
	if got, err := os.ReadFile("retrying_store.go"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("retrying_store.go is stale (%v); run go generate", err)
	}
}

// busyStore asks for a minute's pause whenever it is asked for a user.
type busyStore struct{ healthyStore }

func (*busyStore) GetUser(context.Context, int) (string, error) {
	return "", retry.After(errors.New("quota"), time.Minute)
}

func TestTheMethodsShareAPacer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := retry.RateLimited(), time.Now()
		p.MaxAttempts = 1
		store := NewRetryingStore(new(busyStore), p)
		_, _ = store.GetUser(t.Context(), 7)
		if _, err := store.ListUsers(t.Context(), "", 0, 1); err != nil || time.Since(began) != time.Minute {
			t.Errorf("ListUsers returned %v after %v, want nil after the hint of GetUser", err, time.Since(began))
		}
	})
}

type healthyStore struct{ Store }

//go:noinline
func (*healthyStore) GetUser(context.Context, int) (string, error) { return "", nil }

//go:noinline
func (*healthyStore) ListUsers(context.Context, string, int, int) ([]string, error) { return nil, nil }

// byHand is the baseline: the least that a wrapper with four attempts can do.
type byHand struct{ Store }

func (h *byHand) GetUser(ctx context.Context, id int) (name string, err error) {
	for range 4 {
		if err := ctx.Err(); err != nil {
			return name, err
		}
		if name, err = h.Store.GetUser(ctx, id); err == nil {
			break
		}
	}
	return name, err
}

func (h *byHand) ListUsers(ctx context.Context, prefix string, offset, limit int) (names []string, err error) {
	for range 4 {
		if err := ctx.Err(); err != nil {
			return names, err
		}
		if names, err = h.Store.ListUsers(ctx, prefix, offset, limit); err == nil {
			break
		}
	}
	return names, err
}

// The stores are in a variable so that the compiler cannot tell their types.
var stores = []struct {
	name string
	Store
}{{"hand", &byHand{new(healthyStore)}}, {"generated", NewRetryingStore(new(healthyStore), retry.Recommended())}}

func TestAFirstTryAllocatesNothing(t *testing.T) {
	ctx, store := t.Context(), stores[1].Store
	if n := testing.AllocsPerRun(100, func() {
		_, _ = store.GetUser(ctx, 1)
		_, _ = store.ListUsers(ctx, "a", 0, 10)
	}); n != 0 {
		t.Errorf("%v allocations, want 0", n)
	}
}

func BenchmarkMethodOfOneArgument(b *testing.B) {
	for _, s := range stores {
		b.Run("impl="+s.name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				_, _ = s.GetUser(ctx, 1)
			}
		})
	}
}

func BenchmarkMethodOfThreeArguments(b *testing.B) {
	for _, s := range stores {
		b.Run("impl="+s.name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				_, _ = s.ListUsers(ctx, "a", 0, 10)
			}
		})
	}
}
