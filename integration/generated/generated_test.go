package generated

import (
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

// timed is retry.Recommended, but quiet and quick, and with an AttemptTimeout.
func timed() retry.Policy {
	p := retry.Recommended()
	p.BaseDelay, p.AttemptTimeout, p.Logger = time.Millisecond, time.Minute, slog.New(slog.DiscardHandler)
	return p
}

// retrygen returns the code, and the report with single spaces.
func retrygen(t *testing.T, args string) (code, report string) {
	t.Helper()
	var messages strings.Builder
	cmd := exec.Command("go", strings.Fields("tool retrygen -o - "+args)...)
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, &messages)
	}
	return string(out), regexp.MustCompile(" +").ReplaceAllString(messages.String(), " ")
}

func says(t *testing.T, report string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(report, part) {
			t.Errorf("want %q in:\n%s", part, report)
		}
	}
}

func TestTheFilesAreCurrentAndTheReportsSayWhy(t *testing.T) {
	lines := regexp.MustCompile(`go:generate go tool retrygen (.*)`).FindAllSubmatch(kit.Must(os.ReadFile("generated.go")), -1)
	for i, row := range []struct {
		file string
		says []string
	}{
		{"retrying_pool.go", []string{
			"retries 6 of the 15 methods",
			" Exec is retried\n", " Query is retried\n",
			" AcquireFunc passes through, because it takes func(*pgxpool.Conn) error, which a retry would call again\n",
			" CopyFrom passes through, because it takes pgx.CopyFromSource, which an attempt may write to or use up\n",
			" QueryRow passes through, because its last result is not of type error\n",
		}},
		{"retrying_repositories.go", []string{
			" Get is retried\n",
			" DownloadReleaseAsset is retried, because -allow names it, although it takes http.RoundTripper",
			" UploadReleaseAsset passes through, because it takes *os.File, which an attempt may write to or use up\n",
		}},
		{"retrying_connect.go", []string{
			" CallUnary is retried\n", " CallServerStream is retried\n",
			" CallBidiStream passes through, because its last result is not of type error\n",
		}},
	} {
		code, report := retrygen(t, string(lines[i][1]))
		kit.Want(t, row.file+" is current", string(kit.Must(os.ReadFile(row.file))) == code, true)
		says(t, report, row.says...)
	}
}

// The manual gives these figures, and pgxpool's above.
func TestTheRulesLeaveNearlyAllOfAnSDKRetried(t *testing.T) {
	for typ, row := range map[string]struct {
		retries string
		refused int
	}{
		"github.com/google/go-github/v93/github.RepositoriesService": {"retries 210 of", 2},
		"github.com/aws/aws-sdk-go-v2/service/s3.Client":             {"retries 115 of", 0},
	} {
		_, report := retrygen(t, "-only * -type "+typ)
		says(t, report, row.retries)
		kit.Want(t, typ+": methods refused for an argument", strings.Count(report, "because it takes"), row.refused)
	}
}
