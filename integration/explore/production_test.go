package explore_test

import (
	"go/build"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/retrytest"
)

const root = "github.com/robustretry/retry"

func goList(t *testing.T, args ...string) []string {
	return strings.Fields(string(kit.Must(exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output())))
}

func TestProductionImportsNothingOfTests(t *testing.T) {
	deps := goList(t, "-deps", root, root+"/retryhttp", root+"/retrysql")
	kit.Want(t, "the hook is among them", slices.Contains(deps, root+"/internal/hook"), true)
	for _, banned := range []string{"testing", "flag", "github.com/google/go-cmp/cmp", root + "/retrytest"} {
		kit.Want(t, banned+" is imported", slices.Contains(deps, banned), false)
	}
}

// The hook has no way to read a variable, a flag, a file or a header, and only retrytest opens it.
func TestOnlyRetrytestCanSwitchAFaultOn(t *testing.T) {
	imports := kit.Must(build.ImportDir("../../internal/hook", 0)).Imports
	kit.Want(t, "the hook's imports", strings.Join(imports, " "), "context io sync/atomic time")

	program := t.TempDir() + "/program"
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-gcflags="+root+"/...=-l", "-o", program, root+"/examples/chain").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	symbols := string(kit.Must(exec.CommandContext(t.Context(), "go", "tool", "nm", program).Output()))
	kit.Want(t, "a client and server has hook.In", strings.Contains(symbols, "internal/hook.In\n"), true)
	kit.Want(t, "it has hook.Open", strings.Contains(symbols, "internal/hook.Open"), false)
}

func TestAFaultNeverLeavesItsContext(t *testing.T) {
	s := newStore(t)
	ctx, script := retrytest.New(t)
	script.Fail("PUT", http.ErrHandlerTimeout)
	_, err := s.send(ctx, http.MethodPut, "/doc", "", nil)
	kit.Want(t, "the test's own request fails", err != nil, true)
	_, err = s.send(t.Context(), http.MethodPut, "/doc", "", nil)
	kit.Check(t, err)
}
