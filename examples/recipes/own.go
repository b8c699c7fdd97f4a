package recipes

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func fetchReport(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if err := retryhttp.Check(resp); err != nil { // it keeps the status and the hints
		return nil, err
	}
	if resp.StatusCode == http.StatusAccepted {
		return nil, retry.Retryable(errors.New("the report is not ready"))
	}
	return io.ReadAll(resp.Body)
}
