package recipes

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/robustretry/retry"
)

func output(ctx context.Context, policy retry.Policy, name string, args ...string) ([]byte, error) {
	policy.Diagnose = func(err error) (d retry.Diagnosis) {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 75 { // EX_TEMPFAIL
			d.Kind = retry.KindTransient
		}
		return d
	}
	return retry.Do(ctx, policy, func(ctx context.Context) ([]byte, error) {
		cmd := exec.CommandContext(ctx, name, args...) // a Cmd can run only once
		cmd.WaitDelay = time.Second                    // or a child that keeps the output open outlasts the timeout
		return cmd.Output()
	})
}
