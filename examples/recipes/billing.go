// Package recipes holds the code of docs/recipes.md. Its tests run each recipe.
package recipes

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

var errUnauthorized = errors.New("unauthorized")

type billing struct {
	url    string
	http   *http.Client
	charge func(ctx context.Context, key string, cents int) error
	ping   func(ctx context.Context) error
}

func newBilling(url string, client *http.Client) *billing {
	policy := retry.Recommended() // one budget for all of this dependency's methods
	policy.AttemptTimeout = 2 * time.Second
	b := &billing{url: url, http: client}
	b.charge = retry.WrapVoid2(b.chargeOnce, policy)
	b.ping = retry.WrapVoid(b.pingOnce, policy)
	return b
}

func (b *billing) pay(ctx context.Context, cents int) error {
	key := rand.Text() // once for the payment, not once for each attempt
	return b.charge(ctx, key, cents)
}

func (b *billing) chargeOnce(ctx context.Context, key string, cents int) error {
	header := http.Header{"Idempotency-Key": {strconv.Quote(key)}}
	return b.send(ctx, http.MethodPost, header, strconv.Itoa(cents))
}

func (b *billing) pingOnce(ctx context.Context) error {
	return b.send(ctx, http.MethodGet, http.Header{}, "")
}

func (b *billing) send(ctx context.Context, method string, header http.Header, body string) error {
	req, err := http.NewRequestWithContext(ctx, method, b.url, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	resp, err := b.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusUnauthorized {
		return errUnauthorized
	}
	return retryhttp.Check(resp)
}
