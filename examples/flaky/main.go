// Flaky calls a loopback server that drops, stalls or sheds 70% of its requests,
// through a client whose methods are decorated with retries.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	server := httptest.NewServer(&shop{})
	defer server.Close()
	client := NewClient(server.URL, slog.New(slog.NewTextHandler(out, nil)))

	for _, item := range []string{"tea", "coffee"} {
		cents, err := client.Price(ctx, item)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "=> %s costs %d cents\n\n", item, cents)
	}

	_, err := client.Price(ctx, "unicorn")
	if !errors.Is(err, ErrNotSold) {
		return fmt.Errorf("asking for a unicorn: got %v, want %w", err, ErrNotSold)
	}
	fmt.Fprintf(out, "=> not retried: %v\n", err)
	return nil
}
