package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

// ErrNotSold is the shop's final answer, so it is not worth retrying.
var ErrNotSold = errors.New("not sold here")

// A Client talks to the shop.
type Client struct {
	// Price returns an item's price in cents.
	Price func(ctx context.Context, item string) (int, error)

	url  string
	http *http.Client
}

// NewClient returns a client for the shop at baseURL.
func NewClient(baseURL string, logger *slog.Logger) *Client {
	// Without keep-alives net/http repeats nothing itself, so every retry shows.
	c := &Client{url: baseURL, http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	policy := retry.Recommended()
	policy.AttemptTimeout, policy.Logger = 250*time.Millisecond, logger
	c.Price = retry.Wrap1(c.price, policy)
	return c
}

func (c *Client) price(ctx context.Context, item string) (cents int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+"/"+url.PathEscape(item), nil)
	if err != nil {
		return 0, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		return 0, fmt.Errorf("%s: %w", item, ErrNotSold)
	}
	if err := retryhttp.Check(resp); err != nil {
		return 0, err
	}
	err = json.NewDecoder(resp.Body).Decode(&cents)
	return cents, err
}
