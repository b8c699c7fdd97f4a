// Package awsv1_test runs the recipe for the first version of AWS's SDK.
package awsv1_test

//nolint:staticcheck // the SDK is deprecated, and still widely used
import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/client"
	"github.com/aws/aws-sdk-go/aws/credentials"
	"github.com/aws/aws-sdk-go/aws/defaults"
	"github.com/aws/aws-sdk-go/service/sts"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

func diagnoseAWSv1(err error) (d retry.Diagnosis) {
	if e, ok := errors.AsType[awserr.Error](err); ok && e.Code() == "RequestError" {
		d = retry.Diagnose(e.OrigErr())
	}
	return d
}

// An endpoint stands in for a session, which would look for the machine's own configuration.
type endpoint string

func (e endpoint) ClientConfig(string, ...*aws.Config) client.Config {
	config := defaults.Config().WithRegion("test").WithMaxRetries(0).WithCredentials(credentials.NewStaticCredentials("id", "secret", ""))
	return client.Config{Config: config, Handlers: defaults.Handlers(), Endpoint: string(e), SigningRegion: "test"}
}

func TestTheRecipeForAWSv1(t *testing.T) {
	attempts := func(reply http.HandlerFunc) int {
		service, policy := sts.New(endpoint(stage.Serve(t, reply).URL)), stage.Quick()
		policy.Diagnose = diagnoseAWSv1
		return stage.Attempts(t, policy, func(ctx context.Context) error { return stage.ErrOf(service.GetCallerIdentityWithContext(ctx, nil)) })
	}
	fails := func(status int, code string) http.HandlerFunc {
		return stage.Reply(status, "<ErrorResponse><Error><Code>"+code+"</Code></Error></ErrorResponse>")
	}
	kit.Want(t, "a dropped connection", attempts(stage.HangUp), 4)
	kit.Want(t, "503", attempts(fails(503, "ServiceUnavailable")), 4)
	kit.Want(t, "throttling", attempts(fails(400, "Throttling")), 4)
	kit.Want(t, "a refusal", attempts(fails(403, "AccessDenied")), 1)
}
