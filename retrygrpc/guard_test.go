package retrygrpc

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/robustretry/retry"
)

func TestACallThatNeverBeganHasAStatus(t *testing.T) {
	for err, want := range map[error]codes.Code{
		context.Canceled:                        codes.Canceled,
		&retry.Error{Reason: retry.ErrDeadline}: codes.DeadlineExceeded,
		syscall.ECONNREFUSED:                    codes.Unavailable,
		status.Error(codes.Aborted, ""):         codes.Aborted,
	} {
		if got := neverBegun(err); status.Code(got) != want || !errors.Is(got, err) {
			t.Errorf("%v: got %v with the code %v, want %v", err, got, status.Code(got), want)
		}
	}
}
