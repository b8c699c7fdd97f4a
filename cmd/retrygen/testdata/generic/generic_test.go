package generic

import (
	"testing"
	"time"

	"github.com/robustretry/retry"
)

func TestGenericMethodsAreCalledOnce(t *testing.T) {
	p, next := retry.Policy{BaseDelay: time.Nanosecond}, new(Client)
	client := NewRetryingClient(next, p)
	if v, err := client.Map(t.Context(), "v"); v != "v" || err == nil || next.calls != 1 {
		t.Errorf("got %q and %v after %d calls", v, err, next.calls)
	}
	if _, err := client.Get(t.Context()); next.calls != 5 {
		t.Errorf("got %v after %d calls, want 4 more", err, next.calls)
	}
	if m, _ := NewRetryingTable(new(Table[int]), p).Map[bool](t.Context(), 1, true); !m[1] {
		t.Errorf("got %v", m)
	}
}
