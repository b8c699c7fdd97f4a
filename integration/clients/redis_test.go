package clients

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

func retryingGet(rdb *redis.Client) func(context.Context, string) (string, error) {
	policy := retry.Recommended()
	passing := retry.Or(retry.Is(io.EOF), redis.IsLoadingError)
	policy.RetryIf = retry.Or(retry.IsRetryable, retry.And(passing, retry.Not(retry.IsExhausted)))
	return retry.Wrap1(func(ctx context.Context, key string) (string, error) {
		return rdb.Get(ctx, key).Result()
	}, policy)
}

// fakeRedis gives each GET the next of the replies. For an empty one it hangs up.
func fakeRedis(t *testing.T, replies chan string) string {
	l := kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				reply := "-ERR unknown command"
				switch strings.ToLower(lines.Text()) {
				case "key":
					reply = <-replies
				case "hello", "client":
				default:
					continue
				}
				if reply == "" {
					break
				}
				_, _ = io.WriteString(conn, reply+"\r\n")
			}
			_ = conn.Close()
		}
	}()
	return l.Addr().String()
}

func TestTheRecipeForGoRedis(t *testing.T) {
	replies := make(chan string, 4)
	for _, reply := range []string{"", "-LOADING Redis is loading the dataset in memory", "+value", "$-1"} {
		replies <- reply
	}
	rdb := redis.NewClient(&redis.Options{Addr: fakeRedis(t, replies), MaxRetries: -1})
	defer rdb.Close()
	get := retryingGet(rdb)
	kit.Want(t, "value", kit.Must(get(t.Context(), "key")), "value")
	kit.Want(t, "a missing key", errOf(get(t.Context(), "key")), error(redis.Nil))
}
