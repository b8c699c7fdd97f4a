//go:build unix

package recipes

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/robustretry/retry"
)

func TestASubprocess(t *testing.T) {
	for _, c := range []struct {
		name, firstRun string
		timeout        time.Duration
		want           string
	}{
		{"a passing failure", "echo partial; exit 75", 0, "done\n"},
		{"a final one", "exit 1", 0, ""},
		// The loop ends when nobody reads its output any more.
		{"a hang, with a child that outlives it", "while echo; do sleep 0.1; done & wait", time.Second, "done\n"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		policy := retry.Recommended()
		policy.AttemptTimeout, policy.BaseDelay, policy.Logger = c.timeout, time.Millisecond, slog.New(slog.DiscardHandler)
		script := `if [ -e "$0" ]; then echo done; else : > "$0"; ` + c.firstRun + "; fi"
		got, err := output(ctx, policy, "sh", "-c", script, filepath.Join(t.TempDir(), "ran"))
		if string(got) != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s: got %q and %v, want %q", c.name, got, err, c.want)
		}
		cancel()
	}
}
